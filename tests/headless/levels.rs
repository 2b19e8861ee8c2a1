//! The sample's station: rays, shots, flying, orientation, and interest by height.
//!
//! Its lower deck is at 0. The bridge, at 4, spans x from -2 to 2 and z from -5 to 5. A bulkhead at
//! x = 0 runs from z = -11 to -7 on the lower deck.

use bevy_ecs::system::RunSystemOnce;
use evershard::{
    Flying, Hit, Hitbox, Hitscan, Orientation, PathError, ReplicationSettings, Sight, client::Pose,
    prelude::*, testing::Player,
};

use crate::{game, setup::*};

pub fn station() -> TestWorld {
    TestWorld::new().on_assets(concat!(env!("CARGO_MANIFEST_DIR"), "/assets"), "station")
}

pub const fn at(x: f32, y: f32, z: f32) -> Position {
    Position { x, y, z }
}

fn ray(world: &mut TestWorld, from: Position, to: Position) -> Option<Hit> {
    let cast = move |sight: Sight| sight.ray(from.point(), to.point());
    world.world_mut().run_system_once(cast).unwrap()
}

fn seen(world: &TestWorld, viewer: Player, entity: Entity) -> Option<Pose> {
    world
        .view(viewer)
        .entity(world.id_of(entity)?.into())?
        .pose()
}

#[track_caller]
fn assert_near(one: Point, other: Point) {
    assert!(one.distance_3d(other) < 0.02, "{one:?} is not at {other:?}");
}

#[test]
fn a_ray_stops_at_a_deck_a_wall_or_a_door() {
    let mut world = station();
    world.run_ticks(1);
    let ceiling = ray(&mut world, at(0.0, 1.0, 0.0), at(0.0, 9.0, 0.0)).unwrap();
    assert_near(ceiling.point, Point::xyz(0.0, 3.75, 0.0));
    assert_near(ceiling.normal, Point::xyz(0.0, -1.0, 0.0));
    let bulkhead = ray(&mut world, at(-4.0, 1.0, -9.0), at(4.0, 1.0, -9.0)).unwrap();
    assert_near(bulkhead.point, Point::xyz(-0.25, 1.0, -9.0));
    assert_eq!(
        ray(&mut world, at(-4.0, 5.0, -9.0), at(4.0, 5.0, -9.0)),
        None
    );
    assert!(ray(&mut world, at(0.0, 1.0, 0.0), at(f32::NAN, 1.0, 0.0)).is_some());

    let door = world.spawn(Blocks::rect(
        Point::xyz(1.0, 1.0, 2.0),
        Point::xyz(1.0, 2.0, 2.0),
    ));
    let hit = ray(&mut world, at(4.0, 1.0, 2.0), at(-4.0, 1.0, 2.0)).unwrap();
    assert_eq!(
        (hit.entity, hit.distance, hit.normal),
        (Some(door), 2.5, Point::new(1.0, 0.0))
    );
    assert_eq!(ray(&mut world, at(4.0, 2.5, 2.0), at(-4.0, 2.5, 2.0)), None);
}

#[test]
fn on_a_grid_a_ray_stops_at_a_wall_of_any_height() {
    let mut world = TestWorld::new().on_drawing("......\n....#.\n......");
    world.run_ticks(1);
    let hit = ray(&mut world, at(0.5, 9.0, 1.5), at(5.5, 9.0, 1.5)).unwrap();
    assert_near(hit.point, Point::xyz(4.0, 9.0, 1.5));
    assert_near(hit.normal, Point::new(-1.0, 0.0));
    assert_eq!(ray(&mut world, at(0.5, 0.0, 0.5), at(5.5, 0.0, 0.5)), None);
}

#[test]
fn a_shot_hits_a_body_where_the_shooter_saw_it_and_not_through_a_deck() {
    let mut world = station();
    let body = Hitbox {
        radius: 0.5,
        height: 2.0,
    };
    let target = world.spawn((at(0.0, 0.0, 2.0), body, Rewind::default()));
    world.run_ticks(3);
    let then = world.world().resource::<WorldInfo>().tick() - 1;
    world.entity_mut(target).insert(at(0.0, 0.0, -2.0));
    world.run_ticks(4);
    let mut shoot = |from: Position, to: Position, tick: u64| {
        let shot = move |scan: Hitscan| scan.shot(from.point(), to.point(), tick, |_| true);
        let hit = world.world_mut().run_system_once(shot).unwrap();
        hit.map(|it| (it.entity, it.distance))
    };

    assert_eq!(
        shoot(at(-4.0, 1.0, 2.0), at(4.0, 1.0, 2.0), then),
        Some((Some(target), 3.5))
    );
    assert_eq!(shoot(at(-4.0, 1.0, 2.0), at(4.0, 1.0, 2.0), u64::MAX), None);
    assert_eq!(shoot(at(-4.0, 2.1, 2.0), at(4.0, 2.1, 2.0), then), None);
    assert_eq!(
        shoot(at(0.0, 3.0, 2.0), at(0.0, -1.0, 2.0), then),
        Some((Some(target), 1.0))
    );
    assert_eq!(
        shoot(at(0.0, 5.0, 2.0), at(0.0, -1.0, 2.0), then),
        Some((None, 1.0))
    );
}

