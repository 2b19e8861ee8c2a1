//! Pulls a way through a row of openings taut.

use super::{
    geometry::{Vec2, side},
    parts::Opening,
};

/// What a walker at the apex can see through the openings so far.
#[derive(Clone, Copy)]
pub(super) struct Funnel {
    pub apex: Vec2,
    right: Vec2,
    left: Vec2,
    /// The length of the way to the apex.
    pub length: f64,
}

impl Funnel {
    pub fn new(apex: Vec2, length: f64) -> Self {
        Self {
            apex,
            right: apex,
            left: apex,
            length,
        }
    }

    /// The corner that hides the whole of an opening.
    fn corner_before(&self, right: Vec2, left: Vec2) -> Option<Vec2> {
        if side(self.apex, self.left, right) > 0.0 {
            Some(self.left)
        } else {
            (side(self.apex, self.right, left) < 0.0).then_some(self.right)
        }
    }

    fn narrow(&mut self, right: Vec2, left: Vec2) {
        if side(self.apex, self.right, right) >= 0.0 {
            self.right = right;
        }
        if side(self.apex, self.left, left) <= 0.0 {
            self.left = left;
        }
    }

    /// The funnel beyond one more opening. It turns at most one corner, so its length is an estimate.
    pub fn through(mut self, right: Vec2, left: Vec2) -> Self {
        if let Some(corner) = self.corner_before(right, left) {
            self = Self::new(corner, self.length + self.apex.distance(corner));
        }
        self.narrow(right, left);
        self
    }

    /// The length of the way to a point beyond the last opening.
    pub fn length_to(self, point: Vec2) -> f64 {
        let last = self.through(point, point);
        last.length + last.apex.distance(point)
    }
}

/// Each turn of the shortest way, and then `to`: with the number of openings that are before it.
pub(super) fn turns(from: Vec2, openings: &[Opening], to: Vec2) -> Vec<(Vec2, usize)> {
    let (mut turns, mut funnel) = (Vec::new(), Funnel::new(from, 0.0));
    let (mut index, mut right_index, mut left_index) = (0, 0, 0);
    while index <= openings.len() {
        let (right, left) = openings
            .get(index)
            .map_or((to, to), |it| (it.right, it.left));
        index += 1;
        if let Some(corner) = funnel.corner_before(right, left) {
            index = if corner == funnel.left {
                left_index
            } else {
                right_index
            };
            turns.push((corner, index));
            funnel = Funnel::new(corner, 0.0);
            continue;
        }
        funnel.narrow(right, left);
        right_index = if funnel.right == right {
            index
        } else {
            right_index
        };
        left_index = if funnel.left == left {
            index
        } else {
            left_index
        };
    }
    turns.push((to, openings.len()));
    turns
}
