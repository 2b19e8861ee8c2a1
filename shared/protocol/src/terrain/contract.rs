//! What every terrain promises. The plane, a grid and a mesh pass the same tests.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{mesh::tests::hills, *};

const SIDE: f32 = 16.0;

/// A terrain with some obstacles, and the source of further chance.
struct Scene {
    terrain: Terrain,
    obstacles: Vec<Obstacle>,
    random: ChaCha8Rng,
}

impl Scene {
    fn anywhere(&mut self) -> Point {
        let [x, y, z] = [(); 3].map(|()| self.random.random_range(-1.0..SIDE + 1.0));
        // Half are on a tile's edge, where rounding matters.
        match self.random.random() {
            true => Point::xyz(x, y / 2.0, z),
            false => Point::xyz(x.round(), y / 2.0, (z * 2.0).round() / 2.0),
        }
    }

    fn free(&mut self) -> Point {
        loop {
            let point = self.anywhere();
            if let Some(free) = self.terrain.nearest_free(point) {
                return free;
            }
        }
    }

    #[track_caller]
    fn walk(&mut self, mut at: Point, mut waypoints: &[Point]) -> Point {
        let stride = self.random.random_range(0.1..0.6);
        while !waypoints.is_empty() {
            let step = advance(at, waypoints, stride);
            assert!(self.terrain.is_free(step.position), "{at:?} to {step:?}");
            assert!(at.distance_3d(step.position) <= stride * 1.001);
            (at, waypoints) = (step.position, &waypoints[step.reached..]);
        }
        at
    }
}

fn for_each_scene(test: impl Fn(&mut Scene)) {
    for seed in 0..90 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let terrain = match seed % 3 {
            0 => Grid::open_plane().into(),
            1 => Grid::from_fn(SIDE as u32, SIDE as u32, |_, _| random.random_bool(0.2)).into(),
            _ => hills(&mut random).into(),
        };
        let mut scene = Scene {
            terrain,
            obstacles: Vec::new(),
            random,
        };
        for _ in 0..seed % 7 {
            let [x, z] = [(); 2].map(|()| scene.random.random_range(0.0..4.0));
            let obstacle = Obstacle {
                centre: scene.free(),
                size: Point::new(x, z),
            };
            scene.terrain.add_obstacle(obstacle);
            scene.obstacles.push(obstacle);
        }
        println!("seed {seed}: {:?}", scene.terrain);
        test(&mut scene);
    }
}

#[test]
fn the_nearest_free_point_is_free_and_a_free_point_is_its_own() {
    for_each_scene(|scene| {
        for _ in 0..20 {
            let free = scene.free();
            assert!(scene.terrain.is_free(free), "{free:?}");
            assert!(scene.terrain.nearest_free(free).unwrap().distance_3d(free) < 1e-4);
            assert!(scene.terrain.snap(free).unwrap().distance_3d(free) < 1e-4);
        }
    });
}

#[test]
fn a_walker_on_a_route_never_leaves_the_terrain_and_arrives() {
    let found = std::cell::Cell::new(0);
    for_each_scene(|scene| {
        for _ in 0..8 {
            let (from, to) = (scene.free(), scene.free());
            let terrain = scene.terrain.clone();
            let route = match terrain.find_route(from, to) {
                Ok(route) => route,
                Err(error) => {
                    assert_eq!(error, PathError::Unreachable);
                    assert!(!terrain.is_clear(from, to));
                    assert!(terrain.has_obstacles() || !terrain.is_reachable(from, to));
                    continue;
                }
            };
            found.set(found.get() + 1);
            assert!(terrain.is_reachable(from, to));
            assert!(route.points[0].distance_3d(from) < 1e-4);
            assert!(route.length >= from.distance_3d(to) - 1e-3);
            assert!(scene.walk(from, &route.points).distance_3d(to) < 1e-4);
            assert!(
                route
                    .points
                    .windows(2)
                    .all(|it| terrain.is_safe(it[0], it[1]))
            );
            // As after a reload.
            let checked = terrain.check_path(from, &route.points).unwrap();
            assert!(scene.walk(from, &checked).distance_3d(to) < 1e-3);
        }
    });
    assert!(found.get() > 500, "{found:?}");
}

