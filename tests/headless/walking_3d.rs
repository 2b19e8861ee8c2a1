//! Walking on a navigation mesh: storeys, links, obstacles, portals, and what clients make of them.

use evershard::{
    Area, Map, MapKind, MapRow, MeshData, MoveTo3d, NavMesh, OffMeshLink, PathError, Portal,
    prelude::*,
    testing::{Player, PlayerStatus},
};

use evershard_assets::maps::Maps;

use crate::{protos::*, setup::*};

const UNDER: Point = Point::xyz(9.0, 0.0, 7.0);
const OVER: Point = Point::xyz(9.0, 3.0, 7.0);
const ISLAND: Point = Point::xyz(27.0, 0.0, 1.0);
const JUMP: OffMeshLink = OffMeshLink {
    from: Point::xyz(19.0, 0.0, 1.0),
    to: Point::xyz(25.0, 0.0, 1.0),
    both_ways: false,
};

/// A floor of 20 m by 12. A ramp along its top edge climbs 3 m to a bridge that crosses it at
/// `8 < x < 10`. A jump leads to an island.
fn mesh() -> NavMesh {
    let square = |(i, j): (i32, i32), y: fn(i32) -> i32| {
        let corners = [(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1)];
        corners.map(|(i, j)| Point::xyz(2.0 * i as f32, y(i) as f32, 2.0 * j as f32))
    };
    let floor = (0..10).flat_map(|i| (0..6).map(move |j| (i, j)));
    let floor = floor.filter(|&(i, j)| j > 0 || !(1..4).contains(&i));
    let quads = (floor.chain([(12, 0), (13, 0)]).map(|it| square(it, |_| 0)))
        .chain((1..4).map(|i| square((i, 0), |i| i - 1)))
        .chain((0..6).map(|j| square((4, j), |_| 3)));
    let links = vec![JUMP];
    NavMesh::new(MeshData {
        links,
        ..MeshData::from_quads(quads)
    })
    .unwrap()
}

/// The bridge's far end has a portal to the map `yard`, whose own leads back onto the bridge.
fn maps() -> Maps {
    let mut row = MapRow::new("station", MapKind::Public);
    row.spawn = Some(UNDER.with_height(0.8));
    let mut station = Map::with_mesh(row, mesh());
    let gate = Area::around(Point::xyz(9.0, 4.0, 11.5), Point::xyz(2.0, 2.0, 0.0));
    station.portals = vec![Portal::new("", gate, "yard", None)];
    let mut yard = Map::from_ascii(MapRow::new("yard", MapKind::Public), "....");
    yard.portals = vec![Portal::new(
        "",
        Area::new(0.0, 0.0, 1.0, 1.0),
        "station",
        Some(OVER),
    )];
    Maps::new(vec![station, yard]).unwrap()
}

fn station() -> TestWorld {
    let world = world_with(|app| _ = app.persist::<Crate>("crate"));
    let world = world.with_spec(listening_for::<WalkEnded>("walks"));
    world.on_maps(maps(), "station").follow_teleports()
}

#[track_caller]
fn go(world: &mut TestWorld, player: Player, to: Point) {
    world.call(player, MoveTo3d::from(to));
    world.run_until(|world| position(world, player) == to);
}

#[test]
fn a_character_walks_from_under_a_bridge_onto_it_and_without_a_height_stays_there() {
    let (mut world, ada, bob) = station().with_ada_and_bob();
    assert_eq!(position(&world, ada), UNDER);
    go(&mut world, ada, OVER);
    world.call(ada, MoveTo { x: 9.0, z: 3.0 });
    world.run_for(SECOND);
    assert_eq!(
        seen_at(&world, bob, world.id(ada)),
        Some(Point::xyz(9.0, 3.0, 3.0))
    );
    world.call(ada, MoveTo { x: 23.0, z: 9.0 });
    world.run_ticks(3);
    assert_eq!(problems(&world, ada), [PathError::Blocked.to_string()]);
}

#[test]
fn a_flat_map_does_not_accept_a_move_with_a_height() {
    let (mut world, ada) = TestWorld::new().with_ada();
    assert!(
        world
            .refused(ada, MoveTo3d::from(OVER))
            .contains("MoveTo3d")
    );
}

