use proptest::{prelude::*, test_runner::RngSeed};

use super::{PathError::*, *};

fn p(x: f32, z: f32) -> Point {
    Point::new(x, z)
}

fn drawn(rows: &[&str]) -> Grid {
    Grid::from_fn(rows[0].len() as u32, rows.len() as u32, |i, j| {
        rows[j as usize].as_bytes()[i as usize] == b'#'
    })
}

#[track_caller]
fn walk_outside_walls(
    grid: &Grid,
    mut position: Point,
    mut waypoints: &[Point],
    step: f32,
) -> Point {
    while !waypoints.is_empty() {
        let moved = advance(position, waypoints, step);
        assert!(
            grid.is_free(moved.position),
            "{position:?} stepped to {moved:?}"
        );
        (position, waypoints) = (moved.position, &waypoints[moved.reached..]);
        if let Some(&next) = waypoints.first() {
            assert!(
                grid.is_clear(position, next),
                "{position:?} cannot go on to {next:?}"
            );
        }
    }
    position
}

#[test]
fn a_segment_may_touch_one_corner_but_not_squeeze_between_two() {
    let (from, to) = (p(0.5, 1.5), p(1.5, 0.5));
    for (rows, is_clear) in [
        (["..", ".#"], true),
        (["#.", ".."], true),
        (["#.", ".#"], false),
    ] {
        assert_eq!(drawn(&rows).is_clear(from, to), is_clear);
        assert_eq!(drawn(&rows).is_clear(to, from), is_clear);
    }
    assert!(!drawn(&["..", ".#"]).is_clear(p(0.6, 1.5), to));
    assert!(!drawn(&[".#", "#."]).is_clear(p(1.0, 1.0), p(0.5, 0.5)));
}

#[test]
fn tiles_are_visited_in_order_without_touched_corners() {
    let mut tiles = Vec::new();
    let plane = Grid::open_plane();
    plane.visit_tiles(p(1.5, 0.2), p(-0.5, 1.2), |i, j| tiles.push((i, j)));
    plane.visit_tiles(p(4.5, 4.5), p(5.5, 5.5), |i, j| tiles.push((i, j)));
    plane.visit_tiles(p(0.0, 0.0), p(f32::NAN, 1e30), |i, j| tiles.push((i, j)));
    assert_eq!(tiles, [(1, 0), (0, 0), (-1, 0), (-1, 1), (4, 4), (5, 5)]);
}

#[test]
fn bits_go_row_by_row_lowest_first() {
    let grid = drawn(&["#..", ".#.", "..#"]);
    assert_eq!(grid.to_bits(), [0b0001_0001, 1]);
    assert_eq!(Grid::from_bits(3, 3, &grid.to_bits()), Ok(grid));
    let (expected, found) = (2, 1);
    let error = |width, height, bits| Grid::from_bits(width, height, bits).unwrap_err();
    assert_eq!(error(3, 3, &[0]), GridError::Length { expected, found });
    assert_eq!(error(u32::MAX, 2, &[]), GridError::Size(u32::MAX, 2));
}

#[test]
fn the_nearest_free_point_is_found_from_walls_and_from_outside() {
    let grid = drawn(&[".###.", "#####"]);
    assert_eq!(grid.nearest_free(p(0.1, 0.2)), Some(p(0.1, 0.2)));
    assert_eq!(grid.nearest_free(p(2.6, 1.5)), Some(p(4.5, 0.5)));
    assert_eq!(grid.nearest_free(p(-50.0, 9.0)), Some(p(0.5, 0.5)));
    assert_eq!(grid.nearest_free(p(f32::NAN, 0.0)), None);
    assert_eq!(drawn(&["#"]).nearest_free(p(0.5, 0.5)), None);
}

