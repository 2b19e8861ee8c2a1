//! What a client sees of components and entities.

use super::*;

fn gauge_world(
    rules: fn(ComponentRules<Gauge>) -> ComponentRules<Gauge>,
) -> (TestWorld, Player, Entity) {
    let gauges = plugin("gauges", move |app| {
        _ = app.replicate_with(rules(ComponentRules::new(Audience::InRange)))
    });
    let mut world = TestWorld::new().with_spec(gauges);
    let ada = world.join("ada");
    let entity = world.entity(ada);
    (world, ada, entity)
}

#[test]
fn adding_changing_and_removing_are_reported_with_their_ticks() {
    let mut world = world();
    let ada = world.join("ada");
    let (entity, id, start) = (
        world.entity(ada),
        world.id(ada).into(),
        world.view(ada).tick(),
    );
    world.clear_history();
    for size in [1, 2, 2] {
        world.insert(ada, Crate { size });
        world.run_ticks(1);
    }
    world.world_mut().entity_mut(entity).remove::<Crate>();
    world.run_ticks(1);
    let component = || "testing.Crate".to_owned();
    let changed = |ticks| WorldEvent::Changed {
        entity: id,
        component: component(),
        tick: start + ticks,
    };
    assert_eq!(
        world.events(ada),
        [
            changed(1),
            changed(2),
            WorldEvent::Removed {
                entity: id,
                component: component(),
                tick: start + 4
            }
        ]
    );
}

#[test]
fn each_audience_sees_its_own_and_a_change_of_audience_shows_at_once() {
    let mut world = world();
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    let far = Position::new(500.0, 0.0);
    let owned = world.spawn((
        Crate::default(),
        Secret::default(),
        Owner(world.id(ada)),
        far,
    ));
    let banner = world.spawn(Banner::default());
    let near = world.spawn((Crate::default(), Badge::default(), Position::default()));
    world.run_ticks(1);
    assert!(
        seen::<Secret>(&world, ada, owned).is_some() && seen::<Crate>(&world, ada, owned).is_none()
    );
    assert!(!sees(&world, bob, owned) && sees(&world, bob, banner));
    assert!(
        seen::<Crate>(&world, bob, near).is_some() && seen::<Badge>(&world, bob, near).is_none()
    );

    world.insert(bob, Score::default());
    let bobs = Owner(world.id(bob));
    put(&mut world, owned, bobs);
    put(&mut world, banner, Audience::Owner);
    put(&mut world, near, AudienceOf::<Crate>::new(Audience::Owner));
    world.run_ticks(1);
    assert!(sees(&world, bob, owned) && !sees(&world, ada, owned) && !sees(&world, bob, banner));
    assert!(
        seen::<Crate>(&world, bob, near).is_none() && seen::<Badge>(&world, bob, near).is_some()
    );
    assert!(!sees(&world, ada, near));
}

#[test]
fn a_reference_finds_its_entity_or_nothing() {
    let mut world = world();
    let ada = world.join("ada");
    let friend = world.spawn((Crate { size: 1 }, Position::default()));
    world.run_ticks(1);
    world.insert(
        ada,
        Pet {
            friend: world.id_of(friend),
        },
    );
    let follow = |world: &TestWorld| {
        let reference = world
            .view(ada)
            .me()
            .unwrap()
            .get::<Pet>()
            .unwrap()
            .friend
            .unwrap();
        world
            .view(ada)
            .entity(reference.into())
            .map(|friend| friend.get::<Crate>().unwrap().size)
    };
    world.run_ticks(1);
    assert_eq!(follow(&world), Some(1));
    world.world_mut().despawn(friend);
    world.run_ticks(3);
    world.spawn((Crate { size: 2 }, Position::default()));
    world.run_ticks(3);
    assert_eq!(
        (follow(&world), world.view(ada).count::<Crate>()),
        (None, 1)
    );
}

#[test]
fn marshalers_trade_precision_for_bytes() {
    let (mut world, ada, entity) =
        gauge_world(|rules| rules.quantised("level", 0.0..=100.0, 8).half_float("heat"));
    world.insert(
        ada,
        Gauge {
            level: 33.3,
            heat: 1234.5,
            label: "oil".into(),
        },
    );
    world.run_ticks(1);
    assert_eq!(
        seen(&world, ada, entity),
        Some(Gauge {
            level: 100.0 * 85.0 / 255.0,
            heat: 1234.0,
            label: "oil".into()
        })
    );
    world.insert(
        ada,
        Gauge {
            level: 33.31,
            heat: 1234.4,
            label: "oil".into(),
        },
    );
    world.run_ticks(1);
    assert_eq!(
        changes(&world, ada, "Gauge"),
        1,
        "the same bits are not sent again"
    );
    world.insert(
        ada,
        Gauge {
            level: 900.0,
            ..Gauge::default()
        },
    );
    world.run_ticks(1);
    assert_eq!(
        seen(&world, ada, entity),
        Some(Gauge {
            level: 100.0,
            ..Gauge::default()
        })
    );
}

