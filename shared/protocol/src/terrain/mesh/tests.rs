use prost::Message;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{
    proto::world,
    terrain::{PathError::*, *},
};

fn p(x: f32, y: f32, z: f32) -> Point {
    Point::xyz(x, y, z)
}

fn square(i: i32, j: i32, corner: impl Fn(i32, i32) -> Point) -> [Point; 4] {
    [(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1)].map(|(i, j)| corner(i, j))
}

/// Uneven ground with holes, 16 m a side, and above it a second storey that a few ramps lead to.
pub fn hills(random: &mut ChaCha8Rng) -> NavMesh {
    let jitter = [[(); 9]; 9]
        .map(|row| row.map(|()| [(); 3].map(|()| random.random_range(-1..=1) as f32 * 0.3)));
    let corner = |i: i32, j: i32, y: f32| {
        let [dx, dy, dz] = jitter[i as usize][j as usize];
        p(2.0 * i as f32 + dx, y + dy, 2.0 * j as f32 + dz)
    };
    let mut quads = Vec::new();
    for (i, j) in (0..8).flat_map(|i| (0..8).map(move |j| (i, j))) {
        // The ramps are in column 3, and the upper storey begins at column 4.
        if i == 3 && j % 3 == 0 {
            quads.push(square(i, j, |i, j| corner(i, j, 3.0 * (i - 3) as f32)));
            continue;
        }
        for y in [0.0, 3.0] {
            if (y == 0.0 || i >= 4) && random.random_bool(0.85) {
                quads.push(square(i, j, |i, j| corner(i, j, y)));
            }
        }
    }
    NavMesh::new(MeshData::from_quads(quads)).unwrap()
}

/// A floor of 20 m by 12. A ramp along its top edge climbs 3 m to a bridge that crosses it at
/// `8 < x < 10`. There is an island at `24 < x < 28`.
pub fn bridge(links: &[OffMeshLink]) -> MeshData {
    let level = |y: f32| move |i: i32, j: i32| p(2.0 * i as f32, y, 2.0 * j as f32);
    let floor = (0..10).flat_map(|i| (0..6).map(move |j| (i, j)));
    let floor = floor.filter(|&(i, j)| !(j == 0 && (1..4).contains(&i)));
    let quads = (floor
        .chain([(12, 0), (13, 0)])
        .map(|(i, j)| square(i, j, level(0.0))))
    .chain((1..4).map(|i| square(i, 0, |i, j| level((i - 1) as f32)(i, j))))
    .chain((0..6).map(|j| square(4, j, level(3.0))));
    MeshData {
        links: links.to_vec(),
        ..MeshData::from_quads(quads)
    }
}

fn terrain(links: &[OffMeshLink]) -> Terrain {
    NavMesh::new(bridge(links)).unwrap().into()
}

pub const LADDER: OffMeshLink = OffMeshLink {
    from: Point::xyz(9.0, 0.0, 11.0),
    to: Point::xyz(9.0, 3.0, 11.0),
    both_ways: true,
};
pub const JUMP: OffMeshLink = OffMeshLink {
    from: Point::xyz(19.0, 0.0, 1.0),
    to: Point::xyz(25.0, 0.0, 1.0),
    both_ways: false,
};

#[track_caller]
fn route(terrain: &Terrain, from: Point, to: Point) -> Vec<Point> {
    terrain.find_route(from, to).unwrap().points
}

#[test]
fn a_route_climbs_the_ramp_to_the_storey_that_is_asked_for() {
    let (terrain, from) = (terrain(&[]), p(1.0, 0.0, 1.0));
    assert_eq!(
        route(&terrain, from, p(9.0, 2.6, 1.0)),
        [from, p(2.0, 0.0, 1.0), p(8.0, 3.0, 1.0), p(9.0, 3.0, 1.0)]
    );
    assert_eq!(
        route(&terrain, from, p(9.0, 0.4, 2.0)),
        [from, p(2.0, 0.0, 2.0), p(9.0, 0.0, 2.0)]
    );
    let (west, east) = (p(1.0, 0.0, 5.0), p(19.0, 0.0, 11.0));
    assert_eq!(route(&terrain, west, east), [west, east]);
    let (under, over) = (p(9.0, 0.0, 7.0), p(9.0, 3.0, 7.0));
    assert!(!terrain.is_clear(under, over) && terrain.is_reachable(under, over));
    assert_eq!(
        route(&terrain, under, over),
        [under, p(2.0, 0.0, 2.0), p(8.0, 3.0, 2.0), over]
    );
}

