//! Level ground with nothing on it needs no voxels. Editors' levels often stand on kilometres of it.

use glam::{IVec2, IVec3};

use super::{
    cells::Cells,
    patch::{Patch, Polygon, Square},
};
use crate::maps::level::scene::Triangle;

/// Comparing each pair of more would take as long as baking them.
const MAX_FLOOR_TRIANGLES: usize = 32;
/// In metres, and in square metres.
const TOLERANCE: f32 = 1e-3;

/// A convex polygon seen from above, wound as a floor's triangles are.
type Outline = Vec<[f64; 2]>;

/// The square's mesh, if all that it has is one level rectangle of floor, and walls beneath that.
pub(super) fn patch<'a>(
    square: Square,
    triangles: impl Iterator<Item = &'a Triangle> + Clone,
    cells: &Cells,
) -> Option<Patch> {
    let floor = triangles.clone().filter(|it| cells.is_walkable(it));
    let floor = Vec::from_iter(floor.take(MAX_FLOOR_TRIANGLES + 1));
    let top = floor.first()?[0].y;
    if floor.len() > MAX_FLOOR_TRIANGLES
        || floor
            .iter()
            .any(|it| it.iter().any(|it| it.y < top - TOLERANCE))
        || triangles.flatten().any(|it| it.y > top + TOLERANCE)
    {
        return None;
    }

    let (low, high) = square.surroundings(cells);
    let around = [low, low.with_y(high.y), high, high.with_y(low.y)];
    let around = around.map(|it| it.to_array().map(f64::from));
    let from_above = |it: &Triangle| it.map(|it| [it.x, it.z].map(f64::from));
    let pieces = floor.iter().map(|it| clip(&from_above(it), &around));
    let pieces = Vec::from_iter(pieces.filter(|it| area(it) > 0.0));
    let along = |axis: usize| pieces.iter().flatten().map(move |it| it[axis]);
    let min = [0, 1].map(|axis| along(axis).fold(f64::MAX, f64::min));
    let max = [0, 1].map(|axis| along(axis).fold(f64::MIN, f64::max));
    let missing = (max[0] - min[0]) * (max[1] - min[1]) - pieces.iter().map(area).sum::<f64>();
    let overlaps_earlier = |at: usize| {
        (pieces[..at].iter()).any(|other| area(&clip(&pieces[at], other)) > TOLERANCE.into())
    };
    if missing > TOLERANCE.into() || (0..pieces.len()).any(overlaps_earlier) {
        return None;
    }

    // Recast takes a cell off a ledge, and then the agent's radius.
    let (side, margin) = (f64::from(cells.side), i32::from(cells.radius) + 1);
    let min = IVec2::from(min.map(|it| (it / side).floor() as i32)) + margin;
    let max = IVec2::from(max.map(|it| (it / side).ceil() as i32)) - margin;
    let (min, max) = (min.max(square.corner), max.min(square.corner + square.side));
    let y = (top / cells.height - 0.5).ceil() as i32;
    let corners = [min, min.with_y(max.y), max, max.with_y(min.y)];
    let polygon = min.cmplt(max).all().then(|| Polygon {
        corners: vec![0, 1, 2, 3],
        surface: Vec::new(),
    });
    Some(Patch {
        square,
        vertices: corners.map(|it| IVec3::new(it.x, y, it.y)).into(),
        polygons: polygon.into_iter().collect(),
    })
}

/// Twice the area of a triangle: positive if it is wound as a floor's.
fn turn(a: [f64; 2], b: [f64; 2], c: [f64; 2]) -> f64 {
    (b[1] - a[1]) * (c[0] - a[0]) - (b[0] - a[0]) * (c[1] - a[1])
}

fn edges(outline: &[[f64; 2]]) -> impl Iterator<Item = ([f64; 2], [f64; 2])> {
    (0..outline.len()).map(|at| (outline[at], outline[(at + 1) % outline.len()]))
}

fn area(outline: &Outline) -> f64 {
    edges(outline)
        .map(|(a, b)| turn(outline[0], a, b) / 2.0)
        .sum()
}

/// What two outlines share.
fn clip(outline: &[[f64; 2]], window: &[[f64; 2]]) -> Outline {
    edges(window).fold(outline.to_vec(), |outline, (from, to)| {
        let mut kept = Outline::new();
        for (a, b) in edges(&outline) {
            let (depth_a, depth_b) = (turn(from, to, a), turn(from, to, b));
            kept.extend((depth_a >= 0.0).then_some(a));
            if depth_a * depth_b < 0.0 {
                let share = depth_a / (depth_a - depth_b);
                kept.push([0, 1].map(|axis| a[axis] + (b[axis] - a[axis]) * share));
            }
        }
        kept
    })
}
