//! More to send than a client can take.

use super::*;

/// Circles on the spot, so that it changes every tick.
#[derive(Component)]
struct Restless(Point);

fn restless() -> PluginSpec {
    plugin("restless", |app| {
        app.add_systems(
            Update,
            |mut all: Query<(&Restless, &mut Position)>, info: Res<WorldInfo>| {
                for (Restless(home), mut position) in &mut all {
                    *position =
                        Position::new(home.x + (info.tick() % 1000) as f32 / 32.0 % 2.0, home.z);
                }
            },
        );
    })
}

/// The ticks at which the client got each entity's motion.
fn watch_updates(
    world: &mut TestWorld,
    viewer: Player,
    entities: &[Entity],
    ticks: u64,
) -> Vec<Vec<u64>> {
    let mut updates = vec![Vec::new(); entities.len()];
    for _ in 0..ticks {
        world.run_ticks(1);
        for (&entity, updates) in entities.iter().zip(&mut updates) {
            let seen = world
                .view(viewer)
                .entity(world.id_of(entity).unwrap().into());
            updates.extend(
                seen.and_then(|seen| seen.motion())
                    .map(|motion| motion.tick),
            );
            updates.dedup();
        }
    }
    updates
}

#[test]
fn in_a_crowd_of_500_the_budget_holds_near_ships_update_most_and_none_starves() {
    let mut world = world().with_spec(restless());
    settings(&mut world).bytes_per_second = 16_000;
    let players = world.join_many(500);
    let (ada, ships): (Player, Vec<Entity>) = (
        players[0],
        players.iter().map(|&player| world.entity(player)).collect(),
    );
    for (index, &player) in players.iter().enumerate() {
        world.insert(player, Restless(Point::new(0.0, index as f32 * 0.07)));
        if player != ada {
            // They stay in the world; only one client needs to be listened to.
            world.disconnect(player);
        }
    }
    world.run_until(|world| world.view(ada).entities().count() == 500);
    world.clear_history();
    let updates = watch_updates(&mut world, ada, &ships, 100);

    let bytes_per_second = world.bytes_sent_to(ada).len() / 5;
    assert!(
        (13_000..=16_000).contains(&bytes_per_second),
        "{bytes_per_second}"
    );
    let count = |range: std::ops::Range<usize>| updates[range].iter().map(Vec::len).sum::<usize>();
    assert_eq!(updates[0].len(), 100, "one's own ship comes first");
    assert!(
        count(1..51) > count(450..500) * 4,
        "{} and {}",
        count(1..51),
        count(450..500)
    );
    let longest_wait = updates
        .iter()
        .flat_map(|ticks| ticks.windows(2).map(|pair| pair[1] - pair[0]))
        .max()
        .unwrap();
    assert!(
        updates.iter().all(|ticks| ticks.len() >= 5) && longest_wait <= 20,
        "{longest_wait}"
    );
}

#[test]
fn a_weight_and_a_budget_of_ones_own_apply_while_running() {
    let mut world = world().with_spec(restless());
    let ada = world.join("ada");
    let mut entities: Vec<Entity> = (0..200)
        .map(|_| {
            world.spawn((
                Crate::default(),
                Position::default(),
                Restless(Point::new(0.0, 9.0)),
            ))
        })
        .collect();
    entities.truncate(2);
    put(&mut world, entities[0], Priority(4.0));
    world.run_ticks(10);
    assert_eq!(watch_updates(&mut world, ada, &entities, 40)[1].len(), 40);
    world.insert(ada, ByteBudget(4000));
    let updates = watch_updates(&mut world, ada, &entities, 200);
    assert!(
        (3..=5).contains(&(updates[0].len() / updates[1].len())),
        "{} and {}",
        updates[0].len(),
        updates[1].len()
    );
}

#[test]
fn a_first_view_of_5000_and_a_megabyte_value_do_not_hold_up_movement() {
    let mut world = world().with_spec(restless());
    let ada = world.join("ada");
    let narrow = Impairment::default()
        .latency(Duration::from_millis(50))
        .bandwidth(300_000);
    world.set_link(ada, narrow, narrow);
    world.insert(ada, Restless(Point::default()));
    let movers = [
        world.entity(ada),
        world.spawn((
            Crate::default(),
            Position::default(),
            Restless(Point::new(0.0, 30.0)),
        )),
    ];
    world.run_ticks(5);
    let items: Vec<u8> = (0..1 << 20).map(|index: u32| (index % 251) as u8).collect();
    world.insert(
        ada,
        Inventory {
            items: items.clone(),
        },
    );
    for index in 0..5000 {
        world.spawn((
            Crate { size: index },
            Position::new((index % 70) as f32 / 4.0, (index / 70) as f32 / 4.0),
        ));
    }
    let updates = watch_updates(&mut world, ada, &movers, 25);
    assert!(
        world.view(ada).count::<Crate>() < 5000 && world.view(ada).count::<Inventory>() == 0,
        "both are still on the way"
    );
    assert!(updates.iter().all(|ticks| ticks.len() >= 24), "{updates:?}");
    world.run_for(SECOND * 3);
    assert_eq!(world.view(ada).count::<Crate>(), 5001);
    assert!(seen(&world, ada, movers[0]) == Some(Inventory { items }));
}

#[test]
fn a_client_that_stops_reading_is_dropped_with_a_reason_and_others_play_on() {
    let mut world = world();
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    world.stop_reading(ada);
    world.call(bob, Steer { dx: 0.1, dz: 0.0 });
    world.run_until(|world| *world.status(ada) != PlayerStatus::Connected);
    assert!(matches!(
        world.status(ada),
        PlayerStatus::Closed(CloseReason::TooSlow, _)
    ));
    assert!(
        seen_at(&world, bob, world.id(bob))
            .unwrap()
            .distance(position(&world, bob))
            < 0.05
    );
}
