//! One tick's movement: along waypoints, or in a direction.

use super::{Grid, MAX_SIDE, PLANE_LIMIT, Point};

/// Under one tile, so that a slide meets at most one new row and one new column.
const LONGEST_SLIDE: f64 = 0.5;
/// How far short of a wall a steered walker stops, so that its quantised position is outside too.
const WALL_GAP: f32 = 1.0 / 16.0;

/// Where [`advance`] left a walker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Advance {
    /// The new position.
    pub position: Point,
    /// How many waypoints it reached. It has arrived if that is all of them.
    pub reached: usize,
}

/// Walks `distance` along `waypoints`, landing exactly on each.
///
/// On waypoints from [`check_path`](super::check_path) or [`find_route`](super::find_route), in steps
/// of a hundredth of a tile or more, the position is always free.
pub fn advance(mut position: Point, waypoints: &[Point], distance: f32) -> Advance {
    let mut left = f64::from(distance).max(0.0);
    let mut reached = 0;
    for &waypoint in waypoints.iter().take_while(|waypoint| waypoint.is_finite()) {
        let leg = position.precise_distance_3d(waypoint);
        if leg > left {
            position = position.toward(waypoint, left / leg);
            break;
        }
        left -= leg;
        position = waypoint;
        reached += 1;
    }
    Advance { position, reached }
}

/// Moves `distance` in `direction`, whose length does not matter, sliding along the walls it meets.
/// With a zero or non-finite direction, or from a position that is not free, the walker stands.
pub fn steer(grid: &Grid, position: Point, direction: Point, distance: f32) -> Point {
    steer_through(grid, position, direction, distance, |_| {})
}

/// [`steer`], which calls `visit` with the end of each straight piece of the way.
#[doc(hidden)]
pub fn steer_through(
    grid: &Grid,
    mut position: Point,
    direction: Point,
    distance: f32,
    mut visit: impl FnMut(Point),
) -> Point {
    let length = Point::default().precise_distance(direction);
    let moves = direction.is_finite() && length > 0.0 && distance > 0.0;
    if !moves || !grid.is_free(position) {
        return position;
    }
    let ahead = |from: Point, distance: f64| {
        let along =
            |start: f32, part: f32| (f64::from(start) + f64::from(part) / length * distance) as f32;
        Point::new(along(from.x, direction.x), along(from.z, direction.z))
    };
    if grid.size().is_none() {
        let end = ahead(position, f64::from(distance.min(4.0 * PLANE_LIMIT)));
        let end = grid.nearest_outside_walls(end).unwrap_or(position);
        if grid.is_open_between(position, end) {
            visit(end);
            return end;
        }
    }
    let distance = f64::from(distance).min(f64::from(2 * MAX_SIDE));
    let slides = (distance / LONGEST_SLIDE).ceil();
    for _ in 0..slides as u32 {
        let next = slide(grid, position, ahead(position, distance / slides));
        if next == position {
            break;
        }
        position = next;
        visit(position);
    }
    position
}

/// Goes as far towards `to` as the walls allow: all the way, else along one axis, the longer first.
fn slide(grid: &Grid, from: Point, to: Point) -> Point {
    let (i, j) = from.tile();
    let held = Point::new(hold(from.x, to.x, i), hold(from.z, to.z, j));
    let (step_i, step_j) = (sign(to.x - from.x), sign(to.z - from.z));
    let to = Point::new(
        if grid.is_blocked(i + step_i, j) {
            held.x
        } else {
            to.x
        },
        if grid.is_blocked(i, j + step_j) {
            held.z
        } else {
            to.z
        },
    );
    let mut choices = [to, Point::new(to.x, held.z), Point::new(held.x, to.z)];
    if (to.z - from.z).abs() > (to.x - from.x).abs() {
        choices.swap(1, 2);
    }
    choices
        .into_iter()
        .find(|&choice| grid.is_clear(from, choice))
        .unwrap_or(held)
}

/// `to`, held short of the edges of row or column `index`, but never pushed back behind `from`.
fn hold(from: f32, to: f32, index: i32) -> f32 {
    let (low, high) = (index as f32 + WALL_GAP, (index + 1) as f32 - WALL_GAP);
    to.clamp(low.min(from), high.max(from))
}

fn sign(value: f32) -> i32 {
    i32::from(value > 0.0) - i32::from(value < 0.0)
}
