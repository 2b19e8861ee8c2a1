//! The tiles that a straight segment crosses.

use super::{Grid, Point};

/// A segment that cuts less than this off a tile's corner only touches it. So a segment through a
/// corner is judged the same when it starts from a rounded point along the way.
const TOUCH: f64 = 1.0 / 1024.0;

/// One tile of a segment. Each shares an edge with the one before.
pub(super) struct Crossing {
    pub tile: (i32, i32),
    /// The fraction of the segment at which it is halfway across the tile.
    pub middle: f64,
    /// If the segment only touches a corner of the tile: the tile on that corner's other side.
    pub across_corner: Option<(i32, i32)>,
}

impl Crossing {
    /// The tile through which a walker gets past here, if any.
    pub fn free_tile(&self, grid: &Grid) -> Option<(i32, i32)> {
        let is_free = |&(i, j): &(i32, i32)| !grid.is_blocked(i, j);
        Some(self.tile)
            .filter(is_free)
            .or_else(|| self.across_corner.filter(is_free))
    }
}

/// The crossings from the tile of `from` to the tile of `to`, both included.
pub(super) fn crossings(from: Point, to: Point) -> impl Iterator<Item = Crossing> {
    let (dx, dz) = from.offset_to(to);
    let length = from.precise_distance(to);
    let last = to.tile();
    let mut previous: Option<(i32, i32)> = None;
    let mut current = Some(from.tile());
    let mut entry = 0.0;
    std::iter::from_fn(move || {
        let tile @ (i, j) = current?;
        let exit_x = exit_fraction(from.x, dx, i, last.0);
        let exit_z = exit_fraction(from.z, dz, j, last.1);
        current = (tile != last).then(|| {
            if exit_x <= exit_z {
                (i + (last.0 - i).signum(), j)
            } else {
                (i, j + (last.1 - j).signum())
            }
        });
        let exit = exit_x.min(exit_z).min(1.0);
        // A tile is crossed this briefly only at a corner, between two tiles diagonal to each other.
        let across_corner = previous
            .zip(current)
            .filter(|_| (exit - entry) * length < TOUCH)
            .map(|(before, after)| (before.0 + after.0 - i, before.1 + after.1 - j));
        let middle = (entry + exit) / 2.0;
        (previous, entry) = (Some(tile), exit);
        Some(Crossing {
            tile,
            middle,
            across_corner,
        })
    })
}

/// The fraction of a segment at which it leaves row or column `index` on its way to `last`.
fn exit_fraction(start: f32, offset: f64, index: i32, last: i32) -> f64 {
    if index == last {
        return f64::INFINITY;
    }
    let edge = index + i32::from(last > index);
    (f64::from(edge) - f64::from(start)) / offset
}

impl Grid {
    /// Whether both ends are free and the segment between them crosses no blocked tile. It may touch
    /// the corner of one wall, but not pass between two diagonal ones.
    pub fn is_clear(&self, from: Point, to: Point) -> bool {
        self.is_free(from)
            && self.is_free(to)
            && (self.is_open_between(from, to)
                || crossings(from, to).all(|crossing| crossing.free_tile(self).is_some()))
    }

    /// Calls `visit` for each tile of the segment in order, the tiles of both ends included and those
    /// whose corner it only touches left out. Visits none if an end is off the map.
    pub fn visit_tiles(&self, from: Point, to: Point, mut visit: impl FnMut(i32, i32)) {
        if self.contains(from) && self.contains(to) {
            crossings(from, to)
                .filter(|crossing| crossing.across_corner.is_none())
                .for_each(|crossing| visit(crossing.tile.0, crossing.tile.1));
        }
    }
}
