//! What a client sees of components and entities.

use super::*;

fn with_rules(rules: fn(ComponentRules<Gauge>) -> ComponentRules<Gauge>) -> (TestWorld, Player) {
    let rules = move || rules(ComponentRules::new(Audience::InRange));
    world_with(move |app| _ = app.replicate_with(rules())).with_ada()
}

fn own_gauge(world: &TestWorld, player: Player) -> Gauge {
    seen(world, player, world.entity(player)).unwrap()
}

/// Sets the player's gauge on the server, and returns what its client has a tick later.
fn send(world: &mut TestWorld, player: Player, gauge: Gauge) -> Gauge {
    world.insert(player, gauge);
    world.run_ticks(1);
    own_gauge(world, player)
}

fn gauge_changes(world: &TestWorld, player: Player) -> usize {
    let is_gauge = |it: &&WorldEvent| matches!(it, WorldEvent::Changed { component, .. } if component == "testing.Gauge");
    world.events(player).iter().filter(is_gauge).count()
}

#[test]
fn adding_changing_and_removing_are_reported_with_their_ticks() {
    let (mut world, ada) = world().with_ada();
    let entity = world.entity(ada);
    let id = world.id(ada).into();
    let start = world.view(ada).tick();
    world.clear_history();
    for size in [1, 2, 2] {
        world.insert(ada, Crate { size });
        world.run_ticks(1);
    }
    world.entity_mut(entity).remove::<Crate>();
    world.run_ticks(1);
    let component = || "testing.Crate".to_owned();
    let changed = |ticks| WorldEvent::Changed {
        entity: id,
        component: component(),
        tick: start + ticks,
    };
    let removed = WorldEvent::Removed {
        entity: id,
        component: component(),
        tick: start + 4,
    };
    assert_eq!(world.events(ada), [changed(1), changed(2), removed]);
}

#[test]
fn each_audience_sees_its_own_and_a_change_of_audience_shows_at_once() {
    let (mut world, ada, bob) = world().with_ada_and_bob();
    let far = Position::new(500.0, 0.0);
    let adas = Owner(world.id(ada));
    let owned = world.spawn((Crate::default(), Secret::default(), adas, far));
    let banner = world.spawn(Banner::default());
    let near = world.spawn((Crate::default(), Badge::default(), Position::default()));
    world.run_ticks(1);
    assert!(seen::<Secret>(&world, ada, owned).is_some());
    assert!(seen::<Crate>(&world, ada, owned).is_none());
    assert!(!sees(&world, bob, owned) && sees(&world, bob, banner));
    assert!(seen::<Crate>(&world, bob, near).is_some());
    assert!(seen::<Badge>(&world, bob, near).is_none());

    world.insert(bob, Score::default());
    let bobs = Owner(world.id(bob));
    world.entity_mut(owned).insert(bobs);
    world.entity_mut(banner).insert(Audience::Owner);
    world
        .entity_mut(near)
        .insert(AudienceOf::<Crate>::new(Audience::Owner));
    world.run_ticks(1);
    assert!(sees(&world, bob, owned) && !sees(&world, ada, owned) && !sees(&world, bob, banner));
    assert!(seen::<Crate>(&world, bob, near).is_none());
    assert!(seen::<Badge>(&world, bob, near).is_some());
    assert!(!sees(&world, ada, near));
}

#[test]
fn a_reference_finds_its_entity_or_nothing() {
    let (mut world, ada) = world().with_ada();
    let friend = world.spawn((Crate { size: 1 }, Position::default()));
    world.run_ticks(1);
    let id = world.id_of(friend);
    world.insert(ada, Pet { friend: id });
    let follow = |world: &TestWorld| {
        let pet: Pet = seen(world, ada, world.entity(ada)).unwrap();
        let friend = world.view(ada).entity(pet.friend.unwrap().into())?;
        Some(friend.get::<Crate>().unwrap().size)
    };
    world.run_ticks(1);
    assert_eq!(follow(&world), Some(1));
    world.world_mut().despawn(friend);
    world.run_ticks(3);
    world.spawn((Crate { size: 2 }, Position::default()));
    world.run_ticks(3);
    assert_eq!(follow(&world), None);
    assert_eq!(world.view(ada).count::<Crate>(), 1);
}