#[test]
fn each_bad_path_has_its_own_error() {
    let (grid, from) = (drawn(&[".#.", "..."]), p(0.5, 0.5));
    let (plane, wall) = (Grid::open_plane(), p(1.5, 0.5));
    for (grid, from, waypoints, error) in [
        (&grid, from, &[p(f32::NAN, 0.5)][..], NotFinite),
        (&grid, from, &[p(3.0, 0.5)], OutOfMap),
        (&grid, from, &[wall], Blocked),
        (&grid, from, &[p(2.5, 0.5)], CrossesWall),
        (&grid, from, &[from; MAX_WAYPOINTS + 1], TooManyWaypoints),
        (&grid, wall, &[from], StartBlocked),
        (&plane, from, &[p(5000.0, 0.0)], TooLong),
    ] {
        assert_eq!(check_path(grid, from, waypoints), Err(error));
    }
    let repeating = check_path(&grid, from, &[from, p(0.5, 1.5), p(0.5, 1.5)]);
    assert_eq!(repeating, Ok(vec![p(0.5, 1.5)]));
}

#[test]
fn a_step_carries_on_round_a_waypoint() {
    let (from, path) = (p(0.0, 0.0), [p(1.0, 0.0), p(1.0, 2.0)]);
    for (distance, position, reached) in [
        (1.5, p(1.0, 0.5), 1),
        (9.0, path[1], 2),
        (f32::NAN, from, 0),
    ] {
        let expected = Advance { position, reached };
        assert_eq!(advance(from, &path, distance), expected);
    }
}

#[test]
fn steering_slides_along_walls_and_stops_in_corners() {
    let (grid, from) = (drawn(&["....#.", "######"]), p(0.5, 0.5));
    assert_eq!(steer(&grid, from, p(1e30, 0.0), 1.0), p(1.5, 0.5));
    assert!(steer(&grid, from, p(3.0, 4.0), 2.5).distance(p(2.0, 0.9375)) < 1e-5);
    assert_eq!(
        steer(&grid, from, p(1.0, 1.0), f32::INFINITY),
        p(3.9375, 0.9375)
    );
    for direction in [p(0.0, 0.0), p(f32::NAN, 1.0), p(f32::INFINITY, 0.0)] {
        assert_eq!(steer(&grid, from, direction, 1.0), from);
    }
    assert_eq!(
        steer(&Grid::open_plane(), from, p(-1.0, 0.0), 1e9),
        p(-PLANE_LIMIT, 0.5)
    );
}

#[test]
fn an_unreachable_target_is_refused_without_any_budget() {
    let grid = drawn(&[".#", "#."]);
    let mut finder = route::GridRouteFinder::default();
    finder.start(&grid, p(0.5, 0.5), p(1.5, 1.5));
    assert_eq!(finder.run(&grid, &mut 0), Some(Err(Unreachable)));
}

#[test]
fn a_route_in_the_open_is_straight() {
    let (from, to) = (p(0.25, 0.5), p(4.25, 3.5));
    for grid in [Grid::open_plane(), Grid::from_fn(9, 9, |_, _| false)] {
        let Route { length, points } = find_route(&grid, from, to).unwrap();
        assert_eq!((length, points), (5.0, vec![from, to]));
    }
}

#[test]
fn a_long_slow_walk_past_corners_far_from_the_origin_stays_outside_walls() {
    let (from, to) = (p(3000.5, 0.5), p(3900.5, 20.5));
    let mut lane = std::collections::BTreeSet::new();
    Grid::open_plane().visit_tiles(from, to, |i, j| _ = lane.insert((i as u32, j as u32)));
    let grid = Grid::from_fn(4000, 21, |i, j| {
        !lane.contains(&(i, j)) && !lane.contains(&(i + 1, j))
    });
    let mut waypoints = &check_path(&grid, from, &[to]).unwrap()[..];
    let mut position = from;
    while !waypoints.is_empty() {
        let moved = advance(position, waypoints, 0.013);
        assert!(grid.is_free(moved.position), "{moved:?}");
        (position, waypoints) = (moved.position, &waypoints[moved.reached..]);
    }
    assert_eq!(position, to);
}

const SIDE: u32 = 12;

fn grids() -> impl Strategy<Value = Grid> {
    prop::collection::vec(prop::bool::weighted(0.2), (SIDE * SIDE) as usize)
        .prop_map(|blocked| Grid::from_fn(SIDE, SIDE, |i, j| blocked[(j * SIDE + i) as usize]))
}