#[test]
fn a_destination_is_the_floor_beneath_it_or_the_nearest_within_reach() {
    let terrain = terrain(&[]);
    assert_eq!(terrain.snap(p(15.0, 80.0, 5.0)), Ok(p(15.0, 0.0, 5.0)));
    assert_eq!(terrain.snap(p(4.5, 2.25, 1.0)), Ok(p(4.5, 1.25, 1.0)));
    assert_eq!(terrain.snap(p(10.25, 3.0, 7.0)), Ok(p(10.0, 3.0, 7.0)));
    assert_eq!(terrain.snap(p(21.0, 0.0, 7.0)), Ok(p(20.0, 0.0, 7.0)));
    assert_eq!(terrain.snap(p(23.0, 0.0, 7.0)), Err(Blocked));
    assert_eq!(
        terrain.nearest_free(p(23.0, 0.0, 9.0)),
        Some(p(20.0, 0.0, 9.0))
    );
}

#[test]
fn steering_climbs_slides_and_keeps_to_its_storey() {
    let terrain = terrain(&[]);
    let steer = |from, x, z| (0..200).fold(from, |at, _| terrain.steer(at, Point::new(x, z), 0.3));
    for (from, x, z, end) in [
        (p(1.0, 0.0, 1.0), 1.0, 0.0, p(10.0, 3.0, 1.0)),
        (p(9.0, 3.0, 1.0), 1.0, 1.0, p(10.0, 3.0, 12.0)),
        (p(1.0, 0.0, 5.0), 1.0, 0.0, p(20.0, 0.0, 5.0)),
        // The ramp's side is a wall.
        (p(2.5, 0.0, 5.0), 0.0, -1.0, p(2.5, 0.0, 2.0)),
    ] {
        assert!(
            steer(from, x, z).distance_3d(end) < 0.002,
            "{:?}",
            steer(from, x, z)
        );
    }
    let on_ramp = p(4.0, 1.0, 1.0);
    assert!(
        (terrain
            .steer(on_ramp, Point::new(1.0, 0.0), 0.3)
            .distance_3d(on_ramp)
            - 0.3)
            .abs()
            < 1e-5
    );
}

#[test]
fn given_waypoints_follow_the_floor_whatever_their_heights() {
    let (terrain, under) = (terrain(&[]), p(9.0, 0.0, 5.0));
    assert_eq!(
        terrain.check_path(under, &[p(9.0, 3.0, 7.0)]),
        Ok(vec![p(9.0, 0.0, 7.0)])
    );
    assert_eq!(terrain.check_path(under, &[p(9.0, 3.0, 5.0)]), Ok(vec![]));
    assert_eq!(
        terrain.check_path(p(9.0, 3.0, 5.0), &[p(12.0, 0.0, 5.0)]),
        Err(CrossesWall)
    );
    assert_eq!(
        terrain.check_path(p(9.0, 1.5, 5.0), &[under]),
        Err(StartBlocked)
    );
}

#[test]
fn heights_come_from_a_polygons_own_triangles() {
    let corners = square(0, 0, |i, j| p(8.0 * i as f32, 0.0, 8.0 * j as f32));
    let mut data = MeshData::from_quads([corners]);
    let peak = p(4.0, 2.0, 4.0);
    data.polygons[0].surface =
        Vec::from_iter((0..4).map(|it| [corners[it], corners[(it + 1) % 4], peak]));
    let (west, east) = (p(0.0, 0.0, 4.0), p(8.0, 0.0, 4.0));
    assert_eq!(
        route(&NavMesh::new(data).unwrap().into(), west, east),
        [west, peak, east]
    );
}

