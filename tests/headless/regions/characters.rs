//! A player notices no border.

use std::collections::BTreeMap;

use evershard::{
    Area, JobId, Map, MapKind, MapRow, Maps, MeshData, MoveTo3d, NavMesh, Portal,
    channels::{Channel, ChannelAppExt, Heard, Listening},
    client::CallOutcome,
};

use super::*;

const STEP: f32 = 0.3;

#[test]
fn steering_goes_on_and_nothing_blinks_or_jumps_for_anyone() {
    let mut world = bordered(TestWorld::new());
    let ada = join_at(&mut world, "ada", WEST);
    let bob = join_at(&mut world, "bob", Point::new(-5.0, 55.0));
    let cy = join_at(&mut world, "cy", Point::new(5.0, 45.0));
    world.insert(ada, badge("not saved"));
    world.call(ada, Steer { dx: 1.0, dz: 0.0 });
    let id = world.id(ada);
    watch(&mut world, &[ada, bob, cy], id, STEP, 100);

    assert_eq!(region_of(&world, ada), Region::at(100, EAST));
    assert!((position(&world, ada).x - 20.0).abs() <= 2.0 * STEP);
    assert_eq!(world.get(ada), Some(&badge("not saved")));
    for player in [ada, bob, cy] {
        assert_seamless(&world, player);
        assert_eq!(world.view(player).entities().count(), 3);
        assert!(
            seen_at(&world, player, id)
                .unwrap()
                .distance(position(&world, ada))
                < 2.0 * STEP
        );
    }
}

#[test]
fn a_walk_round_a_corner_passes_through_all_four_regions() {
    let mut world = bordered(TestWorld::new());
    let corners = [(15.0, -15.0), (-15.0, -15.0), (-15.0, 15.0), (15.0, 15.0)];
    let ada = join_at(&mut world, "ada", Point::new(15.0, 15.0));
    let viewers = [(1.0, 1.0), (-4.0, 4.0), (-4.0, -4.0), (4.0, -4.0)]
        .map(|(x, z)| join_at(&mut world, &format!("at {x} {z}"), Point::new(x, z)));
    let waypoints = corners.map(|(x, z)| MoveTo { x, z }).into();
    world.call(ada, evershard::WalkPath { waypoints });
    let (id, everyone) = (world.id(ada), [&viewers[..], &[ada]].concat());
    let mut visited = Vec::new();
    for _ in 0..41 {
        watch(&mut world, &everyone, id, STEP, 10);
        visited.push(region_of(&world, ada).to_string());
    }
    visited.dedup();
    assert_eq!(visited, ["0,0", "0,-1", "-1,-1", "-1,0", "0,0"]);
    assert_eq!(position(&world, ada), Point::new(15.0, 15.0));
    everyone.iter().for_each(|&it| assert_seamless(&world, it));
}

#[test]
fn pacing_along_a_border_crosses_nothing_and_a_crossing_adds_no_save() {
    let mut world = bordered(TestWorld::new());
    let ada = join_at(&mut world, "ada", Point::new(2.0, 50.0));
    for x in [-2.0, 2.0, -2.0] {
        world.call(ada, MoveTo { x, z: 50.0 });
        world.run_for(SECOND * 2);
        assert_eq!(region_of(&world, ada), Region::at(100, EAST));
    }
    let bob = join_witness(&mut world);
    world.call(ada, Steer { dx: -1.0, dz: 0.0 });
    assert_eq!(saves_in(&mut world, bob, 60), 3, "one a second");
    assert_eq!(region_of(&world, ada), Region::at(100, WEST));
}

#[test]
fn an_arrival_in_any_tick_does_not_make_another_miss_the_save_that_it_waits_for() {
    let mut world = bordered(TestWorld::new());
    let [ada, eve] = ["ada", "eve"].map(|name| join_at(&mut world, name, WEST));
    for arrival in 0..20 {
        world.insert(ada, Position::from(WEST));
        world.insert(eve, Position::from(EAST));
        world.run_for(SECOND * 2);
        let bob = join_witness(&mut world);
        world.insert(ada, Position::new(5.0, 50.0));
        let mut saves = saves_in(&mut world, bob, arrival);
        world.insert(eve, Position::new(-20.0, 50.0));
        saves += saves_in(&mut world, bob, 40 - arrival);
        assert_eq!(saves, 2, "with an arrival at tick {arrival}");
        assert_eq!(region_of(&world, ada), Region::at(100, EAST));
        world.log_out(bob);
    }
}

