//! Whether a level's size makes sense in metres.

use anyhow::{Result, ensure};
use evershard_protocol::terrain::MESH_LIMIT;
use glam::Vec3;

use super::scene::{Bounds, Marker, Triangle};
use crate::Agent;

/// In metres.
const MAX_SIDE: f32 = 4096.0;
/// In the agent's heights. Few levels are this wide with most of their walls this high.
const DOUBTFUL_SIDE: f32 = 100.0;
const DOUBTFUL_WALL: f32 = 10.0;

pub(super) const IF_IN_CENTIMETRES: &str =
    "If it is in centimetres, export it in metres, with a scale of 0.01";

pub(super) fn check(bounds: Bounds) -> Result<()> {
    let Vec3 { x, y, z } = bounds.size();
    ensure!(
        bounds.size().max_element() <= MAX_SIDE,
        "it measures {x:.0} x {y:.0} x {z:.0} m, and the limit is {MAX_SIDE} a side. {IF_IN_CENTIMETRES}"
    );
    ensure!(
        bounds.min.abs().max(bounds.max.abs()).max_element() <= MESH_LIMIT,
        "it is further from the origin than the limit of {MESH_LIMIT} m"
    );
    Ok(())
}

pub(super) fn check_markers(markers: &[Marker]) -> Result<()> {
    for Marker {
        name,
        transform,
        bounds,
        ..
    } in markers
    {
        let corners = bounds
            .iter()
            .flat_map(|it| [it.min.to_array(), it.max.to_array()]);
        let mut numbers = corners.flatten().chain(transform.to_cols_array());
        ensure!(
            numbers.all(|it| it.abs() <= MESH_LIMIT),
            "node {name:?} reaches further from the origin than the limit of {MESH_LIMIT} m"
        );
    }
    Ok(())
}

/// The largest upward part of a normal: of a wall, and of anything that is not level.
pub(super) const WALLS: f32 = 0.1;
pub(super) const SLOPES: f32 = 0.99;

/// Why it seems to be in centimetres, if it does, by the height of its [`WALLS`] or its [`SLOPES`].
/// Slopes prove less, since real hills may be cut into large triangles.
pub(super) fn doubt(
    triangles: &[Triangle],
    bounds: Bounds,
    agent: &Agent,
    faces: f32,
) -> Option<String> {
    let Vec3 { x, z, .. } = bounds.size();
    if x.max(z) < DOUBTFUL_SIDE * agent.height {
        return None;
    }
    let height = |&[a, b, c]: &Triangle| a.y.max(b.y).max(c.y) - a.y.min(b.y).min(c.y);
    let is_wall = |&&[a, b, c]: &&Triangle| (b - a).cross(c - a).normalize().y.abs() < faces;
    let mut walls = Vec::from_iter(triangles.iter().filter(is_wall).map(height));
    let middle = walls.len().checked_sub(1)? / 2;
    let wall = *walls.select_nth_unstable_by(middle, f32::total_cmp).1;
    (wall >= DOUBTFUL_WALL * agent.height).then(|| {
        format!(
            "it seems to be in centimetres: it is {x:.0} by {z:.0} across, and a typical face is \
             {wall:.0} high. Export it in metres, with a scale of 0.01"
        )
    })
}
