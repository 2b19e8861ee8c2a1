//! `Blocks`: routes, those who stand in the way, and what clients make of it.

use evershard::{PathError, prelude::*, testing::Player};

use crate::{protos::*, setup::*};

/// Two rooms, with a doorway at the top and one at the bottom.
const ROOMS: &str = "\
#########
#.......#
#...#...#
#...#...#
#.......#
#########";
const TOP: Blocks = Blocks::rect(Point::new(4.5, 1.5), Point::new(1.0, 1.0));
const BOTTOM: Blocks = Blocks::rect(Point::new(4.5, 4.5), Point::new(1.0, 1.0));
const EAST: MoveTo = MoveTo { x: 7.5, z: 1.5 };

fn rooms() -> (TestWorld, Player) {
    let world = world_with(|app| _ = app.persist::<Crate>("crate"));
    let (mut world, ada) = world.on_drawing(ROOMS).with_ada();
    world.insert(ada, (Position::new(1.5, 1.5), Speed(3.0)));
    (world, ada)
}

fn terrain(world: &TestWorld) -> &evershard::Grid {
    world.resource::<WorldInfo>().terrain().grid().unwrap()
}

/// Returns how far down the map the walk led.
#[track_caller]
fn arrive(world: &mut TestWorld, player: Player, goal: MoveTo) -> f32 {
    let mut lowest = f32::MIN;
    world.run_until(|world| {
        let at = position(world, player);
        assert!(terrain(world).is_free(at), "{at:?}");
        lowest = lowest.max(at.z);
        at == Point::new(goal.x, goal.z)
    });
    lowest
}

#[test]
fn a_route_goes_round_a_door_until_it_opens() {
    let (mut world, ada) = rooms();
    let door = world.spawn(TOP);
    world.call(ada, EAST);
    assert!(arrive(&mut world, ada, EAST) > 4.0);
    assert!(
        world.view(ada).terrain().grid().unwrap().is_blocked(4, 1)
            && !world.view(ada).grid().is_blocked(4, 1)
    );
    assert!(!world.resource::<WorldInfo>().map().grid.is_blocked(4, 1));

    world.entity_mut(door).remove::<Blocks>();
    let west = MoveTo { x: 1.5, z: 1.5 };
    world.call(ada, west);
    assert_eq!(arrive(&mut world, ada, west), 1.5);
    assert!(!world.view(ada).terrain().grid().unwrap().is_blocked(4, 1));
}

#[test]
fn a_route_in_progress_is_planned_again_and_ends_once_there_is_none() {
    let (mut world, ada) = rooms();
    world.call(ada, EAST);
    world.run_ticks(5);
    world.spawn(TOP);
    assert!(arrive(&mut world, ada, EAST) > 4.0);

    world.call(ada, MoveTo { x: 1.5, z: 1.5 });
    world.run_ticks(5);
    world.spawn(BOTTOM);
    world.run_for(SECOND);
    assert_eq!(problems(&world, ada), [PathError::Unreachable.to_string()]);
    assert!(position(&world, ada).x > 5.0);
}

#[test]
fn a_path_of_given_waypoints_ends_and_one_elsewhere_is_left_alone() {
    let (mut world, ada) = rooms();
    world.insert(ada, Path::new([Point::new(7.5, 1.5)]));
    let other = world.spawn((Position::new(1.5, 4.5), Goal(Point::new(7.5, 4.5))));
    world.run_ticks(2);
    let planned = |world: &TestWorld| {
        world
            .world()
            .entity(other)
            .get_change_ticks::<Path>()
            .unwrap()
            .changed
    };
    let before = planned(&world);
    world.spawn(TOP);
    world.run_ticks(2);
    assert_eq!(problems(&world, ada), [PathError::CrossesWall.to_string()]);
    assert_eq!(planned(&world), before);
}

#[test]
fn a_search_that_a_door_overtakes_does_not_lead_through_it() {
    let mut world = serpentine(300, 401).with_spec(listening_for::<WalkEnded>("ends"));
    world.spawn((Position::new(0.5, 0.5), Goal(Point::new(5.5, 400.5))));
    world.run_ticks(1);
    assert!(world.all::<Path>().is_empty());
    world.spawn(Blocks::rect(Point::new(9.5, 0.5), Point::default()));
    world.run_until(|world| world.all::<Goal>().is_empty());
    assert_eq!(
        heard::<WalkEnded>(&world)[0].result,
        Err(PathError::Unreachable)
    );
}