#[test]
fn links_are_taken_in_their_direction_and_a_walker_on_one_gets_to_an_end() {
    let (mut linked, island) = (terrain(&[LADDER, JUMP]), p(27.0, 0.0, 1.0));
    let (under, over) = (p(9.0, 0.0, 7.0), p(9.0, 3.0, 7.0));
    assert_eq!(
        route(&linked, over, under),
        [over, LADDER.to, LADDER.from, under]
    );
    assert_eq!(terrain(&[]).find_route(under, island), Err(Unreachable));
    assert_eq!(linked.find_route(island, under), Err(Unreachable));
    let jumping = route(&linked, under, island);
    assert_eq!(jumping, [under, JUMP.from, JUMP.to, island]);
    assert_eq!(
        linked.check_path(under, &jumping[1..]).unwrap(),
        jumping[1..]
    );
    assert_eq!(linked.check_path(JUMP.to, &[JUMP.from]), Err(CrossesWall));

    let (in_air, on_ladder) = (p(21.0, 0.0, 1.0), p(9.0, 2.0, 11.0));
    assert_eq!(route(&linked, in_air, island), [in_air, JUMP.to, island]);
    assert_eq!(linked.check_path(in_air, &[JUMP.to]), Ok(vec![JUMP.to]));
    assert_eq!(
        linked.steer(in_air, Point::new(-1.0, 0.0), 0.5),
        p(21.5, 0.0, 1.0)
    );
    assert_eq!(linked.nearest_free(on_ladder), Some(LADDER.to));

    linked.add_obstacle(Obstacle {
        centre: JUMP.to,
        size: Point::new(1.0, 1.0),
    });
    assert!(!linked.is_safe(JUMP.from, JUMP.to));
    assert_eq!(linked.find_route(under, island), Err(Unreachable));
}

#[test]
fn an_obstacle_blocks_only_its_own_storey() {
    let (under, over) = (p(9.0, 0.0, 6.0), p(9.0, 3.0, 6.0));
    for (y, rise, free) in [
        (0.0, 0.0, over),
        (1.5, 3.0, over),
        (3.0, 0.0, under),
        (4.0, 2.0, under),
    ] {
        let mut terrain = terrain(&[]);
        terrain.add_obstacle(Obstacle {
            centre: p(9.0, y, 6.0),
            size: p(2.0, rise, 1.0),
        });
        assert_eq!(
            [under, over].map(|it| terrain.is_free(it)),
            [free == under, free == over]
        );
        let across = terrain.find_route(p(9.0, 3.0, 1.0), p(9.0, 3.0, 11.0));
        assert_eq!(across.is_ok(), free == over);
        if free == under {
            assert_eq!(
                terrain.nearest_free(p(9.0, 3.0, 6.25)),
                Some(p(9.0, 3.0, 6.75))
            );
        }
    }
}

#[test]
fn a_route_keeps_off_a_portal_unless_it_ends_there_or_has_to_cross() {
    let portal = |centre| Obstacle {
        centre,
        size: Point::new(2.0, 2.0),
    };
    let portals = [portal(p(15.0, 0.0, 7.0)), portal(p(9.0, 3.0, 7.0))];
    let terrain = NavMesh::new(bridge(&[]))
        .unwrap()
        .with_portals(portals)
        .into();
    let (from, to) = (p(11.0, 0.0, 7.5), p(19.0, 0.0, 7.5));
    assert_eq!(
        route(&terrain, from, to),
        [from, p(13.75, 0.0, 8.25), p(16.25, 0.0, 8.25), to]
    );
    assert_eq!(route(&terrain, from, p(15.5, 0.0, 7.5)).len(), 2);
    assert_eq!(
        route(&terrain, p(9.0, 0.0, 3.0), p(9.0, 0.0, 11.0)).len(),
        2
    );
    assert_eq!(
        route(&terrain, p(9.0, 3.0, 3.0), p(9.0, 3.0, 11.0)).len(),
        2
    );
}

