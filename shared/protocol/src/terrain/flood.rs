//! Visits the tiles that can be reached from a point, nearest first.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap},
};

use super::Point;

type Tile = (i32, i32);

/// Its memory grows with the tiles that it has seen, not with the map.
pub(super) struct Flood {
    origin: Point,
    seen: BTreeSet<Tile>,
    /// By the bits of the distance, which sort as the distance does.
    frontier: BinaryHeap<Reverse<(u32, Tile)>>,
}

impl Flood {
    pub fn new(origin: Point) -> Self {
        Self {
            origin,
            seen: [origin.tile()].into(),
            frontier: [Reverse((0, origin.tile()))].into(),
        }
    }

    pub fn tiles_seen(&self) -> usize {
        self.seen.len()
    }

    /// The next tile, or `None` once all have been visited.
    pub fn spread(&mut self, is_blocked: impl Fn(i32, i32) -> bool) -> Option<Tile> {
        let Reverse((_, (i, j))) = self.frontier.pop()?;
        for next @ (i, j) in [(i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)] {
            if !is_blocked(i, j) && self.seen.insert(next) {
                let distance = self.origin.distance(Point::tile_centre(i, j));
                self.frontier.push(Reverse((distance.to_bits(), next)));
            }
        }
        Some((i, j))
    }
}