#[test]
fn on_a_flat_map_a_walker_keeps_its_height_and_is_seen_at_it() {
    let (mut world, ada) = TestWorld::new().on_drawing(".#.\n...").with_ada();
    let bird = (Position::from(Point::xyz(0.5, 4.0, 0.5)), Audience::InRange);
    let bird = world.spawn((bird, Speed(1.0), Goal(Point::xyz(2.5, 9.0, 0.5))));
    world.run_for(SECOND);
    assert_eq!(
        seen_at(&world, ada, world.id_of(bird).unwrap()).unwrap().y,
        4.0
    );
    world.run_for(SECOND * 4);
    assert_eq!(
        world.world().get::<Position>(bird).unwrap().point(),
        Point::xyz(2.5, 4.0, 0.5)
    );
}

#[test]
fn a_walker_never_leaves_the_mesh_and_clients_foresee_where_it_is() {
    let (mut world, ada, bob) = station().with_ada_and_bob();
    let (door, mut random) = (world.spawn(()), fastrand::Rng::with_seed(3));
    let (mut heights, mut foreseen) = ([0; 2], 0);
    for tick in 0..1500 {
        let mut anywhere =
            || Point::xyz(random.f32() * 12.0, random.f32() * 4.0, random.f32() * 7.0);
        let (to, from) = (anywhere(), position(&world, ada));
        if tick % 130 == 5 {
            world
                .entity_mut(door)
                .insert(Blocks::rect(to, Point::new(1.0, 0.5)));
        }
        // As the client predicts it, from its own copy of the terrain.
        let route = world.view(ada).terrain().find_route(from, to).ok();
        let (dx, dz) = (to.x - 6.0, to.z - 6.0);
        match tick % 60 {
            0 => _ = world.call(ada, MoveTo3d::from(to)),
            50 => _ = world.call(ada, Steer { dx, dz }),
            _ => {}
        }
        world.run_ticks(1);
        let at = position(&world, ada);
        assert!(
            world.resource::<WorldInfo>().terrain().is_free(at),
            "{at:?} at tick {tick}"
        );
        if let (0, Some(route), Some(path)) = (tick % 60, route, world.get::<Path>(ada)) {
            assert!(route.points.ends_with(path.remaining()), "at tick {tick}");
            foreseen += 1;
        }
        let view = world.view(ada);
        let motion = view.me().unwrap().motion().unwrap();
        let own = motion.pose_after((view.tick() - motion.tick) as f32, view.terrain());
        for seen in [own.point(), seen_at(&world, bob, world.id(ada)).unwrap()] {
            assert!(
                seen.distance_3d(at) < 0.06,
                "{seen:?}, not {at:?}, at tick {tick}"
            );
        }
        heights[usize::from(at.y > 2.0)] += 1;
    }
    assert!(
        heights[0] > 100 && heights[1] > 100 && foreseen > 10,
        "{heights:?} {foreseen}"
    );
}

#[test]
fn a_jump_is_finished_whatever_interrupts_it() {
    let interruptions: [fn(&mut TestWorld, Player); 4] = [
        |world, ada| _ = world.call(ada, Stop {}),
        |world, ada| _ = world.call(ada, MoveTo3d::from(UNDER)),
        |world, ada| _ = world.call(ada, Steer { dx: -1.0, dz: 0.0 }),
        |world, _| {
            world.save();
            world.crash();
        },
    ];
    for interrupt in interruptions {
        let (mut world, ada) = station().with_ada();
        world.call(ada, MoveTo3d::from(ISLAND));
        world.run_until(|world| position(world, ada).x > 20.5);
        interrupt(&mut world, ada);
        world.run_for(SECOND * 2);
        let at = position(&world, ada);
        assert!(
            at.x >= 24.0 && world.view(ada).terrain().is_free(at),
            "{at:?}"
        );
    }
}

