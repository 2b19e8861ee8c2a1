use evershard::{PathError, WalkPath, prelude::*};

use crate::scene::*;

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
    let mut world = TestWorld::new();
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    world.call(ada, MoveTo { x: 12.0, z: 0.0 });
    world.run_for(SECOND);
    assert!(position(&world, ada).distance(Point::new(6.0, 0.0)) < 1e-3);
    assert!(
        seen_at(&world, bob, world.id(ada))
            .unwrap()
            .distance(Point::new(6.0, 0.0))
            < 0.05
    );
    world.run_for(SECOND * 2);
    assert_eq!(
        seen_at(&world, bob, world.id(ada)),
        Some(Point::new(12.0, 0.0))
    );
    assert!(world.get::<Path>(ada).is_none());
}

#[test]
fn a_route_goes_round_a_wall() {
    let mut world = TestWorld::new().on_drawing(ROOMS);
    let ada = world.join("ada");
    world.insert(ada, Position::new(1.5, 1.5));
    world.call(ada, MoveTo { x: 7.5, z: 1.5 });
    let grid = world.world().resource::<WorldInfo>().map().grid.clone();
    world.run_until(|world| {
        assert!(grid.is_free(position(world, ada)));
        position(world, ada) == Point::new(7.5, 1.5)
    });
}

#[test]
fn bad_orders_leave_the_character_standing_and_say_why() {
    let mut world = TestWorld::new().on_drawing(ROOMS);
    let ada = world.join("ada");
    world.insert(ada, Position::new(1.5, 1.5));
    let mut expect = |error: PathError, order: &dyn Fn(&mut TestWorld)| {
        world.clear_history();
        order(&mut world);
        world.run_ticks(3);
        assert_eq!(problems(&world, ada), [error.to_string()]);
        assert_eq!(position(&world, ada), Point::new(1.5, 1.5));
    };
    expect(PathError::NotFinite, &|world| {
        _ = world.call(
            ada,
            MoveTo {
                x: f32::NAN,
                z: 1.0,
            },
        )
    });
    expect(PathError::NotFinite, &|world| {
        _ = world.call(
            ada,
            Steer {
                dx: f32::INFINITY,
                dz: 0.0,
            },
        )
    });
    expect(PathError::OutOfMap, &|world| {
        _ = world.call(ada, MoveTo { x: -3.0, z: 1.0 })
    });
    expect(PathError::Blocked, &|world| {
        _ = world.call(ada, MoveTo { x: 4.5, z: 1.5 })
    });
    expect(PathError::CrossesWall, &|world| {
        _ = world.call(ada, waypoints(&[(7.5, 1.5)]))
    });
    expect(PathError::TooManyWaypoints, &|world| {
        _ = world.call(ada, waypoints(&[(2.5, 1.5); 3000]))
    });
}

#[test]
fn a_path_of_no_length_is_an_arrival() {
    let mut world = TestWorld::new().with_spec(listening_for::<WalkEnded>("ends"));
    let ada = world.join("ada");
    world.call(ada, waypoints(&[]));
    world.run_ticks(1);
    world.call(ada, MoveTo { x: 0.0, z: 0.0 });
    world.run_ticks(1);
    assert_eq!(
        heard::<WalkEnded>(&world)
            .iter()
            .map(|end| end.result)
            .collect::<Vec<_>>(),
        [Ok(()), Ok(())]
    );
}

#[test]
fn nothing_squeezes_between_two_diagonal_walls() {
    let mut world = TestWorld::new().on_drawing(".#\n#.");
    let ada = world.join("ada");
    world.insert(ada, Position::new(0.5, 0.5));
    world.call(ada, waypoints(&[(1.5, 1.5)]));
    world.run_ticks(2);
    world.call(ada, MoveTo { x: 1.5, z: 1.5 });
    world.run_ticks(2);
    world.call(ada, Steer { dx: 1.0, dz: 1.0 });
    world.run_for(SECOND);
    assert_eq!(position(&world, ada).tile(), (0, 0));
    assert_eq!(
        problems(&world, ada),
        [
            PathError::CrossesWall.to_string(),
            PathError::Unreachable.to_string()
        ]
    );
}

#[test]
fn the_last_order_of_a_tick_wins_and_steering_ends_with_the_connection() {
    let mut world = TestWorld::new();
    let ada = world.join("ada");
    world.call(ada, Stop {});
    world.call(ada, MoveTo { x: 50.0, z: 0.0 });
    world.call(ada, Steer { dx: 0.0, dz: 1e30 });
    world.run_for(SECOND);
    world.disconnect(ada);
    world.run_for(SECOND);
    assert!(
        position(&world, ada).distance(Point::new(0.0, 6.0)) < 1e-3,
        "{:?}",
        position(&world, ada)
    );
}

#[test]
fn a_crowds_searches_are_spread_over_ticks_and_all_end() {
    // A serpentine, so that every search has to look at most of the map.
    let row = |j: usize| match j % 4 {
        1 => format!("{}.", "#".repeat(99)),
        3 => format!(".{}", "#".repeat(99)),
        _ => ".".repeat(100),
    };
    let mut world = TestWorld::new().on_drawing(&(0..61).map(row).collect::<Vec<_>>().join("\n"));
    for _ in 0..40 {
        world.spawn((Position::new(0.5, 0.5), Goal(Point::new(50.5, 60.5))));
    }
    world.run_ticks(1);
    assert!(
        (1..20).contains(&world.all::<Path>().len()),
        "{}",
        world.all::<Path>().len()
    );
    world.run_until(|world| world.all::<Goal>().is_empty());
    assert_eq!(world.all::<Path>().len(), 40);
}

#[test]
fn a_server_side_path_is_checked_too_and_again_if_its_walker_is_moved() {
    let mut world = TestWorld::new()
        .on_drawing(ROOMS)
        .with_spec(listening_for::<WalkEnded>("ends"));
    let drone = world.spawn((
        Position::new(1.5, 4.5),
        Path::new([Point::new(7.5, 4.5)]),
        Speed(1.0),
    ));
    world.run_for(SECOND);
    assert!((world.world().get::<Position>(drone).unwrap().x - 2.5).abs() < 1e-3);
    world
        .world_mut()
        .entity_mut(drone)
        .insert(Position::new(1.5, 1.5));
    world.run_ticks(1);
    assert_eq!(
        heard::<WalkEnded>(&world)[0].result,
        Err(PathError::CrossesWall)
    );
}

#[test]
fn a_walk_goes_on_after_a_reload_but_not_after_a_login() {
    let mut world = TestWorld::new();
    let ada = world.join("ada");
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