/// Mostly on, or a hair beside, the edges, corners and centres of tiles.
fn points() -> impl Strategy<Value = Point> {
    let coordinate = || {
        let halves = || (1..2 * SIDE).prop_map(|halves| halves as f32 / 2.0);
        prop_oneof![3 => halves(), 1 => halves().prop_map(f32::next_down), 1 => 0.0..SIDE as f32]
    };
    (coordinate(), coordinate()).prop_map(|(x, z)| p(x, z))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_checked_path_never_leads_into_a_wall(
        grid in grids(),
        points in prop::collection::vec(points(), 40),
        step in prop_oneof![0.02f32..1.0, Just(0.25), Just(std::f32::consts::FRAC_1_SQRT_2)],
    ) {
        for leg in points.windows(2) {
            let path = check_path(&grid, leg[0], &leg[1..]);
            prop_assert_eq!(path.is_ok(), grid.is_clear(leg[0], leg[1]));
            if let Ok(path) = path {
                prop_assert_eq!(walk_outside_walls(&grid, leg[0], &path, step), leg[1]);
            }
        }
    }

    #[test]
    fn steering_never_enters_or_jumps_a_wall(
        grid in grids(),
        start in points(),
        moves in prop::collection::vec((-2i8..=2, -2i8..=2, 0.0f32..3.0), 40),
    ) {
        let mut position = grid.nearest_free(start).unwrap();
        for (dx, dz, distance) in moves {
            let next = steer(&grid, position, p(dx.into(), dz.into()), distance);
            prop_assert!(grid.is_reachable(position, next));
            prop_assert!(distance > 0.5 || grid.is_clear(position, next));
            prop_assert!(position.distance(next) <= distance + 1e-4);
            position = next;
        }
    }

    #[test]
    fn a_route_is_walkable_and_the_same_on_any_budget(
        grid in grids(),
        points in prop::collection::vec(points(), 6),
        budget in 1u32..40,
    ) {
        let mut finder = route::GridRouteFinder::default();
        for ends in points.windows(2) {
            let (from, to) = (ends[0], ends[1]);
            finder.start(&grid, from, to);
            let result = std::iter::repeat(budget).find_map(|mut budget| finder.run(&grid, &mut budget)).unwrap();
            prop_assert_eq!(&result, &find_route(&grid, from, to));
            prop_assert_eq!(result.is_ok(), grid.is_reachable(from, to));
            if let Ok(route) = result {
                prop_assert_eq!(route.points[0], from);
                prop_assert_eq!(walk_outside_walls(&grid, from, &route.points, 0.2), to);
            }
        }
    }
}

#[test]
fn a_route_keeps_off_portals_that_are_not_at_its_ends_unless_there_is_no_other_way() {
    let portal = |x, z, height| TileRect::covering(x, z, 1.0, height);
    let route = |portals: &[TileRect], from, to| {
        let grid = drawn(&["........"; 4]).with_portals(portals.iter().copied());
        find_route(&grid, from, to).unwrap().points
    };
    let (west, middle, east) = (p(0.5, 0.5), p(3.5, 0.5), p(7.5, 0.5));
    let door = [portal(3.0, 0.0, 2.0)];
    // The web client's test has the same points.
    assert_eq!(
        route(&door, west, east),
        [west, p(2.5, 2.5), p(4.5, 2.5), east]
    );
    assert_eq!(route(&door, west, middle), [west, middle]);
    assert_eq!(route(&door, middle, east), [middle, east]);
    assert_eq!(route(&[portal(3.0, -9.0, 99.0)], west, east), [west, east]);

    let beyond = route(&[door[0], portal(7.0, 0.0, 1.0)], west, east);
    assert_eq!(beyond, route(&door, west, east));
}

fn obstacle(x: f32, z: f32, width: f32, height: f32) -> Obstacle {
    let (centre, size) = (p(x, z), p(width, height));
    Obstacle { centre, size }
}