#[test]
fn a_mesh_of_a_grids_tiles_has_the_same_routes_or_shorter_ones() {
    let (mut random, mut lengths) = (ChaCha8Rng::seed_from_u64(1), [0.0; 2]);
    for _ in 0..10 {
        let grid = Grid::from_fn(20, 20, |_, _| random.random_bool(0.25));
        let tiles = (0..20).flat_map(|i| (0..20).map(move |j| (i, j)));
        let free = Vec::from_iter(tiles.filter(|&(i, j)| !grid.is_blocked(i, j)));
        let quads = free
            .iter()
            .map(|&(i, j)| square(i, j, |i, j| Point::new(i as f32, j as f32)));
        let mesh = Terrain::Mesh(NavMesh::new(MeshData::from_quads(quads)).unwrap());
        for _ in 0..20 {
            let ends = [(); 2].map(|()| free[random.random_range(..free.len())]);
            let [from, to] = ends.map(|(i, j)| Point::tile_centre(i, j));
            match (find_route(&grid, from, to), mesh.find_route(from, to)) {
                (Ok(by_grid), Ok(by_mesh)) => {
                    assert!(
                        by_mesh.length <= by_grid.length * 1.02,
                        "{by_mesh:?} {by_grid:?}"
                    );
                    lengths = [lengths[0] + by_grid.length, lengths[1] + by_mesh.length];
                }
                (by_grid, by_mesh) => assert_eq!(by_grid, by_mesh),
            }
        }
    }
    assert!(lengths[1] < lengths[0], "{lengths:?}");
}

#[test]
fn the_wire_form_gives_the_same_mesh_and_its_hash_names_it() {
    let mesh = NavMesh::new(bridge(&[JUMP])).unwrap();
    assert_eq!(
        NavMesh::from_bytes(mesh.to_bytes()).unwrap().data(),
        &bridge(&[JUMP])
    );
    assert_ne!(mesh.hash(), NavMesh::new(bridge(&[])).unwrap().hash());
    assert_eq!((mesh.area(), mesh.islands()), (272.0, vec![264.0, 8.0]));
    assert_eq!(mesh.bounds(), (p(0.0, 0.0, 0.0), p(28.0, 3.0, 12.0)));
    assert_eq!(mesh.centre(), p(14.0, 0.0, 6.0));
}

#[test]
fn bad_data_is_refused_with_its_cause() {
    let refusal = |edit: fn(&mut MeshData)| {
        let mut data = bridge(&[JUMP]);
        edit(&mut data);
        NavMesh::new(data).unwrap_err()
    };
    assert_eq!(refusal(|it| it.polygons.clear()), MeshError::Empty);
    assert_eq!(
        refusal(|it| it.polygons[3].corners[0] = 9999),
        MeshError::Corners(3)
    );
    assert_eq!(
        refusal(|it| it.vertices[0] = p(1.5, 0.0, 1.5)),
        MeshError::NotConvex(0)
    );
    assert_eq!(
        refusal(|it| it.vertices[0].y = 1e9),
        MeshError::OutOfRange(p(0.0, 1e9, 0.0))
    );
    assert_eq!(
        refusal(|it| it.links[0].to.y = 5.0),
        MeshError::LinkEnd(p(25.0, 5.0, 1.0))
    );
    assert_eq!(
        refusal(|it| it.links = vec![JUMP; 1025]),
        MeshError::TooManyLinks(1025)
    );
    assert_eq!(refusal(|it| it.agent_radius = f32::NAN), MeshError::Agent);
    let too_large = NavMesh::from_bytes(vec![0; MAX_MESH_BYTES + 1].into());
    assert_eq!(
        too_large.unwrap_err(),
        MeshError::TooLarge(MAX_MESH_BYTES + 1)
    );
}

#[test]
fn no_damage_to_a_mesh_panics_or_hangs_a_walker() {
    let whole =
        world::NavMesh::decode(NavMesh::new(bridge(&[LADDER])).unwrap().to_bytes()).unwrap();
    let (mut random, mut accepted) = (ChaCha8Rng::seed_from_u64(1), 0);
    for _ in 0..400 {
        let mut bytes = whole.encode_to_vec();
        let index = random.random_range(..bytes.len());
        bytes[index] = random.random();
        if let Ok(mesh) = NavMesh::from_bytes(bytes.into()) {
            accepted += 1;
            let (from, terrain) = (mesh.centre(), Terrain::Mesh(mesh));
            let _ = terrain.find_route(from, LADDER.to);
            assert!(terrain.steer(from, Point::new(-1.0, 0.3), 20.0).is_finite());
        }
    }
    assert!((10..390).contains(&accepted), "{accepted}");
}
