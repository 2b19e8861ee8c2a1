//! Straight legs, as seen from above, and the heights along them.
//!
//! A path on a mesh has a waypoint wherever the slope changes. So walking one needs no mesh, and
//! costs what it does on a grid.

use std::collections::BTreeSet;

use super::{
    NavMesh,
    geometry::{Vec2, approach, crossing, edges},
    parts::{Cell, Opening, Place},
    places::EDGE_TOLERANCE,
};
use crate::terrain::{MAX_PATH_LENGTH, MAX_WAYPOINTS, PathError, Point};

/// How far outside the cells a leg may pass, which leaves room for the walker's rounding.
const GRAZE: f64 = EDGE_TOLERANCE / 2.0;
/// How far above or below the surface a path may be.
const HEIGHT_ERROR: f64 = 1.0 / 16.0;
/// Waypoints are at most this far apart, since rounding carries a walker off a long leg.
const LONGEST_LEG: f64 = 32.0;

impl NavMesh {
    /// Follows the surface in a straight line, to whichever storey that leads to. Returns the end
    /// and the openings on the way, unless a wall is in between.
    pub(super) fn trace(&self, from: Place, to: Vec2) -> Option<(Place, Vec<Opening>)> {
        let end_in = |cell| to.nearest_in(&self.piece(cell).outline);
        let openings = self.follow(from, to, GRAZE, |cell| end_in(cell).distance(to) <= GRAZE)?;
        let cell = openings.last().map_or(from.cell, |it| it.into);
        Some((self.place(cell, end_in(cell)), openings))
    }

    /// The openings between two places, if a straight line passes within `graze` of each.
    pub(super) fn between(&self, from: Place, to: Place, graze: f64) -> Option<Vec<Opening>> {
        self.follow(from, to.at, graze, |cell| cell == to.cell)
    }

    fn follow(
        &self,
        from: Place,
        to: Vec2,
        graze: f64,
        is_end: impl Fn(Cell) -> bool,
    ) -> Option<Vec<Opening>> {
        // Each cell that the line touches, with the index of the one that it was entered from.
        let mut touched = Vec::<(Opening, Option<usize>)>::new();
        let (mut seen, mut index) = (BTreeSet::new(), None::<usize>);
        loop {
            let cell = index.map_or(from.cell, |it| touched[it].0.into);
            if is_end(cell) {
                let back = std::iter::successors(index, |&it| touched[it].1);
                let mut openings = Vec::from_iter(back.map(|it| touched[it].0));
                openings.reverse();
                return Some(openings);
            }
            self.openings(cell, |opening| {
                if opening.into != from.cell
                    && approach(from.at, to, opening.right, opening.left).1 <= graze
                    && seen.insert(opening.into)
                {
                    touched.push((opening, index));
                }
            });
            index = Some(index.map_or(0, |it| it + 1));
            touched.get(index?)?;
        }
    }

    /// Appends the waypoints of a leg that starts in `cell` and passes through `openings`.
    pub(super) fn drape(
        &self,
        (from, to): (Point, Vec2),
        (mut cell, openings): (Cell, &[Opening]),
        path: &mut Vec<Point>,
    ) {
        let (start, length) = (Vec2::from(from), Vec2::from(from).distance(to));
        // The profile of the ground: fractions of the way, each with its height.
        let mut profile = vec![(0.0, f64::from(from.y))];
        for exit in openings.iter().map(Some).chain([None]) {
            let (polygon, known) = (self.polygon(cell.polygon), profile.len());
            let enters = profile[known - 1].0;
            let leaves = exit.map_or(1.0, |it| {
                approach(start, to, it.right, it.left).0.max(enters)
            });
            for ((a, at_a), (b, at_b)) in polygon.surface.iter().flat_map(|it| edges(it)) {
                if let Some(share) = crossing(start, to, a, b)
                    && enters < share
                    && share < leaves
                {
                    let along = start.toward(to, share).fraction_along(a, b);
                    profile.push((share, at_a + (at_b - at_a) * along));
                }
            }
            profile[known..].sort_by(|one, other| one.0.total_cmp(&other.0));
            profile.push((leaves, polygon.height(start.toward(to, leaves))));
            cell = exit.map_or(cell, |it| it.into);
        }
        let mut before = profile[0];
        for (share, y) in simplify(&profile) {
            let parts = ((share - before.0) * length / LONGEST_LEG).ceil().max(1.0);
            path.extend((0..parts as u32).rev().map(|left| {
                let back = f64::from(left) / parts;
                let at = to.toward(start, 1.0 - share + (share - before.0) * back);
                at.at_height(y + (before.1 - y) * back)
            }));
            before = (share, y);
        }
    }

    pub(in crate::terrain) fn is_clear(&self, from: Point, to: Point) -> bool {
        let ends = self.locate(from).zip(self.locate(to));
        ends.is_some_and(|(from, to)| self.between(from, to, GRAZE).is_some())
    }

    pub(in crate::terrain) fn is_safe(&self, from: Point, to: Point) -> bool {
        self.is_clear(from, to) || self.follow_link(from, to).is_some()
    }

    /// A waypoint's height counts only if the leg can lead there. Otherwise the surface gives it.
    pub(in crate::terrain) fn check_path(
        &self,
        from: Point,
        waypoints: &[Point],
    ) -> Result<Vec<Point>, PathError> {
        if waypoints.len() > MAX_WAYPOINTS {
            return Err(PathError::TooManyWaypoints);
        }
        let (mut path, mut place, mut length) = (vec![from], self.locate(from), 0.0);
        for &waypoint in waypoints {
            let previous = path[path.len() - 1];
            length += previous.distance(waypoint);
            if !previous.is_finite() || !waypoint.is_finite() {
                return Err(PathError::NotFinite);
            } else if !self.contains(waypoint) {
                return Err(PathError::OutOfMap);
            } else if length > MAX_PATH_LENGTH {
                return Err(PathError::TooLong);
            } else if let Some(end) = self.follow_link(previous, waypoint) {
                path.push(waypoint);
                place = Some(end);
                continue;
            }
            let start = place.ok_or(PathError::StartBlocked)?;
            let as_given = |end| Some((end, self.between(start, end, GRAZE)?));
            let (end, openings) = (self.locate(waypoint).and_then(as_given))
                .or_else(|| self.trace(start, waypoint.into()))
                .ok_or(PathError::CrossesWall)?;
            self.drape((previous, end.at), (start.cell, &openings), &mut path);
            place = Some(end);
        }
        path.dedup();
        Ok(path.split_off(1))
    }
}

/// Some of the samples after the first, such that straight lines between them pass near all others.
fn simplify(profile: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let (mut kept, mut anchor) = (Vec::new(), profile[0]);
    // The slopes from the anchor that pass near every sample since.
    let mut slopes = (f64::NEG_INFINITY, f64::INFINITY);
    for pair in profile.windows(2) {
        let (before, (share, y)) = (pair[0], pair[1]);
        let slope = (y - anchor.1) / (share - anchor.0);
        if slope < slopes.0 || slope > slopes.1 {
            kept.push(before);
            (anchor, slopes) = (before, (f64::NEG_INFINITY, f64::INFINITY));
        }
        let (run, rise) = (share - anchor.0, y - anchor.1);
        if run > 0.0 {
            slopes.0 = slopes.0.max((rise - HEIGHT_ERROR) / run);
            slopes.1 = slopes.1.min((rise + HEIGHT_ERROR) / run);
        }
    }
    kept.extend(profile.last());
    kept
}
