use evershard::{PathError, WalkPath, prelude::*};

use crate::setup::*;

const ROOMS: &str = "\
#########
#...#...#
#...#...#
#...#...#
#.......#
#########";

fn waypoints(points: &[(f32, f32)]) -> WalkPath {
    WalkPath {
        waypoints: points.iter().map(|&(x, z)| MoveTo { x, z }).collect(),
    }
}

#[test]
fn a_character_walks_at_the_servers_speed_and_its_path_goes_on_arrival() {
    let (mut world, ada, bob) = TestWorld::new().with_ada_and_bob();
    world.call(ada, MoveTo { x: 12.0, z: 0.0 });
    world.run_for(SECOND);
    assert!(position(&world, ada).distance(Point::new(6.0, 0.0)) < 1e-3);
    let seen = seen_at(&world, bob, world.id(ada)).unwrap();
    assert!(seen.distance(Point::new(6.0, 0.0)) < 0.05);
    world.run_for(SECOND * 2);
    assert_eq!(
        seen_at(&world, bob, world.id(ada)),
        Some(Point::new(12.0, 0.0))
    );
    assert!(world.get::<Path>(ada).is_none());
}

#[test]
fn a_route_goes_round_a_wall() {
    let (mut world, ada) = TestWorld::new().on_drawing(ROOMS).with_ada();
    world.insert(ada, Position::new(1.5, 1.5));
    world.call(ada, MoveTo { x: 7.5, z: 1.5 });
    let grid = world.resource::<WorldInfo>().map().grid.clone();
    world.run_until(|world| {
        assert!(grid.is_free(position(world, ada)));
        position(world, ada) == Point::new(7.5, 1.5)
    });
}

#[test]
fn bad_moves_leave_the_character_standing_and_say_why() {
    #[track_caller]
    fn refused(call: impl prost::Name, error: PathError) {
        let (mut world, ada) = TestWorld::new().on_drawing(ROOMS).with_ada();
        world.insert(ada, Position::new(1.5, 1.5));
        world.call(ada, call);
        world.run_ticks(3);
        assert_eq!(problems(&world, ada), [error.to_string()]);
        assert_eq!(position(&world, ada), Point::new(1.5, 1.5));
    }
    let (x, dx) = (f32::NAN, f32::INFINITY);
    refused(MoveTo { x, z: 1.0 }, PathError::NotFinite);
    refused(Steer { dx, dz: 0.0 }, PathError::NotFinite);
    refused(MoveTo { x: -3.0, z: 1.0 }, PathError::OutOfMap);
    refused(MoveTo { x: 4.5, z: 1.5 }, PathError::Blocked);
    refused(waypoints(&[(7.5, 1.5)]), PathError::CrossesWall);
    refused(waypoints(&[(2.5, 1.5); 3000]), PathError::TooManyWaypoints);
}

#[test]
fn a_path_of_no_length_is_an_arrival() {
    let mut world = TestWorld::new().with_spec(listening_for::<WalkEnded>("ends"));
    let ada = world.join("ada");
    world.call(ada, waypoints(&[]));
    world.run_ticks(1);
    world.call(ada, MoveTo { x: 0.0, z: 0.0 });
    world.run_ticks(1);
    let ends = heard::<WalkEnded>(&world).iter().map(|end| end.result);
    assert_eq!(Vec::from_iter(ends), [Ok(()), Ok(())]);
}

#[test]
fn nothing_squeezes_between_two_diagonal_walls() {
    let (mut world, ada) = TestWorld::new().on_drawing(".#\n#.").with_ada();
    world.insert(ada, Position::new(0.5, 0.5));
    world.call(ada, waypoints(&[(1.5, 1.5)]));
    world.run_ticks(2);
    world.call(ada, MoveTo { x: 1.5, z: 1.5 });
    world.run_ticks(2);
    world.call(ada, Steer { dx: 1.0, dz: 1.0 });
    world.run_for(SECOND);
    assert_eq!(position(&world, ada).tile(), (0, 0));
    let errors = [PathError::CrossesWall, PathError::Unreachable];
    assert_eq!(problems(&world, ada), errors.map(|it| it.to_string()));
}

#[test]
fn the_last_move_of_a_tick_wins_and_steering_ends_with_the_connection() {
    let (mut world, ada) = TestWorld::new().with_ada();
    world.call(ada, Stop {});
    world.call(ada, MoveTo { x: 50.0, z: 0.0 });
    world.call(ada, Steer { dx: 0.0, dz: 1e30 });
    world.run_for(SECOND);
    world.disconnect(ada);
    world.run_for(SECOND);
    let end = position(&world, ada);
    assert!(end.distance(Point::new(0.0, 6.0)) < 1e-3, "{end:?}");
}

#[test]
fn a_crowds_searches_are_spread_over_ticks_and_all_end() {
    let mut world = serpentine(100, 61);
    for _ in 0..40 {
        world.spawn((Position::new(0.5, 0.5), Goal(Point::new(50.5, 60.5))));
    }
    world.run_ticks(1);
    let found = world.all::<Path>().len();
    assert!((1..20).contains(&found), "{found}");
    world.run_until(|world| world.all::<Goal>().is_empty());
    assert_eq!(world.all::<Path>().len(), 40);
}

#[test]
fn a_server_side_path_is_checked_too_and_again_if_its_walker_is_moved() {
    let mut world = TestWorld::new()
        .on_drawing(ROOMS)
        .with_spec(listening_for::<WalkEnded>("ends"));
    let path = Path::new([Point::new(7.5, 4.5)]);
    let drone = world.spawn((Position::new(1.5, 4.5), path, Speed(1.0)));
    world.run_for(SECOND);
    assert!((world.world().get::<Position>(drone).unwrap().x - 2.5).abs() < 1e-3);
    world.entity_mut(drone).insert(Position::new(1.5, 1.5));
    world.run_ticks(1);
    assert_eq!(
        heard::<WalkEnded>(&world)[0].result,
        Err(PathError::CrossesWall)
    );
}

#[test]
fn a_walk_goes_on_after_a_reload_but_not_after_a_login() {
    let (mut world, ada) = TestWorld::new().with_ada();
    world.call(ada, MoveTo { x: 12.0, z: 0.0 });
    world.save();
    world.crash();
    world.run_until(|world| position(world, ada) == Point::new(12.0, 0.0));

    world.call(ada, MoveTo { x: 99.0, z: 0.0 });
    world.run_ticks(2);
    world.log_out(ada);
    let ada = world.join("ada");
    let entered = position(&world, ada);
    world.run_for(SECOND);
    assert!(entered.x > 12.0 && position(&world, ada) == entered);
}