#[test]
fn those_who_wait_for_a_save_leave_in_one_that_another_forces() {
    let mut world = bordered(TestWorld::new());
    let runners =
        Vec::from_iter((0..16).map(|it| join_at(&mut world, &format!("runner{it}"), WEST)));
    let bob = join_witness(&mut world);
    // One goes over the border in each tick, and is 10 m past it long before the second is up.
    for (behind, &runner) in runners.iter().enumerate() {
        let start = Position::new(-0.5 - behind as f32, 50.0);
        world.insert(runner, (start, Speed(20.0)));
        world.call(runner, Steer { dx: 1.0, dz: 0.0 });
    }
    let saves = saves_in(&mut world, bob, 40);
    assert!(saves <= 4, "{saves}");
    let is_across = |&it: &Player| region_of(&world, it) == Region::at(100, EAST);
    assert!(runners.iter().all(is_across));
}

/// One who walks in the west, so that each save there has a new position. It returns in the tick of one.
fn join_witness(world: &mut TestWorld) -> Player {
    let bob = join_at(world, "bob", Point::new(-20.0, 10.0));
    world.call(bob, Steer { dx: 0.0, dz: 1.0 });
    world.run_for(SECOND);
    assert!((0..20).any(|_| saves_in(world, bob, 1) == 1));
    bob
}

fn saves_in(world: &mut TestWorld, witness: Player, ticks: u64) -> usize {
    let saved = |world: &TestWorld| {
        let section = world.saved_section(witness, "evershard.position");
        section.unwrap().1.to_vec()
    };
    let is_saved = |_: &u64| {
        let before = saved(world);
        world.run_ticks(1);
        saved(world) != before
    };
    (0..ticks).filter(is_saved).count()
}

#[test]
fn one_that_crosses_back_before_any_save_keeps_what_it_carries() {
    let mut world = bordered(TestWorld::new());
    let ada = join_at(&mut world, "ada", WEST);
    world.insert(ada, badge("not saved"));
    for to in [Point::new(20.0, 50.0), Point::new(-20.0, 50.0)].repeat(3) {
        world.insert(ada, Position::from(to));
        run_until_in(&mut world, ada, to);
        assert_eq!(world.get(ada), Some(&badge("not saved")));
    }
    assert_seamless(&world, ada);
}

#[test]
fn each_call_is_applied_once_and_answered_over_a_bad_link() {
    let mut world = bordered(scored());
    let ada = join_at(&mut world, "ada", WEST);
    world.set_link(ada, terrible(), terrible());
    let (mut calls, mut visited) = (Vec::new(), Vec::new());
    for tick in 0..400 {
        if tick % 100 == 0 {
            let x = if tick % 200 == 0 { 15.0 } else { -15.0 };
            world.call(ada, MoveTo { x, z: 50.0 });
        }
        calls.push(world.call(ada, Award { points: 1 }));
        world.run_ticks(1);
        visited.push(region_of(&world, ada));
    }
    world.run_until(|it| it.rpcs::<Awarded>(ada).len() == 400);
    world.run_for(SECOND * 2);
    visited.dedup();
    assert!(visited.len() >= 4, "{visited:?}");
    assert_eq!(points(&world, ada), 400);
    assert!(
        calls
            .iter()
            .all(|&it| world.outcome(ada, it) == Some(&CallOutcome::Applied))
    );
    assert_seamless(&world, ada);
}

#[test]
fn a_call_that_is_answered_by_a_job_is_answered_at_any_tick_of_a_crossing() {
    fn serve(
        (mut calls, mut done): (MessageReader<Call<Ping>>, MessageReader<JobDone<Pong>>),
        (mut jobs, mut rpcs, mut callers): (Jobs, Rpcs, Local<BTreeMap<JobId, Entity>>),
    ) {
        for call in calls.read() {
            callers.insert(jobs.start(Ping::clone(call)).unwrap(), call.caller);
        }
        for job in done.read() {
            rpcs.send(To::Player(callers[&job.id]), job.result.clone().unwrap());
        }
    }
    let mut world = bordered(world_with(|app| {
        app.add_job(async |Ping { number }| Ok::<_, String>(Pong { number }))
            .accept::<Ping>()
            .add_systems(Update, serve);
    }));
    let ada = join_at(&mut world, "ada", WEST);
    for number in 0..6 {
        let to = Point::new(if number % 2 == 0 { 12.0 } else { -12.0 }, 50.0);
        world.insert(ada, Position::from(to));
        world.run_ticks(number.into());
        world.call(ada, Ping { number });
        world.run_for(SECOND);
        assert_eq!(region_of(&world, ada), Region::at(100, to));
    }
    let answered = world.rpcs::<Pong>(ada).into_iter().map(|it| it.number);
    assert_eq!(Vec::from_iter(answered), [0, 1, 2, 3, 4, 5]);
    assert_seamless(&world, ada);
}

#[test]
fn it_goes_on_hearing_the_channels_that_it_has_joined() {
    fn tell(mut heard: MessageReader<Heard<Banner>>, mut rpcs: Rpcs) {
        for said in heard.read() {
            (said.listeners.iter()).for_each(|&it| rpcs.send(To::Player(it), Banner::clone(said)));
        }
    }
    let mut world = bordered(world_with(|app| {
        _ = app.hear::<Banner>().add_systems(Update, tell)
    }));
    let (ada, trade) = (join_at(&mut world, "ada", WEST), Channel::named("trade"));
    world.insert(ada, (Listening::to([trade.clone()]), Position::from(EAST)));
    run_until_in(&mut world, ada, EAST);
    world.run_ticks(2);
    world.publish(&trade, banner("ore for sale"));
    world.run_ticks(3);
    assert_eq!(world.rpcs::<Banner>(ada), [banner("ore for sale")]);
}

