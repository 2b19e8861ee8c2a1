//! Which cell a point is in, and the nearest place to stand.

use std::collections::BTreeSet;

use super::{
    MESH_LIMIT, NavMesh,
    geometry::{Rect, Vec2},
    parts::{Cell, Place},
};
use crate::terrain::{PathError, Point};

/// A point this near to a cell is in it. That covers the rounding of positions on the wire.
pub(super) const EDGE_TOLERANCE: f64 = 1.0 / 32.0;
/// A point this far above or below a cell is on it.
const HEIGHT_TOLERANCE: f64 = 0.5;
/// How far from the mesh a destination may be, such as a click at the foot of a wall.
pub(super) const SNAP_REACH: f64 = 2.0;
/// How many polygons are looked at for the way out of an obstacle.
const MAX_EXIT_POLYGONS: usize = 256;

impl NavMesh {
    pub(super) fn place(&self, cell: Cell, at: Vec2) -> Place {
        let y = self.polygon(cell.polygon).height(at);
        Place { cell, at, y }
    }

    /// Of each cell's nearest place within `reach` along the ground, the cheapest. `cost` is given
    /// the squared distance along the ground, and the difference in height.
    fn cheapest(
        &self,
        point: Point,
        reach: f64,
        cost: impl Fn(f64, f64) -> Option<f64>,
    ) -> Option<Place> {
        let (target, mut best) = (Vec2::from(point), None::<(f64, Place)>);
        let area = Rect::near(target, reach);
        let polygons = self.shape.tree.touching(area);
        for (cell, piece) in polygons.flat_map(|polygon| self.cells(polygon)) {
            if !piece.bounds.touches(&area) {
                continue;
            }
            let at = target.nearest_in(&piece.outline);
            let squared = target.squared_distance(at);
            if squared <= reach * reach
                && let place = self.place(cell, at)
                && let Some(cost) = cost(squared, place.y - f64::from(point.y))
                && best.is_none_or(|(least, known)| (cost, cell) < (least, known.cell))
            {
                best = Some((cost, place));
            }
        }
        best.map(|(_, place)| place)
    }

    /// Where a walker at this point stands, if it stands on the mesh.
    pub(super) fn locate(&self, point: Point) -> Option<Place> {
        // The height decides only between cells that touch, as a ramp and the floor beside it may.
        let cost = |squared, rise: f64| {
            (rise.abs() <= HEIGHT_TOLERANCE).then_some(squared + rise * rise / 1024.0)
        };
        self.cheapest(point, EDGE_TOLERANCE, cost)
    }

    /// The nearest place within `reach` along the ground. Height counts for less than distance,
    /// since a point is often given at a guessed height.
    pub(super) fn nearest(&self, point: Point, reach: f64) -> Option<Place> {
        let cost = |squared, rise: f64| Some(squared + rise * rise / 4.0);
        let near = self.cheapest(point, reach, cost)?;
        // On a slope, the place that is right under the point is not the nearest.
        let under = self.trace(near, point.into()).map(|(end, _)| end);
        Some(under.unwrap_or(near))
    }

    pub(super) fn snap_to_place(&self, point: Point) -> Result<Place, PathError> {
        if !point.is_finite() {
            return Err(PathError::NotFinite);
        }
        let near = || self.locate(self.bare().nearest(point, SNAP_REACH)?.point());
        (self.locate(point).or_else(near)).ok_or_else(|| match self.contains(point) {
            true => PathError::Blocked,
            false => PathError::OutOfMap,
        })
    }

    /// Whether the point is within the mesh's bounds, as seen from above.
    pub(super) fn contains(&self, point: Point) -> bool {
        let area = Rect::near(point.into(), EDGE_TOLERANCE);
        self.shape.tree.bounds().touches(&area)
    }

    pub(in crate::terrain) fn is_in_obstacle(&self, point: Point) -> bool {
        self.has_obstacles() && self.locate(point).is_none() && self.bare().is_free(point)
    }

    pub(in crate::terrain) fn is_free(&self, point: Point) -> bool {
        self.locate(point).is_some()
    }

    pub(in crate::terrain) fn snap(&self, point: Point) -> Result<Point, PathError> {
        self.snap_to_place(point).map(Place::point)
    }

    pub(in crate::terrain) fn nearest_free(&self, point: Point) -> Option<Point> {
        if !point.is_finite() {
            return None;
        }
        let point = self.link_end(point).unwrap_or(point);
        let within = |it: f32| it.clamp(-MESH_LIMIT, MESH_LIMIT);
        let point = Point::xyz(within(point.x), within(point.y), within(point.z));
        let bare = self.bare();
        let mut reaches = std::iter::successors(Some(SNAP_REACH), |it| Some(it * 4.0));
        let near = || reaches.find_map(|reach| bare.nearest(point, reach));
        let place = bare.locate(point).or_else(near)?;
        (self.locate(place.point()).or_else(|| self.way_out(place))).map(Place::point)
    }

    /// Spreads across edges, nearest polygon first, so it stays on the storey.
    fn way_out(&self, inside: Place) -> Option<Place> {
        let reach = |outline: &[Vec2]| inside.at.distance(inside.at.nearest_in(outline));
        // Distances are not negative, so their bits sort as they do.
        let mut pending = BTreeSet::from([(0, inside.cell.polygon)]);
        let (mut seen, mut best) = (BTreeSet::from([inside.cell.polygon]), None::<(f64, Cell)>);
        while let Some((distance, polygon)) = pending.pop_first()
            && seen.len() <= MAX_EXIT_POLYGONS
            && best.is_none_or(|(least, _)| f64::from_bits(distance) < least)
        {
            for (cell, piece) in self.cells(polygon) {
                let distance = reach(&piece.outline);
                if best.is_none_or(|(least, _)| distance < least) {
                    best = Some((distance, cell));
                }
            }
            for &next in self.polygon(polygon).neighbours.iter().flatten() {
                if seen.insert(next) {
                    pending.insert((reach(&self.polygon(next).whole.outline).to_bits(), next));
                }
            }
        }
        best.map(|(_, cell)| self.place(cell, inside.at.nearest_in(&self.piece(cell).outline)))
    }
}
