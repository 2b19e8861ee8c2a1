use evershard::{
    Area, Map, MapKind, MapRow, Portal,
    client::CloseReason,
    prelude::*,
    testing::{Player, PlayerStatus},
};
use evershard_assets::maps::Maps;

use crate::{protos::*, setup::*};

#[derive(Resource, Default)]
struct Log(Vec<String>);

#[test]
fn plugins_hear_of_each_coming_and_going() {
    fn log(
        mut joined: MessageReader<Joined>,
        mut resumed: MessageReader<Resumed>,
        mut dropped: MessageReader<Disconnected>,
        mut leaving: MessageReader<Leaving>,
        online: Query<(), With<Online>>,
        mut log: ResMut<Log>,
    ) {
        let log = &mut log.0;
        let line = |what, entity| format!("{what}, online: {}", online.contains(entity));
        log.extend(joined.read().map(|it| format!("{:?}", it.cause)));
        log.extend(resumed.read().map(|it| line("resumed", it.entity)));
        log.extend(dropped.read().map(|it| line("dropped", it.entity)));
        log.extend(leaving.read().map(|it| format!("{:?}", it.cause)));
    }
    let (dropped, resumed) = ("dropped, online: false", "resumed, online: true");
    let world = world_with(|app| _ = app.init_resource::<Log>().add_systems(Update, log));
    let (mut world, ada) = world.grace(SECOND).with_ada();
    world.disconnect(ada);
    world.run_ticks(1);
    world.resume(ada).unwrap();
    world.log_out(ada);
    world.join("ada");
    let expected = ["FirstEntry", dropped, resumed, "LoggedOut", "Entered"];
    assert_eq!(world.resource::<Log>().0, expected);

    world.crash();
    world.disconnect(ada);
    world.run_for(SECOND * 2);
    let expected = ["Reloaded", resumed, dropped, "TimedOut"];
    assert_eq!(world.resource::<Log>().0, expected);
}

#[test]
fn a_built_in_message_has_no_queue_until_a_world_needs_it() {
    fn has<M: Message>(world: &TestWorld) -> bool {
        world.world().contains_resource::<Messages<M>>()
    }
    let (mut world, ada) = TestWorld::new().with_ada();
    assert!(!has::<Resumed>(&world) && !has::<Call<MoveTo>>(&world));
    world.call(ada, MoveTo { x: 30.0, z: 0.0 });
    world.run_until(|world| position(world, ada).x > 1.0);

    let one_shot = |mut resumed: MessageReader<Resumed>| resumed.read().count();
    assert_eq!(world.world_mut().run_system_cached(one_shot).unwrap(), 0);

    let world = world_with(|app| {
        app.add_systems(Update, (|| {}).run_if(on_message::<TimerFired>));
    });
    let (world, _) = world.with_ada();
    assert!(has::<TimerFired>(&world) && !has::<Resumed>(&world));

    let exclusive = world_with(|app| _ = app.add_systems(Update, |_: &mut World| {}));
    assert!(has::<Resumed>(&exclusive.with_ada().0));
}

#[test]
fn what_is_done_to_a_leaving_character_is_saved() {
    fn farewell(mut leaving: MessageReader<Leaving>, mut scores: Query<&mut Score>) {
        for leaving in leaving.read() {
            scores.get_mut(leaving.entity).unwrap().points += 1;
        }
    }
    let (mut world, ada) = scored().with_spec(system("farewell", farewell)).with_ada();
    let entity = world.entity(ada);
    world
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
        .resource_mut::<WorldTimers>()
        .repeat("tide", SECOND * 2);
    world.run_ticks(39);
    assert_eq!(heard::<TimerFired>(&world), []);
    world.run_ticks(1);
    assert_eq!(heard::<TimerFired>(&world)[0].name.as_str(), "tide");
    assert_eq!(heard::<TimerFired>(&world)[0].entity, None);

    world.log_out(ada);
    world.run_for(SECOND * 60);
    world.crash();
    world.join("ada");
    let left = world.get::<Timers>(ada).unwrap().left("cooldown").unwrap();
    assert!(left > SECOND * 7 && left < SECOND * 8, "{left:?}");
    let earlier = heard::<TimerFired>(&world).len();
    world.run_for(SECOND * 8);
    let fired = &heard::<TimerFired>(&world)[earlier..];
    let count = |name: &str| fired.iter().filter(|timer| timer.name == name).count();
    assert_eq!((count("cooldown"), count("tide")), (1, 4));
}