#[test]
fn marshalers_trade_precision_for_bytes() {
    let (mut world, ada) =
        with_rules(|it| it.quantised("level", 0.0..=100.0, 8).half_float("heat"));
    let seen = send(&mut world, ada, gauge(33.3, 1234.5, "oil"));
    assert_eq!(seen, gauge(100.0 * 85.0 / 255.0, 1234.0, "oil"));
    // These round to the same bits, so they are not sent.
    send(&mut world, ada, gauge(33.31, 1234.4, "oil"));
    assert_eq!(gauge_changes(&world, ada), 1);
    let seen = send(&mut world, ada, gauge(900.0, 0.0, ""));
    assert_eq!(seen, gauge(100.0, 0.0, ""));
}

#[test]
fn a_threshold_is_measured_from_the_last_value_sent_and_the_last_value_arrives() {
    let (mut world, ada) =
        with_rules(|it| it.when(|sent, new| (sent.level - new.level).abs() >= 10.0));
    let seen = (0..=25).map(|level| send(&mut world, ada, gauge(level as f32, 0.0, "")));
    let mut levels = Vec::from_iter(seen.map(|gauge| gauge.level));
    levels.dedup();
    assert_eq!(levels, [0.0, 10.0, 20.0]);
    world.run_for(SECOND);
    assert_eq!(own_gauge(&world, ada).level, 25.0);
}

#[test]
fn a_maximum_rate_holds_and_the_last_value_arrives() {
    let (mut world, ada) = with_rules(|rules| rules.at_most_every(SECOND / 2));
    for level in 0..38 {
        send(&mut world, ada, gauge(level as f32, 0.0, ""));
    }
    world.run_for(SECOND);
    assert_eq!(gauge_changes(&world, ada), 5);
    assert_eq!(own_gauge(&world, ada).level, 37.0);
}

#[test]
fn following_a_shared_path_costs_almost_nothing_and_stays_true() {
    let bytes_per_walker_and_tick = |share_paths: bool| {
        let mut world = world();
        world.resource_mut::<ReplicationSettings>().share_paths = share_paths;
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
                assert!(position_error(&world, ada, walker) < 0.04);
            }
        }
        world.bytes_sent_to(ada).len() as f32 / 300.0 / 50.0
    };
    let [shared, unshared] = [true, false].map(bytes_per_walker_and_tick);
    assert!(shared < 0.8, "{shared}");
    assert!((5.0..5.6).contains(&unshared), "{unshared}");
}

#[test]
fn walking_along_the_edge_of_view_causes_no_flapping() {
    let (mut world, ada) = world().with_ada();
    let wobble = (0..200).map(|step| {
        let (angle, radius) = (step as f32 / 30.0, if step % 2 == 0 { 39.0 } else { 42.0 });
        Point::new(angle.cos() * radius, angle.sin() * radius)
    });
    let path = Path::new(wobble);
    world.spawn((Crate::default(), Position::new(39.0, 0.0), path));
    world.clear_history();
    world.run_for(SECOND * 50);
    assert_eq!(count_events(&world, ada, "Spawned"), 1);
    assert_eq!(count_events(&world, ada, "Despawned"), 0);
}

#[test]
fn an_entity_that_crosses_the_edge_a_thousand_times_under_loss_ends_up_right() {
    let (mut world, ada) = world().with_ada();
    world.set_link(ada, terrible(), terrible());
    let entity = world.spawn(());
    for crossing in 0..=1000 {
        let x = if crossing % 2 == 0 { 30.0 } else { 60.0 };
        let position = Position::new(x, crossing as f32 / 64.0);
        world.entity_mut(entity).insert(position);
        for _ in 0..=crossing % 3 {
            world.run_ticks(1);
            world.entity_mut(entity).insert(Crate { size: crossing });
        }
    }
    world.run_for(SECOND * 10);
    assert!(count_events(&world, ada, "Despawned") > 450);
    assert_eq!(seen(&world, ada, entity), Some(Crate { size: 1000 }));
    assert_eq!(
        seen_at(&world, ada, world.id_of(entity).unwrap()),
        Some(Point::new(30.0, 1000.0 / 64.0))
    );
}

#[test]
fn an_older_value_never_overwrites_a_newer() {
    let (mut world, ada) = world().with_ada();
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
