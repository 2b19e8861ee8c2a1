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

    /// The tile must be on the map, whose size this is.
    pub fn cover(&self, (width, height): (u32, u32), (i, j): (i32, i32)) -> bool {
        let (width, height) = (width as i32, height as i32);
        let draw = || {
            let mut covered = vec![false; (width * height) as usize];
            for TileRect { first, last } in &self.areas {
                let (left, right) = (first.0.max(0), last.0.min(width - 1));
                for j in (first.1.max(0)..=last.1.min(height - 1)).filter(|_| left <= right) {
                    covered[(j * width + left) as usize..=(j * width + right) as usize].fill(true);
                }
            }
            covered
        };
        !self.areas.is_empty() && self.covered.get_or_init(draw)[(j * width + i) as usize]
    }
}
