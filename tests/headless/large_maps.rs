//! A client has only the terrain near it.

use evershard::{
    Grid, Map, MapKind, MapRow, Maps, MeshData, NavMesh, client::WorldEvent, prelude::*,
};

use crate::setup::*;

/// A road of 640 m, with so much detail that it does not fit in a frame.
fn road() -> NavMesh {
    let mut data = MeshData::from_quads((0..80).map(|at| {
        let (near, far) = (8.0 * at as f32, 8.0 * (at + 1) as f32);
        [(near, 0.0), (far, 0.0), (far, 8.0), (near, 8.0)].map(|(x, z)| Point::new(x, z))
    }));
    for polygon in &mut data.polygons {
        let [a, b, c, d] = [0, 1, 2, 3].map(|at| data.vertices[polygon.corners[at] as usize]);
        polygon.surface = [[a, b, c], [a, c, d]].repeat(1900);
    }
    NavMesh::new(data).unwrap()
}

#[test]
fn a_mesh_that_fits_no_frame_is_fetched_as_the_character_walks() {
    let mut row = MapRow::new("road", MapKind::Public);
    row.spawn = Some(Point::new(4.0, 4.0));
    let maps = Maps::new(vec![Map::with_mesh(row, road())]).unwrap();
    let (mut world, ada) = TestWorld::new().on_maps(maps, "road").with_ada();
    let (crate_at, goal) = (Point::new(150.0, 6.5), Point::new(200.0, 4.0));
    world.spawn(Blocks::rect(crate_at, Point::xyz(2.0, 2.0, 2.0)));
    assert!(!world.view(ada).terrain().is_free(goal));

    world.insert(ada, (Speed(40.0), Goal(goal)));
    world.run_until(|world| {
        let view = world.view(ada);
        let at = view.me().unwrap().pose().unwrap().point();
        assert!(
            view.terrain().is_free(Point::new(at.x + 40.0, 4.0)),
            "{at:?}"
        );
        at == goal
    });
    let terrain = world.view(ada).terrain();
    assert!(terrain.mesh().unwrap().data().polygons.len() < 32);
    assert!(terrain.is_in_obstacle(crate_at) && !terrain.is_free(Point::new(4.0, 4.0)));
    assert!(world.events(ada).contains(&WorldEvent::TerrainChanged));
}

#[test]
fn a_grid_in_regions_is_fetched_across_borders_and_after_a_jump() {
    let grid = Grid::from_fn(2048, 128, |i, j| i % 50 == 25 && j % 8 < 5);
    let mut row = MapRow::new("steppe", MapKind::Public);
    row.spawn = Some(Point::new(4.5, 3.5));
    let maps = Maps::new(vec![Map::with_grid(row, grid.clone())]).unwrap();
    let world = TestWorld::new().on_maps(maps, "steppe").in_regions(128);
    let (mut world, ada) = world.with_ada();
    assert!(!world.view(ada).grid().is_known(300, 0));

    let place = |world: &TestWorld| world.view(ada).me()?.pose().map(|it| it.point());
    let has_walls_round = |world: &TestWorld, at: Point| {
        let (known, i) = (world.view(ada).grid(), at.x as i32);
        (i - 140..i + 140).all(|i| known.is_blocked(i, 3) == grid.is_blocked(i, 3))
    };
    let goal = Point::new(500.5, 3.5);
    world.insert(ada, (Speed(30.0), Goal(goal)));
    world.run_until(|world| {
        let at = place(world).unwrap();
        assert!(has_walls_round(world, at), "{at:?}");
        at == goal
    });
    assert!(!world.view(ada).grid().is_known(100, 0));
    assert_eq!(world.view(ada).grid().size(), Some((2048, 128)));

    let far = Point::new(1900.5, 3.5);
    world.insert(ada, Position::from(far));
    world.run_until(|world| place(world) == Some(far) && has_walls_round(world, far));
}
