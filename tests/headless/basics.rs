use evershard::{client::CloseReason, prelude::*, testing::PlayerStatus};

use crate::{protos::*, scene::*};

#[derive(Resource, Default)]
struct Log(Vec<String>);

#[test]
fn plugins_hear_of_each_coming_and_going() {
    fn log(
        (mut joined, mut resumed, mut dropped, mut leaving): (
            MessageReader<Joined>,
            MessageReader<Resumed>,
            MessageReader<Disconnected>,
            MessageReader<Leaving>,
        ),
        online: Query<(), With<Online>>,
        mut log: ResMut<Log>,
    ) {
        log.0
            .extend(joined.read().map(|joined| format!("{:?}", joined.cause)));
        log.0.extend(
            resumed
                .read()
                .map(|resumed| format!("resumed, online: {}", online.contains(resumed.entity))),
        );
        log.0.extend(
            dropped
                .read()
                .map(|dropped| format!("dropped, online: {}", online.contains(dropped.entity))),
        );
        log.0
            .extend(leaving.read().map(|leaving| format!("{:?}", leaving.cause)));
    }
    let mut world = TestWorld::new()
        .grace(SECOND)
        .with_spec(plugin("log", |app| {
            _ = app.init_resource::<Log>().add_systems(Update, log)
        }));
    let ada = world.join("ada");
    world.disconnect(ada);
    world.run_ticks(1);
    world.resume(ada).unwrap();
    world.log_out(ada);
    world.join("ada");
    assert_eq!(
        world.world().resource::<Log>().0,
        [
            "FirstEntry",
            "dropped, online: false",
            "resumed, online: true",
            "LoggedOut",
            "Entered"
        ]
    );

    world.crash();
    world.disconnect(ada);
    world.run_for(SECOND * 2);
    assert_eq!(
        world.world().resource::<Log>().0,
        [
            "Reloaded",
            "resumed, online: true",
            "dropped, online: false",
            "TimedOut"
        ]
    );
}

#[test]
fn what_is_done_to_a_leaving_character_is_saved() {
    let farewell = plugin("farewell", |app| {
        app.add_systems(
            Update,
            |mut leaving: MessageReader<Leaving>, mut scores: Query<&mut Score>| {
                leaving
                    .read()
                    .for_each(|leaving| scores.get_mut(leaving.entity).unwrap().points += 1);
            },
        );
    });
    let mut world = TestWorld::new().with_spec(scoring()).with_spec(farewell);
    let ada = world.join("ada");
    let entity = world.entity(ada);
    world
        .world_mut()
        .resource_mut::<WorldControl>()
        .kick(entity, "closing time");
    world.run_ticks(4);
    assert_eq!(
        *world.status(ada),
        PlayerStatus::Closed(CloseReason::Kicked, "closing time".into())
    );
    assert!(world.resume(ada).is_err());
    world.join("ada");
    assert_eq!(points(&world, ada), 1);
}

#[test]
fn timers_fire_on_time_and_keep_their_time_left_through_a_reload_and_a_logout() {
    let mut world = TestWorld::new().with_spec(listening_for::<TimerFired>("timers"));
    let ada = world.join("ada");
    world.insert(ada, Timers::once("cooldown", SECOND * 10));
    world
        .world_mut()
        .resource_mut::<WorldTimers>()
        .repeat("tide", SECOND * 2);
    world.run_ticks(39);
    assert_eq!(heard::<TimerFired>(&world), []);
    world.run_ticks(1);
    assert_eq!(
        (
            heard::<TimerFired>(&world)[0].name.as_str(),
            heard::<TimerFired>(&world)[0].entity
        ),
        ("tide", None)
    );

    world.log_out(ada);
    world.run_for(SECOND * 60);
    world.crash();
    world.join("ada");
    let left = world.get::<Timers>(ada).unwrap().left("cooldown").unwrap();
    assert!(left > SECOND * 7 && left < SECOND * 8, "{left:?}");
    let earlier = heard::<TimerFired>(&world).len();
    world.run_for(SECOND * 8);
    let count = |name: &str| {
        heard::<TimerFired>(&world)[earlier..]
            .iter()
            .filter(|timer| timer.name == name)
            .count()
    };
    assert_eq!((count("cooldown"), count("tide")), (1, 4));
}

