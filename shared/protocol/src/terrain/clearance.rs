//! Keeps rounding from carrying a walker into a wall.
//!
//! [`advance`](super::advance) rounds at every step, so a walker drifts a little off its leg, though
//! never out of the box that the leg spans. A leg is therefore safe if no wall in that box is within
//! the greatest drift of it. `check_path` and `find_route` return only such legs.

use super::{Grid, Point, segment::crossings};

/// The shortest step, in tiles, for which the drift bound holds: 0.2 tiles a second at 20 Hz.
const SHORTEST_STEP: f64 = 0.01;
/// A leg that may drift further is split rather than checked, which bounds the work of one check.
const GREATEST_DRIFT: f64 = 1.0;

/// What [`check_clearance`] found.
pub(super) struct Clearance {
    pub is_safe: bool,
    pub tiles_visited: u32,
}

/// Checks that a leg is safe and, beyond that, passes walls no closer than `clearance`.
pub(super) fn check_clearance(
    is_blocked: impl Fn(i32, i32) -> bool,
    from: Point,
    to: Point,
    clearance: f64,
) -> Clearance {
    let mut checked = Clearance {
        is_safe: false,
        tiles_visited: 1,
    };
    let drift = greatest_drift(from, to);
    if drift > GREATEST_DRIFT {
        return checked;
    }
    let margin = drift.max(clearance);
    let (left, right) = if from.x <= to.x {
        (from, to)
    } else {
        (to, from)
    };
    let (dx, dz) = left.offset_to(right);
    let ((first_i, left_j), (last_i, right_j)) = (left.tile(), right.tile());
    let z_at = |x: f64, if_upright: f64| {
        let fraction = if dx > 0.0 {
            (x - f64::from(left.x)) / dx
        } else {
            if_upright
        };
        f64::from(left.z) + dz * fraction.clamp(0.0, 1.0)
    };
    for i in first_i..=last_i {
        let enters = z_at(f64::from(i) - margin, 0.0);
        let leaves = z_at(f64::from(i + 1) + margin, 1.0);
        let top = ((enters.min(leaves) - margin).floor() as i32).max(left_j.min(right_j));
        let bottom = ((enters.max(leaves) + margin).floor() as i32).min(left_j.max(right_j));
        for j in top..=bottom {
            checked.tiles_visited += 1;
            if is_blocked(i, j) {
                return checked;
            }
        }
    }
    checked.is_safe = true;
    checked
}

impl Grid {
    /// Whether rounding cannot carry a walker of this leg into a blocked tile.
    #[doc(hidden)]
    pub fn is_safe(&self, from: Point, to: Point) -> bool {
        self.is_open_between(from, to)
            || check_clearance(|i, j| self.is_blocked(i, j), from, to, 0.0).is_safe
    }
}

/// Each step rounds a coordinate by at most half of its last place.
fn greatest_drift(from: Point, to: Point) -> f64 {
    let coordinates = [from.x, from.z, to.x, to.z].map(f32::abs);
    let magnitude = coordinates.into_iter().fold(1.0, f32::max);
    let steps = from.precise_distance(to) / SHORTEST_STEP + 2.0;
    f64::from(magnitude * f32::EPSILON) / 2.0 * steps
}

/// Appends the end of a clear leg, after the points along it that make it safe where it grazes a wall.
pub(super) fn push_safe_legs(grid: &Grid, from: Point, to: Point, path: &mut Vec<Point>) {
    if grid.is_safe(from, to) {
        path.push(to);
        return;
    }
    // A point in each tile. Neighbours span a box of one or two free tiles, so they make a safe leg.
    let mut stops = vec![from];
    stops.extend(crossings(from, to).filter_map(|crossing| {
        Some(
            from.toward(to, crossing.middle)
                .clamped_into(crossing.free_tile(grid)?),
        )
    }));
    stops.push(to);
    stops.dedup();
    push_halves(grid, &stops, path);
}

fn push_halves(grid: &Grid, stops: &[Point], path: &mut Vec<Point>) {
    let (first, last) = (stops[0], stops[stops.len() - 1]);
    if stops.len() <= 2 || grid.is_safe(first, last) {
        path.push(last);
    } else {
        let middle = stops.len() / 2;
        push_halves(grid, &stops[..=middle], path);
        push_halves(grid, &stops[middle..], path);
    }
}