#[test]
fn a_door_on_the_bridge_cuts_the_route_over_it_and_not_the_one_beneath() {
    let (mut world, ada, bob) = station().with_ada_and_bob();
    go(&mut world, ada, OVER);
    world.call(ada, MoveTo { x: 9.0, z: 1.0 });
    world.call(bob, MoveTo { x: 9.0, z: 1.0 });
    world.run_ticks(1);
    let blocks = Blocks::rect(Point::xyz(9.0, 3.0, 4.0), Point::new(2.0, 0.2));
    let door = world.spawn(blocks);
    world.run_for(SECOND * 2);
    assert_eq!(problems(&world, ada), [PathError::Unreachable.to_string()]);
    assert_eq!(position(&world, bob), Point::xyz(9.0, 0.0, 1.0));
    assert!(!world.view(bob).terrain().is_free(Point::xyz(9.0, 3.0, 4.0)));
    world.entity_mut(door).despawn();
    go(&mut world, ada, Point::xyz(9.0, 3.0, 4.0));
    world.spawn(blocks);
    world.run_ticks(2);
    let at = position(&world, ada);
    assert!(
        at.y == 3.0 && ((at.z - 4.0).abs() - 0.35).abs() < 1e-4,
        "{at:?}"
    );
}

#[test]
fn a_portal_takes_only_its_own_storey_and_the_mesh_is_sent_once() {
    let (mut world, ada) = station().with_ada();
    let on_map = |world: &TestWorld, map| {
        *world.status(ada) == PlayerStatus::Connected && world.view(ada).map() == map
    };
    go(&mut world, ada, Point::xyz(9.0, 0.0, 11.5));
    world.run_ticks(5);
    assert!(on_map(&world, "station"));
    let follows = Follows(world.entity(ada));
    world.spawn((Crate { size: 1 }, Position::from(UNDER), follows));
    world.call(
        ada,
        MoveTo3d {
            x: 9.0,
            y: 3.0,
            z: 11.5,
        },
    );
    world.run_until(|world| on_map(world, "yard"));
    world.call(ada, MoveTo { x: 0.5, z: 0.5 });
    world.run_until(|world| on_map(world, "station"));
    world.run_ticks(2);
    assert_eq!(position(&world, ada), OVER);
    let pet = world.get::<Followers>(ada).unwrap()[0];
    assert_eq!(
        world.world_of(ada).get::<Position>(pet).unwrap().point(),
        OVER
    );

    let bytes = mesh().to_bytes();
    let sent = world.bytes_sent_to(ada).windows(bytes.len());
    assert_eq!(sent.filter(|it| **it == *bytes).count(), 1);
}

#[test]
fn a_place_and_a_walk_are_saved_with_their_storey() {
    let (mut world, ada) = station().with_ada();
    world.call(ada, MoveTo3d::from(OVER));
    world.run_until(|world| position(world, ada).y > 1.0);
    world.save();
    world.crash();
    world.run_until(|world| position(world, ada) == OVER);
    world.log_out(ada);
    let ada = world.join("ada");
    world.run_ticks(2);
    assert_eq!(position(&world, ada), OVER);
}

#[test]
fn an_entity_that_is_not_quite_on_the_floor_is_put_there_when_it_is_told_to_walk() {
    let (mut world, _) = station().with_ada();
    let start = Position::from(Point::xyz(10.2, 4.0, 3.0));
    let walkers = [
        world.spawn((start, Goal(OVER))),
        world.spawn((start, Path::new([Point::new(9.0, 7.0)]))),
    ];
    world.run_for(SECOND);
    for walker in walkers {
        assert_eq!(world.world().get::<Position>(walker).unwrap().point(), OVER);
    }
    assert!(
        heard::<WalkEnded>(&world)
            .iter()
            .all(|it| it.result.is_ok())
    );
}

#[test]
fn a_client_on_a_bad_link_gets_the_mesh_of_each_view_that_lacks_it() {
    let world = TestWorld::new().on_maps(maps(), "yard").follow_teleports();
    let (mut world, ada) = world.with_ada();
    world.set_link(ada, terrible(), terrible());
    world.call(ada, MoveTo { x: 0.5, z: 0.5 });
    world.run_until(|world| world.view(ada).terrain().mesh().is_some());
    world.run_until(|world| seen_at(world, ada, world.id(ada)) == Some(OVER));
}

#[test]
fn a_spawn_that_is_far_from_any_floor_is_refused() {
    let mut row = MapRow::new("station", MapKind::Public);
    row.spawn = Some(Point::xyz(24.0, 1.0, 9.0));
    let error = Maps::new(vec![Map::with_mesh(row, mesh())]).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("the nearest is at (20.00, 0.00, 9.00)"),
        "{error}"
    );
}