fn with(mut grid: Grid, obstacles: &[Obstacle]) -> Grid {
    obstacles.iter().for_each(|&it| grid.add_obstacle(it));
    grid
}

#[test]
fn a_tile_is_free_once_the_last_obstacle_on_it_has_gone() {
    let (door, hall) = (
        obstacle(-0.5, 3.0, 1.0, 2.0),
        obstacle(0.0, 0.0, 1e30, -900.0),
    );
    let walls = Grid::open_plane();
    let mut grid = with(
        walls.clone(),
        &[door, door, hall, obstacle(f32::NAN, 0.0, 9.0, 9.0)],
    );
    assert!(grid.is_blocked(70_000, -450) && !grid.is_blocked(0, 450));
    grid.remove_obstacle(hall);
    grid.remove_obstacle(door);
    let tiles = (-300..300).flat_map(|i| (0..300).map(move |j| (i, j)));
    let blocked = Vec::from_iter(tiles.filter(|&(i, j)| grid.is_blocked(i, j)));
    assert_eq!(blocked, [(-1, 2), (-1, 3)]);
    assert!(!walls.is_blocked(-1, 2) && !grid.has_same_obstacles(&walls));
    grid.remove_obstacle(door);
    assert!(!grid.has_obstacles());
}

#[test]
fn the_way_out_of_an_obstacle_does_not_cross_a_wall() {
    let grid = with(drawn(&[".#....."]), &[obstacle(4.0, 0.5, 4.0, 1.0)]);
    assert_eq!(grid.nearest_free(p(2.1, 0.5)), Some(p(6.5, 0.5)));
    let buried = with(Grid::open_plane(), &[obstacle(0.0, 0.0, 1e4, 1e4)]);
    assert_eq!(buried.nearest_free(p(0.0, 0.0)), None);
}

#[test]
fn a_closed_room_is_refused_by_the_work_that_its_own_size_takes() {
    let is_wall = |i: u32, j: u32| i.max(j) == 10 && (i, j) != (10, 5);
    let grid = with(
        Grid::from_fn(512, 512, is_wall),
        &[obstacle(10.5, 5.5, 1.0, 1.0)],
    );
    let mut finder = route::GridRouteFinder::default();
    finder.start(&grid, p(30.5, 5.5), p(2.5, 2.5));
    assert_eq!(finder.run(&grid, &mut 1000), Some(Err(Unreachable)));
}

#[test]
fn a_route_on_a_plane_goes_round_an_obstacle() {
    // The web client's test has the same points.
    let grid = with(Grid::open_plane(), &[obstacle(-3.5, -1.0, 1.0, 4.0)]);
    let (from, to) = (p(0.5, -0.5), p(-7.5, -0.5));
    let route = find_route(&grid, from, to).unwrap().points;
    assert_eq!(route, [from, p(-2.5, 1.5), p(-4.5, 1.5), to]);
    assert_eq!(steer(&grid, from, p(-1.0, 0.0), 9.0), p(-2.9375, -0.5));
    assert_eq!(find_route(&grid, from, p(-9e4, -9e4)), Err(Unreachable));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn obstacles_act_as_walls_on_their_tiles_would(
        grid in grids(),
        areas in prop::collection::vec((points(), 0.0f32..4.0, 0.0f32..4.0), 1..5),
        points in prop::collection::vec(points(), 6),
    ) {
        let obstacles = Vec::from_iter(areas.iter().map(|&(at, x, z)| obstacle(at.x, at.z, x, z)));
        let layered = with(grid, &obstacles);
        let walled = Grid::from_fn(SIDE, SIDE, |i, j| layered.is_blocked(i as i32, j as i32));
        for ends in points.windows(2) {
            let (from, to) = (ends[0], ends[1]);
            prop_assert_eq!(find_route(&layered, from, to), find_route(&walled, from, to));
            prop_assert_eq!(check_path(&layered, from, &[to]), check_path(&walled, from, &[to]));
            let direction = p(to.x - from.x, to.z - from.z);
            prop_assert_eq!(steer(&layered, from, direction, 2.0), steer(&walled, from, direction, 2.0));
        }
    }
}
