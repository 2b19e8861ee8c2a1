//! The cells of a mesh as obstacles come and go, and the openings between them.

use std::sync::{Arc, OnceLock};

use super::{
    NavMesh,
    geometry::{Rect, Vec2, edges, side},
    layer::{Cut, has_area},
    parts::{Cell, Opening, Piece},
};
use crate::terrain::{Obstacle, Point};

/// An obstacle is grown by at least this, so that it is too thick for rounding to pass.
const LEAST_MARGIN: f32 = 0.125;
/// How far a route keeps from a portal.
const PORTAL_MARGIN: f32 = 0.25;
/// Edges that are nearer than this are on one line.
const SAME_LINE: f64 = 1e-6;
const LEAST_OPENING: f64 = 1e-4;

impl NavMesh {
    /// The same mesh, with the portals that routes keep off.
    #[doc(hidden)]
    #[must_use]
    pub fn with_portals(mut self, portals: impl IntoIterator<Item = Obstacle>) -> Self {
        for (index, portal) in (0..).zip(portals) {
            let (rect, polygons) = self.under(portal, PORTAL_MARGIN, Obstacle::PORTAL_HEADROOM);
            self.change(&polygons, |areas| areas.push((rect, Some(index))));
        }
        self
    }

    pub(in crate::terrain) fn add_obstacle(&mut self, obstacle: Obstacle) {
        let (rect, polygons) = self.under_obstacle(obstacle);
        self.change(&polygons, |areas| areas.push((rect, None)));
    }

    pub(in crate::terrain) fn remove_obstacle(&mut self, obstacle: Obstacle) {
        let (rect, polygons) = self.under_obstacle(obstacle);
        self.change(&polygons, |areas| {
            if let Some(index) = areas.iter().position(|it| *it == (rect, None)) {
                areas.swap_remove(index);
            }
        });
    }

    pub(in crate::terrain) fn has_obstacle_within(&self, point: Point, reach: f32) -> bool {
        let area = Rect::near(point.into(), reach.into());
        let cut = |polygon| self.layer.as_ref()?.cuts.get(&polygon);
        let mut areas = (self.shape.tree.touching(area).filter_map(cut)).flat_map(|it| &it.areas);
        areas.any(|(rect, portal)| portal.is_none() && rect.touches(&area))
    }

    /// How far a walker keeps from an obstacle.
    pub(in crate::terrain) fn margin(&self) -> f32 {
        self.shape.data.agent_radius.max(LEAST_MARGIN)
    }

    fn under_obstacle(&self, obstacle: Obstacle) -> (Rect, Vec<u32>) {
        self.under(obstacle, self.margin(), self.shape.data.agent_height)
    }

    /// A box's area with a margin, and the polygons of its storey that this overlaps.
    fn under(&self, solid: Obstacle, margin: f32, headroom: f32) -> (Rect, Vec<u32>) {
        let [low, high] = solid.reach(headroom);
        let rect = Rect::around([low.into(), high.into()]).grown(margin.into());
        let is_under = |&index: &u32| {
            let polygon = self.polygon(index);
            let part = rect.clip(&polygon.whole.outline);
            let mut heights = part.iter().map(|&corner| polygon.height(corner));
            has_area(&part)
                && heights.clone().any(|y| y >= low.y.into())
                && heights.any(|y| y <= high.y.into())
        };
        let is_finite = low.is_finite() && high.is_finite();
        let touched = self.shape.tree.touching(rect).take_while(|_| is_finite);
        (rect, touched.filter(is_under).collect())
    }

    fn change(&mut self, polygons: &[u32], edit: impl Fn(&mut Vec<(Rect, Option<u32>)>)) {
        let obstacles = |cut: &Cut| cut.areas.iter().filter(|it| it.1.is_none()).count();
        for &polygon in polygons {
            let layer = Arc::make_mut(self.layer.get_or_insert_default());
            let cut = Arc::make_mut(layer.cuts.entry(polygon).or_default());
            layer.obstacles -= obstacles(cut);
            edit(&mut cut.areas);
            layer.obstacles += obstacles(cut);
            cut.pieces = OnceLock::new();
            if cut.areas.is_empty() {
                layer.cuts.remove(&polygon);
            }
        }
    }

    fn cut(&self, polygon: u32) -> Option<&[Piece]> {
        let cut = self.layer.as_ref()?.cuts.get(&polygon)?;
        Some((cut.pieces).get_or_init(|| cut.apply(&self.polygon(polygon).whole)))
    }

    pub(super) fn pieces(&self, polygon: u32) -> &[Piece] {
        (self.cut(polygon)).unwrap_or(std::slice::from_ref(&self.polygon(polygon).whole))
    }

    pub(super) fn piece(&self, cell: Cell) -> &Piece {
        &self.pieces(cell.polygon)[cell.piece as usize]
    }

    pub(super) fn cells(&self, polygon: u32) -> impl Iterator<Item = (Cell, &Piece)> {
        let cells = (0..).map(move |piece| Cell { polygon, piece });
        cells.zip(self.pieces(polygon))
    }

    /// Visits each way out of a cell, always in the same order.
    pub(super) fn openings(&self, cell: Cell, mut visit: impl FnMut(Opening)) {
        let (own, neighbours) = (self.piece(cell), &self.polygon(cell.polygon).neighbours);
        let surroundings = own.bounds.grown(SAME_LINE);
        let near = |polygon| {
            let cells = self.cells(polygon);
            cells
                .filter(move |(other, piece)| *other != cell && piece.bounds.touches(&surroundings))
        };
        if self.cut(cell.polygon).is_some() {
            let mut polygons = Vec::from_iter(neighbours.iter().flatten().copied());
            polygons.push(cell.polygon);
            polygons.sort_unstable();
            polygons.dedup();
            for (into, piece) in polygons.into_iter().flat_map(near) {
                edges(&own.outline).for_each(|edge| overlaps(edge, into, piece, &mut visit));
            }
            return;
        }
        for ((right, left), &neighbour) in edges(&own.outline).zip(neighbours) {
            let Some(polygon) = neighbour else { continue };
            if self.cut(polygon).is_some() {
                near(polygon).for_each(|(into, it)| overlaps((right, left), into, it, &mut visit));
            } else if right != left {
                let into = Cell { polygon, piece: 0 };
                visit(Opening { into, right, left });
            }
        }
    }
}

/// Visits the parts of an edge that the piece on its other side has too.
fn overlaps((a, b): (Vec2, Vec2), into: Cell, piece: &Piece, visit: &mut impl FnMut(Opening)) {
    let length = a.distance(b);
    let is_on_line = |point| side(a, b, point).abs() <= SAME_LINE * length;
    for (c, d) in edges(&piece.outline).filter(|&(c, d)| is_on_line(c) && is_on_line(d)) {
        let (start, end) = (d.fraction_along(a, b), c.fraction_along(a, b));
        if (end.min(1.0) - start.max(0.0)) * length > LEAST_OPENING {
            visit(Opening {
                into,
                right: if start > 0.0 { d } else { a },
                left: if end < 1.0 { c } else { b },
            });
        }
    }
}
