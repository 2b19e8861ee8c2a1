//! The tiles of portals, which a route keeps off.

use std::sync::OnceLock;

use super::Point;

/// A shape must reach this far into a tile to cover it, so that an edge drawn on a grid line stays
/// on its own side after rounding.
#[doc(hidden)]
pub const OVERLAP: f32 = 1.0 / 512.0;

/// A rectangle of whole tiles.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TileRect {
    pub(super) first: (i32, i32),
    pub(super) last: (i32, i32),
}

impl TileRect {
    /// The tiles that an area overlaps. A point covers the tile that holds it.
    pub fn covering(x: f32, z: f32, width: f32, height: f32) -> Self {
        let far = |start: f32, extent: f32| (start + OVERLAP).max(start + extent - OVERLAP);
        Self {
            first: Point::new(x + OVERLAP, z + OVERLAP).tile(),
            last: Point::new(far(x, width), far(z, height)).tile(),
        }
    }

    /// Whether it has this tile.
    pub fn contains(self, (i, j): (i32, i32)) -> bool {
        (self.first.0..=self.last.0).contains(&i) && (self.first.1..=self.last.1).contains(&j)
    }

    /// The smallest that holds both points.
    pub(super) fn spanning(one: Point, other: Point) -> Self {
        Self {
            first: Point::new(one.x.min(other.x), one.z.min(other.z)).tile(),
            last: Point::new(one.x.max(other.x), one.z.max(other.z)).tile(),
        }
    }

    pub(super) fn grown(self, tiles: i32) -> Self {
        let moved = |(i, j): (i32, i32), by| (i.saturating_add(by), j.saturating_add(by));
        Self {
            first: moved(self.first, -tiles),
            last: moved(self.last, tiles),
        }
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        let reaches =
            |one: Self, other: Self| one.last.0 >= other.first.0 && one.last.1 >= other.first.1;
        reaches(self, other) && reaches(other, self)
    }

    /// Where a tile comes among its own, row by row.
    #[inline]
    pub(super) fn index(self, (i, j): (i32, i32)) -> Option<u32> {
        let past_first = |(i, j): (i32, i32)| {
            (
                i.wrapping_sub(self.first.0) as u32,
                j.wrapping_sub(self.first.1) as u32,
            )
        };
        let ((column, row), last) = (past_first((i, j)), past_first(self.last));
        (column <= last.0 && row <= last.1).then(|| row * (last.0 + 1) + column)
    }

    pub(super) fn size(self) -> (u32, u32) {
        let Self { first, last } = self;
        (first.0.abs_diff(last.0) + 1, first.1.abs_diff(last.1) + 1)
    }
}

#[derive(Default)]
pub(super) struct Portals {
    pub areas: Vec<TileRect>,
    /// Row by row, whether some area has the tile. It is made for the first route.
    covered: OnceLock<Vec<bool>>,
}

impl Portals {
    pub fn new(areas: Vec<TileRect>) -> Self {
        Self {
            areas,
            covered: OnceLock::new(),
        }
    }

    /// `known` is the same at every call.
    pub fn cover(&self, known: TileRect, tile: (i32, i32)) -> bool {
        let draw = || {
            let (width, height) = known.size();
            let mut covered = vec![false; (width * height) as usize];
            for TileRect { first, last } in self.areas.iter().filter(|it| it.overlaps(known)) {
                let ends = [first.0.max(known.first.0), last.0.min(known.last.0)];
                for j in first.1.max(known.first.1)..=last.1.min(known.last.1) {
                    if let [Some(left), Some(right)] = ends.map(|i| known.index((i, j))) {
                        covered[left as usize..=right as usize].fill(true);
                    }
                }
            }
            covered
        };
        let is_covered = |index: u32| self.covered.get_or_init(draw)[index as usize];
        !self.areas.is_empty() && known.index(tile).is_some_and(is_covered)
    }
}