#[test]
fn a_flyer_goes_straight_stops_at_a_deck_slides_under_it_and_comes_down() {
    let mut world = station().with_spec(listening_for::<WalkEnded>("ends"));
    let ada = world.join("ada");
    let (flyer, aloft) = (world.entity(ada), Point::xyz(-8.0, 6.0, 0.0));
    let place = |world: &TestWorld| world.get::<Position>(ada).unwrap().point();
    world.insert(ada, (Flying, Goal(aloft)));
    world.run_ticks(10);
    let pose = seen(&world, ada, flyer).unwrap();
    assert!(
        pose.flying && pose.y > 1.0 && (pose.y + pose.z - 6.0).abs() < 0.05,
        "{pose:?}"
    );
    world.run_ticks(25);
    assert_eq!(place(&world), aloft);

    world.save();
    world.crash();
    world.run_until(|world| world.get::<Flying>(ada).is_some());
    assert_eq!(place(&world), aloft);

    world.insert(ada, (at(0.0, 0.0, 0.0), Goal(Point::xyz(0.0, 9.0, 0.0))));
    world.run_ticks(20);
    assert_near(place(&world), Point::xyz(0.0, 3.2, 0.0));
    assert_eq!(
        heard::<WalkEnded>(&world).last().unwrap().result,
        Err(PathError::Blocked)
    );
    world.insert(ada, Steering(Point::xyz(0.0, 1.0, 1.0)));
    world.run_ticks(10);
    let under = place(&world);
    assert!(under.y < 3.45 && under.z > 2.0, "{under:?}");

    let flyer = world.entity(ada);
    world.entity_mut(flyer).remove::<(Flying, Steering)>();
    world.run_ticks(3);
    assert_near(place(&world), under.with_height(0.0));
    assert!(!seen(&world, ada, flyer).unwrap().flying);
}

#[test]
fn an_orientation_is_sent_while_walking_saved_and_withdrawn() {
    let mut world = station();
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    let nose = |world: &TestWorld| {
        let sent = seen(world, bob, world.entity(ada)).unwrap().orientation?;
        Some(Orientation::from(sent.to_array()).rotate(Point::new(1.0, 0.0)))
    };
    world.insert(ada, Goal(Point::new(8.0, 3.0)));
    world.run_ticks(5);
    assert_eq!(nose(&world), None);

    let climbing = Orientation::from_angles(90_f32.to_radians(), 30_f32.to_radians(), 1.0);
    world.insert(ada, climbing);
    world.run_ticks(2);
    assert_near(nose(&world).unwrap(), Point::xyz(0.0, 0.5, 0.866));

    world.run_ticks(80);
    world.save();
    world.crash();
    world.run_ticks(5);
    assert_eq!(world.get::<Orientation>(ada), Some(&climbing));
    let character = world.entity(ada);
    world.entity_mut(character).remove::<Orientation>();
    world.run_ticks(2);
    assert_eq!(nose(&world), None);
}

#[test]
fn a_view_height_hides_another_deck_with_a_margin() {
    let mut world = station();
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    let mut sees_at = |view_height: f32, y: f32| {
        let mut settings = world.world_mut().resource_mut::<ReplicationSettings>();
        if settings.view_height != view_height {
            settings.view_height = view_height;
        }
        world.insert(bob, at(0.0, y, 0.0));
        world.run_ticks(6);
        seen(&world, ada, world.entity(bob)).is_some()
    };
    assert!(sees_at(f32::INFINITY, 400.0));
    let climb = [4.0, 3.5, 2.9, 3.5, 4.0].map(|y| sees_at(3.0, y));
    assert_eq!(climb, [false, false, true, true, false]);
}

#[test]
fn in_the_sample_a_shot_passes_under_a_ship_on_the_bridge() {
    let hull_after = |y: f32| {
        let mut world = game::ships().test_world().on_map("station");
        let (ada, bob) = (world.join("ada"), world.join("bob"));
        world.insert(ada, at(-4.0, 0.0, 2.0));
        world.insert(bob, at(0.0, y, 2.0));
        world.run_ticks(15);
        world.call(ada, game::protos::SetFiring { firing: true });
        world.run_ticks(10);
        world.get::<game::protos::Hull>(bob).unwrap().hp
    };
    assert_eq!([0.0, 4.0].map(hull_after), [90, 100]);
}
