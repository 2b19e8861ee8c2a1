//! Jumps and ladders. A walker on a link is in the air, and has to get to an end of it.

use std::collections::BTreeSet;

use super::{
    MeshError, NavMesh, OffMeshLink,
    parts::{Crossing, Place},
    places::{EDGE_TOLERANCE, SNAP_REACH},
};
use crate::terrain::Point;

impl Crossing {
    fn passes(&self, point: Point) -> bool {
        let (from, to) = (self.from.point(), self.to.point());
        let whole = from.precise_distance_3d(to);
        let share = (from.precise_distance_3d(point) / whole).min(1.0);
        point.precise_distance_3d(from.toward(to, share)) <= 2.0 * EDGE_TOLERANCE
    }
}

impl NavMesh {
    /// Sorted by the polygon that they start on.
    pub(super) fn resolve_links(&self) -> Result<Vec<Crossing>, MeshError> {
        let place = |end: Point| {
            let place = self.snap_to_place(end).ok();
            (place.filter(|it| it.point().precise_distance_3d(end) <= SNAP_REACH))
                .ok_or(MeshError::LinkEnd(end))
        };
        let mut all = Vec::new();
        for &OffMeshLink {
            from,
            to,
            both_ways,
        } in &self.shape.data.links
        {
            let (from, to) = (place(from)?, place(to)?);
            all.push(Crossing { from, to });
            all.extend(both_ways.then_some(Crossing { from: to, to: from }));
        }
        all.sort_by_key(|it| it.from.cell.polygon);
        Ok(all)
    }

    /// Each with its index.
    pub(super) fn links_from(&self, polygon: u32) -> impl Iterator<Item = (usize, &Crossing)> {
        let first = (self.links).partition_point(|it| it.from.cell.polygon < polygon);
        let rest = (first..).zip(&self.links[first..]);
        rest.take_while(move |(_, it)| it.from.cell.polygon == polygon)
    }

    /// Where a walker gets down, if it is in the air on a link: at the nearest end that it may go to.
    pub fn link_end(&self, point: Point) -> Option<Point> {
        let ends = (self.links.iter().filter(|it| it.passes(point))).map(|it| it.to.point());
        let nearer = |best: Point, end: Point| match point.precise_distance_3d(end)
            < point.precise_distance_3d(best)
        {
            true => end,
            false => best,
        };
        ends.reduce(nearer).filter(|_| !self.bare().is_free(point))
    }

    /// The end of the link that this leg follows, unless an obstacle covers it.
    pub(super) fn follow_link(&self, from: Point, to: Point) -> Option<Place> {
        let is_followed = |it: &Crossing| {
            it.to.point().precise_distance_3d(to) <= EDGE_TOLERANCE && it.passes(from)
        };
        (self.links.iter().any(is_followed)).then(|| self.locate(to))?
    }

    /// Whether edges and links lead from one polygon to another, whatever the obstacles.
    pub(super) fn are_connected(&self, from: u32, to: u32) -> bool {
        let island = |polygon| self.polygon(polygon).island;
        let (start, goal) = (island(from), island(to));
        if start == goal {
            return true;
        }
        let islands = |it: &Crossing| (island(it.from.cell.polygon), island(it.to.cell.polygon));
        let bridges = BTreeSet::from_iter(self.links.iter().map(islands));
        let (mut seen, mut pending) = (BTreeSet::from([start]), vec![start]);
        while let Some(at) = pending.pop() {
            let next = bridges.range((at, 0)..=(at, u32::MAX)).map(|it| it.1);
            pending.extend(next.filter(|&it| seen.insert(it)));
        }
        seen.contains(&goal)
    }
}
