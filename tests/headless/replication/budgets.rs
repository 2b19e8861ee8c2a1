//! More to send than a client can take.

use super::*;

/// Moves to and fro near a point, so that it changes every tick.
#[derive(Component)]
struct Restless(Point);

fn restless() -> PluginSpec {
    fn jiggle(mut all: Query<(&Restless, &mut Position)>, info: Res<WorldInfo>) {
        let offset = (info.tick() % 1000) as f32 / 32.0 % 2.0;
        for (Restless(home), mut position) in &mut all {
            *position = Position::new(home.x + offset, home.z);
        }
    }
    system("restless", jiggle)
}

fn spawn_restless(world: &mut TestWorld, z: f32) -> Entity {
    let restless = Restless(Point::new(0.0, z));
    world.spawn((Crate::default(), Position::default(), restless))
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
            let id = world.id_of(entity).unwrap();
            let seen = world.view(viewer).entity(id.into());
            updates.extend(seen.and_then(|seen| Some(seen.motion()?.tick)));
            updates.dedup();
        }
    }
    updates
}

#[test]
fn in_a_crowd_of_500_the_budget_holds_near_ships_update_most_and_none_starves() {
    let mut world = world().with_spec(restless());
    world.resource_mut::<ReplicationSettings>().bytes_per_second = 16_000;
    let players = world.join_many(500);
    let ada = players[0];
    let ships = Vec::from_iter(players.iter().map(|&player| world.entity(player)));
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

    let rate = world.bytes_sent_to(ada).len() / 5;
    assert!((13_000..=16_000).contains(&rate), "{rate} bytes a second");
    assert_eq!(updates[0].len(), 100, "one's own ship comes first");
    let [near, far] = [1..51, 450..500].map(|ships| updates[ships].concat().len());
    assert!(near > far * 4, "{near} and {far}");
    for ticks in updates {
        let waits_little = ticks.windows(2).all(|pair| pair[1] - pair[0] <= 20);
        assert!(ticks.len() >= 5 && waits_little, "{ticks:?}");
    }
}

#[test]
fn a_weight_and_a_budget_of_ones_own_apply_while_running() {
    let (mut world, ada) = world().with_spec(restless()).with_ada();
    let mut entities = Vec::from_iter((0..200).map(|_| spawn_restless(&mut world, 9.0)));
    entities.truncate(2);
    world.entity_mut(entities[0]).insert(Priority(4.0));
    world.run_ticks(10);
    assert_eq!(watch_updates(&mut world, ada, &entities, 40)[1].len(), 40);
    world.insert(ada, ByteBudget(4000));
    let updates = watch_updates(&mut world, ada, &entities, 200);
    let [heavy, light] = [0, 1].map(|at| updates[at].len());
    assert!((3..=5).contains(&(heavy / light)), "{heavy} and {light}");
}

#[test]
fn a_first_view_of_5000_and_a_megabyte_value_do_not_hold_up_movement() {
    let (mut world, ada) = world().with_spec(restless()).with_ada();
    let narrow = Impairment::default()
        .latency(Duration::from_millis(50))
        .bandwidth(300_000);
    world.set_link(ada, narrow, narrow);
    world.insert(ada, Restless(Point::default()));
    let movers = [world.entity(ada), spawn_restless(&mut world, 30.0)];
    world.run_ticks(5);
    let items: Vec<u8> = (0..1 << 20).map(|index: u32| (index % 251) as u8).collect();
    world.insert(ada, inventory(items.clone()));
    for index in 0..5000 {
        let position = Position::new((index % 70) as f32 / 4.0, (index / 70) as f32 / 4.0);
        world.spawn((Crate { size: index }, position));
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
    let (mut world, ada, bob) = world().with_ada_and_bob();
    world.stop_reading(ada);
    world.call(bob, Steer { dx: 0.1, dz: 0.0 });
    world.run_until(|world| *world.status(ada) != PlayerStatus::Connected);
    assert!(matches!(
        world.status(ada),
        PlayerStatus::Closed(CloseReason::TooSlow, _)
    ));
    assert!(position_error(&world, bob, world.entity(bob)) < 0.05);
}