#[test]
fn nobody_is_left_inside_and_what_cannot_walk_stays() {
    let (mut world, ada) = rooms();
    world.insert(ada, Position::new(4.7, 1.5));
    let chest = world.spawn(Position::new(4.5, 1.5));
    world.spawn(TOP);
    world.run_ticks(1);
    assert_eq!(position(&world, ada), Point::new(5.5, 1.5));
    assert_eq!(world.world().get(chest), Some(&Position::new(4.5, 1.5)));

    world.log_out(ada);
    world.spawn(Blocks::rect(Point::new(6.0, 2.0), Point::new(2.0, 2.0)));
    world.run_ticks(2);
    let ada = world.join("ada");
    assert_eq!(position(&world, ada), Point::new(3.5, 1.5));

    let (entity, inside) = (world.entity(ada), Point::new(6.9, 1.5));
    (world.resource_mut::<WorldControl>()).teleport(entity, Destination::map("test").at(inside));
    world.run_ticks(1);
    assert_eq!(position(&world, ada), Point::new(7.5, 1.5));
}

#[test]
fn a_saved_door_still_blocks_after_a_reload_and_a_saved_route_goes_round_it() {
    let (mut world, ada) = rooms();
    let door = world.spawn((Crate::default(), TOP));
    world.call(ada, EAST);
    world.save();
    world.entity_mut(door).despawn();
    world.crash();
    assert!(
        terrain(&world).is_blocked(4, 1)
            && world.view(ada).terrain().grid().unwrap().is_blocked(4, 1)
    );
    world.spawn(Blocks::rect(Point::new(6.5, 3.0), Point::new(1.0, 2.0)));
    arrive(&mut world, ada, EAST);

    let (door, _) = world.all::<Crate>()[0];
    world.entity_mut(door).despawn();
    world.run_ticks(1);
    assert!(
        !terrain(&world).is_blocked(4, 1)
            && !world.view(ada).terrain().grid().unwrap().is_blocked(4, 1)
    );
}

#[test]
fn clients_have_walkers_in_the_right_place_while_doors_close_and_open() {
    let (mut world, ada, bob) = TestWorld::new().with_ada_and_bob();
    let (mut random, door) = (fastrand::Rng::with_seed(3), world.spawn(()));
    let (walker, mut shut) = (world.entity(ada), 0);
    for tick in 0..600 {
        let Point { x, z, .. } = position(&world, ada);
        let mut near = |centre: f32| centre + random.f32() * 8.0 - 4.0;
        if tick % 7 == 0 {
            let at = Point::new(near(x), near(z));
            world
                .entity_mut(door)
                .insert(Blocks::rect(at, Point::new(2.0, 4.0)));
        }
        match tick % 40 {
            0 => {
                _ = world.call(
                    ada,
                    MoveTo {
                        x: near(0.0) * 3.0,
                        z: near(0.0) * 3.0,
                    },
                )
            }
            20 => {
                _ = world.call(
                    ada,
                    Steer {
                        dx: near(0.0),
                        dz: near(0.0),
                    },
                )
            }
            _ => {}
        }
        world.run_ticks(1);
        assert!(terrain(&world).is_free(position(&world, ada)));
        assert!(position_error(&world, bob, walker) < 0.05, "at tick {tick}");
        // As its own client predicts it: from the start of its course, with today's obstacles.
        let view = world.view(ada);
        let motion = view.me().unwrap().motion().unwrap();
        let own = motion.pose_after((view.tick() - motion.tick) as f32, view.terrain());
        assert!(
            own.point().distance(position(&world, ada)) < 0.1,
            "at tick {tick}"
        );
        shut += usize::from(
            world.get::<Steering>(ada).is_some()
                && position(&world, ada).distance(Point::new(x, z)) < 0.29,
        );
    }
    assert!(shut > 10, "a door was in the way for only {shut} ticks");
}

#[test]
fn the_samples_door_opens_for_a_drone_and_from_inside() {
    use crate::game::protos::{CallDrone, Hull, ParkDrone};

    let (mut world, ada) = crate::game::ships().test_world().with_ada();
    let (outside, inside) = (MoveTo { x: 31.5, z: 7.5 }, MoveTo { x: 31.5, z: 2.5 });
    world.insert(ada, (Position::new(outside.x, outside.z), Hull { hp: 10 }));
    world.call(ada, inside);
    world.run_ticks(3);
    assert_eq!(problems(&world, ada), [PathError::Unreachable.to_string()]);

    world.call(ada, CallDrone {});
    world.run_ticks(3);
    world.call(ada, inside);
    arrive(&mut world, ada, inside);
    world.call(ada, ParkDrone {});
    world.run_ticks(3);
    assert!(world.get::<Hull>(ada).unwrap().hp > 10);
    world.call(ada, outside);
    world.run_for(SECOND * 2);
    assert_eq!(position(&world, ada), Point::new(outside.x, outside.z));
    assert!(world.view(ada).terrain().grid().unwrap().is_blocked(31, 5));
}