#[test]
fn randomness_follows_the_seed_and_a_rollback_rolls_the_same_again() {
    let roll = |world: &mut TestWorld| world.world_mut().resource_mut::<WorldRandom>().bits();
    let [mut one, mut same, mut other] = [1, 1, 2].map(|seed| TestWorld::new().seed(seed));
    let first = roll(&mut one);
    assert!(first == roll(&mut same) && first != roll(&mut other));
    one.save();
    let second = roll(&mut one);
    one.crash();
    assert_eq!(roll(&mut one), second);
}

#[test]
fn nearby_finds_those_within_the_radius() {
    let mut world = TestWorld::new();
    let [near, edge, _] = [1.0, 5.0, 5.1].map(|x| world.spawn(Position::new(x, 0.0)));
    world.run_ticks(1);
    let within = |world: &TestWorld| {
        world
            .world()
            .resource::<Nearby>()
            .within(Point::default(), 5.0)
            .map(|(entity, _)| entity)
            .collect::<Vec<_>>()
    };
    assert_eq!(within(&world), [near, edge]);
    world.world_mut().despawn(near);
    world.run_ticks(1);
    assert_eq!(within(&world), [edge]);
}

#[test]
fn a_stable_id_finds_its_entity_until_that_is_gone() {
    let mut world = TestWorld::new().with_spec(errands());
    next_tick(&mut world, |mut ids: StableIds, mut commands: Commands| {
        let friend = commands.spawn(Crate::default()).id();
        commands.spawn(Pet {
            friend: Some(ids.of(friend)),
        });
    });
    world.run_ticks(1);
    let (friend, id) = (
        world.all::<Crate>()[0].0,
        world.all::<Pet>()[0].1.friend.unwrap(),
    );
    let find = move |world: &mut TestWorld| {
        world
            .world_mut()
            .run_system_cached_with(|In(id), ids: StableIds| ids.entity(id), id)
            .unwrap()
    };
    assert_eq!(find(&mut world), Some(friend));
    world.world_mut().despawn(friend);
    world.spawn(Crate::default());
    assert_eq!(find(&mut world), None);
}

#[test]
fn a_job_comes_back_in_a_later_tick_with_its_answer_or_its_failure() {
    let jobs = plugin("jobs", |app| {
        app.add_job(async |ping: Ping| match ping.number {
            0 => Err("zero"),
            1 => panic!("one"),
            number => Ok(Pong { number: number * 2 }),
        });
    });
    let mut world = TestWorld::new()
        .with_spec(jobs)
        .with_spec(errands())
        .with_spec(listening_for::<JobDone<Pong>>("done"));
    next_tick(&mut world, |mut jobs: Jobs| {
        (0..3).for_each(|number| assert!(jobs.start(Ping { number }).is_some()))
    });
    world.run_ticks(1);
    assert!(heard::<JobDone<Pong>>(&world).is_empty());
    world.run_ticks(1);
    world.answer_jobs(|_: Ping| Ok(Pong { number: 99 }));
    next_tick(&mut world, |mut jobs: Jobs| {
        _ = jobs.start(Ping { number: 0 })
    });
    world.run_ticks(2);
    let results: Vec<_> = heard::<JobDone<Pong>>(&world)
        .iter()
        .map(|done| done.result.clone().map(|pong| pong.number))
        .collect();
    assert_eq!(
        results,
        [
            Err("zero".into()),
            Err("the job panicked".into()),
            Ok(4),
            Ok(99)
        ]
    );
}

#[test]
fn the_game_decides_which_maps_a_client_may_enter() {
    let enter = |map: &str| Enter::map(map);
    let mut closed = TestWorld::new();
    let ada = closed.join("ada");
    let call = closed.call(ada, enter("test"));
    closed.run_ticks(2);
    assert!(refusal(&closed, ada, call).contains("does not let"));

    let mut world =
        crate::game::ships()
            .test_world()
            .allow_enter(|character, enter| match character.contains::<Badge>() {
                false if enter.map == "wreck" => Err("you need a badge".into()),
                _ => Ok(()),
            });
    let ada = world.join("ada");
    let calls = ["wreck", "atlantis"].map(|map| world.call(ada, enter(map)));
    world.run_ticks(2);
    assert_eq!(refusal(&world, ada, calls[0]), "you need a badge");
    assert!(refusal(&world, ada, calls[1]).contains("no map named"));
    world.insert(ada, Badge::default());
    world.call(ada, enter("wreck"));
    world.run_until(|world| *world.status(ada) == PlayerStatus::Teleported("wreck".into()));
}