#[test]
fn followers_cross_where_they_are() {
    let mut world = bordered(TestWorld::new());
    let ada = join_at(&mut world, "ada", WEST);
    let (leader, behind) = (world.entity(ada), Position::new(-15.0, 50.0));
    let west = world.region_at(WEST);
    west.spawn((Crate { size: 1 }, behind, Follows(leader)));
    west.spawn((badge("summoned"), Transient, behind, Follows(leader)));
    world.run_ticks(2);
    world.clear_history();
    world.call(ada, MoveTo { x: 20.0, z: 50.0 });
    world.run_for(SECOND * 6);
    let there = (Region::at(100, EAST), behind.point());
    assert_eq!(all(&world), [(there.0, there.1, Crate { size: 1 })]);
    assert_eq!(all(&world), [(there.0, there.1, badge("summoned"))]);
    assert_eq!(world.get::<Followers>(ada).unwrap().len(), 2);
    assert_seamless(&world, ada);
}

#[test]
fn a_login_and_a_teleport_land_in_the_right_region() {
    let far = Point::new(-750.0, 1250.0);
    let mut world = bordered(TestWorld::new());
    let ada = join_at(&mut world, "ada", EAST);
    let entity = world.entity(ada);
    let mut control = world.region_at(EAST).resource_mut::<WorldControl>();
    control.teleport(entity, Destination::map("test").at(far));
    run_until_in(&mut world, ada, far);
    assert_eq!(position(&world, ada), far);
    assert_seamless(&world, ada);

    world.log_out(ada);
    let ada = world.join("ada");
    assert_eq!(
        (region_of(&world, ada), position(&world, ada)),
        (Region::at(100, far), far)
    );
}

#[test]
fn a_kick_in_the_last_tick_before_a_crossing_is_not_lost() {
    fn kick(mut leaving: MessageReader<Leaving>, mut control: ResMut<WorldControl>) {
        for leaving in leaving.read().filter(|it| it.cause == LeaveCause::Crossed) {
            control.kick(leaving.entity, "no papers");
        }
    }
    let mut world = bordered(TestWorld::new().with_spec(system("customs", kick)));
    let ada = join_at(&mut world, "ada", EAST);
    world.call(ada, Steer { dx: -1.0, dz: 0.0 });
    world.run_for(SECOND * 5);
    assert!(format!("{:?}", world.status(ada)).contains("no papers"));
}

#[test]
fn a_route_on_a_mesh_goes_on_up_a_slope_and_through_a_portal_beyond() {
    let square = |i: i32| {
        let corners = [(i, 0), (i + 1, 0), (i + 1, 1), (i, 1)];
        corners.map(|(i, j)| Point::xyz(10.0 * i as f32, i as f32, 10.0 * j as f32))
    };
    let mesh = NavMesh::new(MeshData::from_quads((0..20).map(square))).unwrap();
    let mut row = MapRow::new("ramp", MapKind::Public);
    (row.spawn, row.region_size) = (Some(Point::xyz(80.0, 8.0, 5.0)), Some(100));
    let mut ramp = Map::with_mesh(row, mesh);
    let gate = Area::around(Point::xyz(120.0, 13.0, 5.0), Point::xyz(2.0, 4.0, 2.0));
    ramp.portals = vec![Portal::new("", gate, "ramp", None)];
    let mut world = TestWorld::new().on_maps(Maps::new(vec![ramp]).unwrap(), "ramp");
    let ada = join_at(&mut world, "ada", Point::xyz(80.0, 8.0, 5.0));
    world.call(
        ada,
        MoveTo3d {
            x: 120.0,
            y: 12.0,
            z: 5.0,
        },
    );
    let id = world.id(ada);
    watch(&mut world, &[ada], id, STEP, 120);
    let at = position(&world, ada);
    assert_eq!(region_of(&world, ada).to_string(), "1,0");
    assert!((at.y - at.x / 10.0).abs() < 0.05, "{at:?}");
    run_until_in(&mut world, ada, Point::new(80.0, 5.0));
    assert_seamless(&world, ada);
    assert_eq!(world.regions().count(), 2, "there is none beyond the mesh");
}

#[test]
#[should_panic(expected = "a region of 100 is smaller than the view, which reaches 124")]
fn a_region_smaller_than_the_view_is_refused() {
    let widen = |mut settings: ResMut<evershard::ReplicationSettings>| settings.view_radius = 120.0;
    bordered(world_with(move |app| _ = app.add_systems(Startup, widen)));
}