#[test]
fn a_threshold_is_measured_from_the_last_value_sent_and_the_last_value_arrives() {
    let (mut world, ada, entity) =
        gauge_world(|rules| rules.when(|sent, new| (sent.level - new.level).abs() >= 10.0));
    let mut levels = Vec::new();
    for level in 0..=25 {
        world.insert(
            ada,
            Gauge {
                level: level as f32,
                ..Gauge::default()
            },
        );
        world.run_ticks(1);
        levels.push(seen::<Gauge>(&world, ada, entity).unwrap().level);
    }
    levels.dedup();
    assert_eq!(levels, [0.0, 10.0, 20.0]);
    world.run_for(SECOND);
    assert_eq!(seen::<Gauge>(&world, ada, entity).unwrap().level, 25.0);
}

#[test]
fn a_maximum_rate_holds_and_the_last_value_arrives() {
    let (mut world, ada, entity) = gauge_world(|rules| rules.at_most_every(SECOND / 2));
    for level in 0..38 {
        world.insert(
            ada,
            Gauge {
                level: level as f32,
                ..Gauge::default()
            },
        );
        world.run_ticks(1);
    }
    world.run_for(SECOND);
    assert_eq!(
        (
            changes(&world, ada, "Gauge"),
            seen::<Gauge>(&world, ada, entity).unwrap().level
        ),
        (5, 37.0)
    );
}

#[test]
fn following_a_shared_path_costs_almost_nothing_and_stays_true() {
    let bytes_per_walker_and_tick = |share_paths: bool| {
        let mut world = world();
        settings(&mut world).share_paths = share_paths;
        let ada = world.join("ada");
        let zigzag = |row: f32| {
            Path::new(
                (1..30).map(move |leg| Point::new((leg % 2 * 20) as f32, row + leg as f32 / 7.0)),
            )
        };
        let walkers: Vec<Entity> = (0..50)
            .map(|row| world.spawn((Crate::default(), zigzag(row as f32 / 3.0))))
            .collect();
        world.run_ticks(2);
        world.clear_history();
        for _ in 0..300 {
            world.run_ticks(1);
            for &walker in &walkers {
                let truth = world.world().get::<Position>(walker).unwrap().point();
                assert!(
                    seen_at(&world, ada, world.id_of(walker).unwrap())
                        .unwrap()
                        .distance(truth)
                        < 0.04
                );
            }
        }
        world.bytes_sent_to(ada).len() as f32 / 300.0 / 50.0
    };
    let (shared, unshared) = (
        bytes_per_walker_and_tick(true),
        bytes_per_walker_and_tick(false),
    );
    assert!(
        shared < 0.8 && (5.0..5.6).contains(&unshared),
        "{shared} and {unshared}"
    );
}

#[test]
fn walking_along_the_edge_of_view_causes_no_flapping() {
    let mut world = world();
    let ada = world.join("ada");
    let wobble = (0..200).map(|step| {
        let (angle, radius) = (step as f32 / 30.0, if step % 2 == 0 { 39.0 } else { 42.0 });
        Point::new(angle.cos() * radius, angle.sin() * radius)
    });
    world.spawn((
        Crate::default(),
        Position::new(39.0, 0.0),
        Path::new(wobble),
    ));
    world.clear_history();
    world.run_for(SECOND * 50);
    assert_eq!(
        count_events(&world, ada, |event| matches!(
            event,
            WorldEvent::Spawned { .. }
        )),
        1
    );
    assert_eq!(
        count_events(&world, ada, |event| matches!(
            event,
            WorldEvent::Despawned { .. }
        )),
        0
    );
}

#[test]
fn an_entity_that_crosses_the_edge_a_thousand_times_under_loss_ends_up_right() {
    let mut world = world();
    let ada = world.join("ada");
    world.set_link(ada, terrible(), terrible());
    let entity = world.spawn(());
    for crossing in 0..=1000 {
        put(
            &mut world,
            entity,
            Position::new(
                if crossing % 2 == 0 { 30.0 } else { 60.0 },
                crossing as f32 / 64.0,
            ),
        );
        for _ in 0..=crossing % 3 {
            world.run_ticks(1);
            put(&mut world, entity, Crate { size: crossing });
        }
    }
    world.run_for(SECOND * 10);
    assert!(
        count_events(&world, ada, |event| matches!(
            event,
            WorldEvent::Despawned { .. }
        )) > 450
    );
    assert_eq!(seen(&world, ada, entity), Some(Crate { size: 1000 }));
    assert_eq!(
        seen_at(&world, ada, world.id_of(entity).unwrap()),
        Some(Point::new(30.0, 1000.0 / 64.0))
    );
}

#[test]
fn an_older_value_never_overwrites_a_newer() {
    let mut world = world();
    let ada = world.join("ada");
    world.set_link(ada, terrible(), terrible());
    let (entity, mut highest) = (world.entity(ada), 0);
    for size in 1..=400 {
        world.insert(ada, Crate { size });
        world.run_ticks(1);
        let now = seen::<Crate>(&world, ada, entity).map_or(0, |seen| seen.size);
        assert!(now >= highest);
        highest = now;
    }
    world.run_until(|world| seen(world, ada, entity) == Some(Crate { size: 400 }));
}
