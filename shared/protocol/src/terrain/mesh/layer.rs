//! Obstacles and portals cut the polygons that they touch into convex pieces.
//!
//! A change affects only the polygons under it, and each is cut when it is next walked on.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use super::{
    geometry::{Rect, Vec2, area, clip},
    parts::Piece,
};

const LEAST_AREA: f64 = 1e-8;

/// What lies over a mesh.
#[derive(Clone, Default)]
pub(super) struct Layer {
    pub cuts: BTreeMap<u32, Arc<Cut>>,
    pub obstacles: usize,
}

/// What lies over one polygon.
#[derive(Default)]
pub(super) struct Cut {
    /// Each with its portal's index, or `None` for an obstacle.
    pub areas: Vec<(Rect, Option<u32>)>,
    pub pieces: OnceLock<Vec<Piece>>,
}

impl Clone for Cut {
    /// It is cloned only to be changed, which outdates the pieces.
    fn clone(&self) -> Self {
        Self {
            areas: self.areas.clone(),
            pieces: OnceLock::new(),
        }
    }
}

impl Cut {
    /// Sweeps along x, so the pieces do not depend on the order in which obstacles came.
    pub fn apply(&self, whole: &Piece) -> Vec<Piece> {
        let mut areas = self.areas.clone();
        let key = |(it, portal): &(Rect, _)| (it.low.x, it.low.z, it.high.x, it.high.z, *portal);
        areas.sort_by(|one, other| key(one).partial_cmp(&key(other)).expect("they are finite"));
        let (mut done, mut open) = (Vec::new(), vec![whole.clone()]);
        for (rect, portal) in areas {
            for piece in std::mem::take(&mut open) {
                if piece.bounds.high.x <= rect.low.x {
                    done.push(piece);
                } else if piece.bounds.touches(&rect) && has_area(&rect.clip(&piece.outline)) {
                    split(piece, rect, portal, &mut open);
                } else {
                    open.push(piece);
                }
            }
        }
        done.extend(open);
        done
    }
}

pub(super) fn has_area(outline: &[Vec2]) -> bool {
    area(outline) > LEAST_AREA
}

/// Adds what is outside each side of `rect`, and what is inside if it is a portal's.
fn split(piece: Piece, rect: Rect, portal: Option<u32>, pieces: &mut Vec<Piece>) {
    let mut rest = piece.outline;
    for side in 0..4 {
        let outside = clip(&rest, |point| -rect.depth(side, point));
        pieces.extend(has_area(&outside).then(|| Piece::new(outside, piece.portal)));
        rest = clip(&rest, |point| rect.depth(side, point));
    }
    pieces.extend(portal.map(|_| Piece::new(rest, portal)));
}