#[test]
fn randomness_follows_the_seed_and_a_rollback_rolls_the_same_again() {
    let roll = |world: &mut TestWorld| world.resource_mut::<WorldRandom>().bits();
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
        let near = world.resource::<Nearby>().within(Point::default(), 5.0);
        Vec::from_iter(near.map(|(entity, _)| entity))
    };
    assert_eq!(within(&world), [near, edge]);
    world.world_mut().despawn(near);
    world.run_ticks(1);
    assert_eq!(within(&world), [edge]);
}

#[test]
fn a_stable_id_finds_its_entity_until_that_is_gone() {
    let mut world = TestWorld::new().with_spec(one_shot_systems());
    next_tick(&mut world, |mut ids: StableIds, mut commands: Commands| {
        let friend = commands.spawn(Crate::default()).id();
        let friend = Some(ids.of(friend));
        commands.spawn(Pet { friend });
    });
    world.run_ticks(1);
    let friend = world.all::<Crate>()[0].0;
    let id = world.all::<Pet>()[0].1.friend.unwrap();
    let find = move |world: &mut TestWorld| {
        let look_up = |In(id), ids: StableIds| ids.entity(id);
        world
            .world_mut()
            .run_system_cached_with(look_up, id)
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
        .with_spec(one_shot_systems())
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
    let done = heard::<JobDone<Pong>>(&world).iter();
    let results = Vec::from_iter(done.map(|it| it.result.clone().map(|pong| pong.number)));
    let failures = ["zero", "the job panicked"].map(|why| Err(why.to_owned()));
    assert_eq!(results, [failures, [Ok(4), Ok(99)]].concat());
}

#[test]
fn the_game_decides_which_maps_a_client_may_enter() {
    let (mut closed, ada) = TestWorld::new().with_ada();
    let refusal = closed.refused(ada, Enter::map("test"));
    assert!(refusal.contains("does not let"));

    let world = crate::game::ships().test_world();
    let world = world.allow_enter(|character, enter| match character.contains::<Badge>() {
        false if enter.map == "wreck" => Err("you need a badge".into()),
        _ => Ok(()),
    });
    let (mut world, ada) = world.with_ada();
    assert_eq!(world.refused(ada, Enter::map("wreck")), "you need a badge");
    let refusal = world.refused(ada, Enter::map("atlantis"));
    assert!(refusal.contains("no map named"));
    world.insert(ada, Badge::default());
    world.call(ada, Enter::map("wreck"));
    world.run_until(|world| *world.status(ada) == PlayerStatus::Teleported("wreck".into()));
}

/// A portal on one tile of the map `hall`, which leads to a point on the same map.
fn portal((x, z): (f32, f32), to: Point) -> Portal {
    Portal::new("", Area::new(x, z, 1.0, 1.0), "hall", Some(to))
}

fn hall(drawing: &str, spawn: Option<Point>, portals: Vec<Portal>) -> (TestWorld, Player) {
    let mut row = MapRow::new("hall", MapKind::Public);
    row.spawn = spawn;
    let mut map = Map::from_ascii(row, drawing);
    map.portals = portals;
    let maps = Maps::new(vec![map]).unwrap();
    TestWorld::new().on_maps(maps, "hall").with_ada()
}

#[test]
fn a_portal_to_its_own_map_moves_the_character_within_the_world_once() {
    let portals = [(20.0, 5.5), (5.0, 20.5)].map(|(x, to)| portal((x, 0.0), Point::new(to, 0.5)));
    let (mut world, ada) = hall(&".".repeat(30), None, portals.into());
    // Fast enough to step right over the portal's tile.
    world.insert(ada, Speed(80.0));
    world.call(ada, MoveTo { x: 29.5, z: 0.5 });
    world.run_for(SECOND);
    assert_eq!(position(&world, ada), Point::new(5.5, 0.5));
    assert_eq!(world.status(ada), &PlayerStatus::Connected);
}

/// Ada stands at (0.5, 0.5). The portal on this tile leads to (0.5, 2.5), which is walled off.
fn beside_a_portal(drawing: &str, tile: (f32, f32)) -> (TestWorld, Player) {
    let portals = vec![portal(tile, Point::new(0.5, 2.5))];
    hall(drawing, Some(Point::new(0.5, 0.5)), portals)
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
    let (world, ada) = TestWorld::new().on_assets(folder, "field").with_ada();
    assert_eq!(world.view(ada).map(), "field");
    assert_eq!(world.get(ada), Some(&Position::new(1.5, 1.5)));
}