#[test]
fn a_route_is_the_same_in_instalments() {
    let pauses = std::cell::Cell::new(0);
    for_each_scene(|scene| {
        let (from, to, mut finder) = (scene.free(), scene.free(), RouteFinder::default());
        finder.start(&scene.terrain, from, to);
        let result = loop {
            match finder.run(&scene.terrain, &mut 10) {
                Some(result) => break result,
                None => pauses.set(pauses.get() + 1),
            }
        };
        assert_eq!(result, scene.terrain.find_route(from, to));
        assert_eq!(finder.run(&scene.terrain, &mut 10), None);
    });
    assert!(pauses.get() > 300, "{pauses:?}");
}

#[test]
fn a_given_path_is_accepted_if_it_is_clear_and_then_stays_on_the_terrain() {
    for_each_scene(|scene| {
        for _ in 0..20 {
            let (from, to) = (scene.free(), scene.free());
            match scene.terrain.check_path(from, &[to]) {
                Ok(path) => assert!(scene.walk(from, &path).distance(to) < 0.02),
                Err(_) => assert!(!scene.terrain.is_clear(from, to)),
            }
        }
    });
}

#[test]
fn a_steered_walker_never_leaves_the_terrain_passes_a_wall_or_gains_speed() {
    for_each_scene(|scene| {
        let (start, mut moved) = (scene.free(), 0.0);
        let mut at = start;
        for _ in 0..12 {
            let [x, z] = [(); 2].map(|()| scene.random.random_range(-3..=3) as f32);
            let stride = scene.random.random_range(0.05..1.5);
            for _ in 0..10 {
                let next = scene.terrain.steer(at, Point::new(x, z), stride);
                assert!(scene.terrain.is_free(next), "{at:?} to {next:?}");
                assert!(at.distance(next) <= stride * 1.002, "{at:?} to {next:?}");
                (moved, at) = (moved + at.distance(next), next);
            }
        }
        assert!(moved > 0.0 && scene.terrain.find_route(start, at).is_ok());
    });
}

#[test]
fn an_obstacle_blocks_one_clone_until_it_is_removed() {
    for_each_scene(|scene| {
        let (terrain, closed) = (&mut scene.terrain.clone(), &scene.terrain);
        assert!(terrain.has_same_obstacles(closed));
        scene
            .obstacles
            .iter()
            .for_each(|&it| terrain.remove_obstacle(it));
        assert!(!terrain.has_obstacles());
        for &Obstacle { centre, .. } in &scene.obstacles {
            assert!(terrain.is_free(centre) && !terrain.has_same_obstacles(closed));
            assert!(closed.is_in_obstacle(centre) && !closed.is_free(centre));
            assert_eq!(closed.snap(centre), Err(PathError::Blocked));
            let away = Point::xyz(centre.x, centre.y, centre.z + 500.0);
            assert!(closed.has_obstacle_within(away, 500.0));
            assert!(!closed.has_obstacle_within(away, 1.0));
        }
    });
}

#[test]
fn the_order_of_obstacles_does_not_change_a_route() {
    for_each_scene(|scene| {
        let (from, to, mut other) = (scene.free(), scene.free(), scene.terrain.clone());
        scene
            .obstacles
            .iter()
            .for_each(|&it| other.remove_obstacle(it));
        scene
            .obstacles
            .iter()
            .rev()
            .for_each(|&it| other.add_obstacle(it));
        assert_eq!(
            other.find_route(from, to),
            scene.terrain.find_route(from, to)
        );
    });
}

#[test]
fn wild_numbers_are_refused_and_move_nothing() {
    for_each_scene(|scene| {
        let (at, terrain) = (scene.free(), &mut scene.terrain);
        let far = Point::new(f32::MAX, -f32::MAX);
        assert_eq!(terrain.find_route(at, far), Err(PathError::OutOfMap));
        assert_eq!(terrain.check_path(at, &[far]), Err(PathError::OutOfMap));
        assert!(
            terrain
                .nearest_free(far)
                .is_none_or(|it| terrain.is_free(it))
        );
        for wild in [f32::NAN, f32::INFINITY].map(|it| Point::new(it, 1.0)) {
            assert_eq!(terrain.find_route(at, wild), Err(PathError::NotFinite));
            assert_eq!(terrain.find_route(wild, at), Err(PathError::NotFinite));
            assert_eq!(terrain.check_path(at, &[wild]), Err(PathError::NotFinite));
            assert_eq!(terrain.nearest_free(wild), None);
            assert!(!terrain.is_free(wild) && !terrain.is_clear(at, wild));
            assert_eq!(terrain.steer(at, wild, 1.0), at);
            terrain.add_obstacle(Obstacle {
                centre: at,
                size: wild,
            });
            assert!(terrain.is_free(at));
        }
    });
}