#[test]
fn a_portal_to_its_own_map_moves_the_character_within_the_world_once() {
    use evershard_assets::maps::{Area, Map, Maps, Portal};
    let mut map = Map::from_ascii(
        evershard::MapRow::new("hall", evershard::MapKind::Public),
        &".".repeat(30),
    );
    let portal = |from: f32, to: f32| {
        Portal::new(
            "",
            Area::new(from, 0.0, 1.0, 1.0),
            "hall",
            Some(Point::new(to, 0.5)),
        )
    };
    map.portals = vec![portal(20.0, 5.5), portal(5.0, 20.5)];
    let mut world = TestWorld::new().on_maps(Maps::new(vec![map]).unwrap(), "hall");
    let ada = world.join("ada");
    // Fast enough to step right over the portal's tile.
    world.insert(ada, Speed(80.0));
    world.call(ada, MoveTo { x: 29.5, z: 0.5 });
    world.run_for(SECOND);
    assert_eq!(
        (position(&world, ada), world.status(ada)),
        (Point::new(5.5, 0.5), &PlayerStatus::Connected)
    );
}

/// Ada stands at (0.5, 0.5). The portal on this tile leads to (0.5, 2.5), which is walled off.
fn beside_a_portal(drawing: &str, (x, z): (f32, f32)) -> (TestWorld, evershard::testing::Player) {
    use evershard_assets::maps::{Area, Map, Maps, Portal};
    let mut row = evershard::MapRow::new("hall", evershard::MapKind::Public);
    row.spawn = Some(Point::new(0.5, 0.5));
    let mut map = Map::from_ascii(row, drawing);
    let area = Area::new(x, z, 1.0, 1.0);
    map.portals = vec![Portal::new("", area, "hall", Some(Point::new(0.5, 2.5)))];
    let mut world = TestWorld::new().on_maps(Maps::new(vec![map]).unwrap(), "hall");
    let ada = world.join("ada");
    (world, ada)
}

#[test]
fn no_speed_carries_a_character_over_a_portal_even_round_a_corner() {
    let drawing = "............\n###########.\n.#..........";
    for speed in [6.0, 170.0, 5000.0] {
        let (mut walked, ada) = beside_a_portal(drawing, (11.0, 1.0));
        walked.insert(ada, Speed(speed));
        walked.call(ada, MoveTo { x: 2.5, z: 2.5 });
        walked.run_for(3 * SECOND);
        assert_eq!(position(&walked, ada), Point::new(0.5, 2.5), "{speed}");

        let (mut steered, ada) = beside_a_portal(drawing, (11.0, 1.0));
        steered.insert(ada, Speed(speed));
        steered.call(ada, Steer { dx: 1.0, dz: 1.0 });
        steered.run_for(5 * SECOND);
        assert_eq!(position(&steered, ada), Point::new(0.5, 2.5), "{speed}");
    }
}

#[test]
fn a_route_goes_round_a_portal_unless_it_ends_there_and_a_client_foresees_it() {
    let (mut world, ada) = beside_a_portal("......\n#.....\n.#....", (3.0, 0.0));
    let (start, beyond) = (position(&world, ada), Point::new(5.5, 0.5));
    let foreseen = evershard_protocol::terrain::find_route(world.view(ada).grid(), start, beyond);
    world.call(ada, MoveTo { x: 5.5, z: 0.5 });
    world.run_until(|world| world.get::<Path>(ada).is_some());
    assert_eq!(
        world.get::<Path>(ada).unwrap().remaining(),
        &foreseen.unwrap().points[1..]
    );
    world.run_for(2 * SECOND);
    assert_eq!(position(&world, ada), beyond);

    world.call(ada, MoveTo { x: 3.5, z: 0.5 });
    world.run_for(SECOND);
    assert_eq!(position(&world, ada), Point::new(0.5, 2.5));
}

#[test]
fn a_test_world_starts_on_any_map_of_an_assets_folder() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/product/assets");
    let mut world = TestWorld::new().on_assets(folder, "field");
    let ada = world.join("ada");
    assert_eq!(world.view(ada).map(), "field");
    assert_eq!(world.get(ada), Some(&Position::new(1.5, 1.5)));
}
