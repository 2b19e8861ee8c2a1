//! A* over tiles, in eight directions without cutting corners, one expansion at a time.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::TileRect;

type Tile = (i32, i32);

// 577 / 408 is the square root of two to six digits, and the longest route's cost fits a u32.
const STRAIGHT: u32 = 408;
const DIAGONAL: u32 = 577;

/// Four straight steps in turn; diagonal `4 + n` lies between straight `n` and the next.
const STEPS: [Tile; 8] = [
    (1, 0),
    (0, 1),
    (-1, 0),
    (0, -1),
    (1, 1),
    (-1, 1),
    (-1, -1),
    (1, -1),
];

/// What is known of a tile. It counts only if `search` is the current one, so nothing is cleared
/// between searches.
///
/// Its parts are the cost, that search, the index in `STEPS` of the step that led here, and whether
/// it is expanded. A `Vec` of zeroed tuples, unlike structs, takes memory only where it is written.
type TileCost = (u32, u16, u8, bool);

pub(super) enum Expansion {
    Continues,
    FoundGoal,
    Exhausted,
}

#[derive(Default)]
pub(super) struct Search {
    number: u16,
    /// The tiles that are searched: the first, and how many there are along each axis.
    origin: Tile,
    width: u32,
    height: u32,
    start: Tile,
    goal: Tile,
    costs: Vec<TileCost>,
    /// Ordered by estimated total cost, then by nearness to the goal, then by the tile's index.
    frontier: BinaryHeap<Reverse<(u64, u32)>>,
}

impl Search {
    pub fn begin(&mut self, area: TileRect, start: Tile, goal: Tile) {
        let (width, height) = area.size();
        let tiles = (width * height) as usize;
        if self.costs.len() < tiles || self.number == u16::MAX {
            self.costs = vec![TileCost::default(); tiles];
            self.number = 0;
        }
        self.number += 1;
        (self.origin, self.width, self.height) = (area.first, width, height);
        (self.start, self.goal) = (start, goal);
        self.frontier.clear();
        self.reach(start, 0, 0);
    }

    pub fn expand(&mut self, is_blocked: impl Fn(i32, i32) -> bool) -> Expansion {
        let Some(Reverse((_, index))) = self.frontier.pop() else {
            return Expansion::Exhausted;
        };
        let (cost, .., ref mut is_expanded) = self.costs[index as usize];
        if std::mem::replace(is_expanded, true) {
            return Expansion::Continues;
        }
        let (i, j) = ((index % self.width) as i32, (index / self.width) as i32);
        let (i, j) = (i + self.origin.0, j + self.origin.1);
        if (i, j) == self.goal {
            return Expansion::FoundGoal;
        }
        let mut is_open = [false; 8];
        for (step, &(di, dj)) in STEPS.iter().enumerate() {
            let is_straight = step < 4;
            is_open[step] = (is_straight || is_open[step - 4] && is_open[(step + 1) % 4])
                && self.includes((i + di, j + dj))
                && !is_blocked(i + di, j + dj);
            if is_open[step] {
                let added = if is_straight { STRAIGHT } else { DIAGONAL };
                self.reach((i + di, j + dj), cost + added, step as u8);
            }
        }
        Expansion::Continues
    }

    /// The tile before this one on the best route from the start.
    pub fn tile_before(&self, tile: Tile) -> Option<Tile> {
        let (_, _, step, _) = self.costs[self.index(tile) as usize];
        let (di, dj) = STEPS[usize::from(step)];
        (tile != self.start).then_some((tile.0 - di, tile.1 - dj))
    }

    fn reach(&mut self, tile: Tile, cost: u32, step: u8) {
        let index = self.index(tile);
        let (least, search, ..) = self.costs[index as usize];
        if search == self.number && least <= cost {
            return;
        }
        self.costs[index as usize] = (cost, self.number, step, false);
        let (across, down) = (tile.0.abs_diff(self.goal.0), tile.1.abs_diff(self.goal.1));
        let left = across.min(down) * DIAGONAL + across.abs_diff(down) * STRAIGHT;
        self.frontier.push(Reverse((
            u64::from(cost + left) << 32 | u64::from(left),
            index,
        )));
    }

    fn includes(&self, (i, j): Tile) -> bool {
        ((i - self.origin.0) as u32) < self.width && ((j - self.origin.1) as u32) < self.height
    }

    fn index(&self, (i, j): Tile) -> u32 {
        (j - self.origin.1) as u32 * self.width + (i - self.origin.0) as u32
    }
}
