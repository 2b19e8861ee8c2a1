//! What a world lays over its map's walls, such as closed doors.

use super::{Point, TileRect};

/// Obstacles are listed by cells of this many tiles a side, as a power of two.
const CELL_SHIFT: u32 = 3;
/// Cells that are this many apart share a list, so the index has one size on any map.
const CELLS_ACROSS: usize = 32;

/// An upright box that blocks the way. One with a number that is not finite blocks nothing.
/// A grid ignores its height.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Obstacle {
    /// Its middle.
    pub centre: Point,
    /// Its extent along each axis.
    pub size: Point,
}

impl Obstacle {
    /// A portal takes a walker whose feet are at most this far beneath it.
    #[doc(hidden)]
    pub const PORTAL_HEADROOM: f32 = 1.0;

    /// The lowest and highest corner of where feet are when a body of height `headroom` is in it.
    ///
    /// A box that reaches the ceiling spares the floor above, and a flat one takes its own floor.
    #[doc(hidden)]
    pub fn reach(self, headroom: f32) -> [Point; 2] {
        let (Point { x, y, z }, size) = (self.centre, self.size);
        let [dx, dy, dz] = [size.x, size.y, size.z].map(|it| it.abs() / 2.0);
        let top = (y + dy - 0.25).max(y - dy + 0.5);
        [
            Point::xyz(x - dx, y - dy - headroom, z - dz),
            Point::xyz(x + dx, top, z + dz),
        ]
    }

    /// Whether it can affect a walker that keeps within the box that two points span.
    pub fn is_near(self, one: Point, other: Point) -> bool {
        let surroundings = TileRect::spanning(one, other).grown(1);
        self.tiles().is_some_and(|it| it.overlaps(surroundings))
    }

    pub(super) fn tiles(self) -> Option<TileRect> {
        let (Point { x, z, .. }, width, height) =
            (self.centre, self.size.x.abs(), self.size.z.abs());
        (self.centre.is_finite() && self.size.is_finite())
            .then(|| TileRect::covering(x - width / 2.0, z - height / 2.0, width, height))
    }
}

/// The tiles that obstacles cover. They may overlap.
#[derive(Clone)]
pub(super) struct ObstacleIndex {
    lists: Vec<Vec<TileRect>>,
    entries: usize,
}

impl Default for ObstacleIndex {
    fn default() -> Self {
        Self {
            lists: vec![Vec::new(); CELLS_ACROSS * CELLS_ACROSS],
            entries: 0,
        }
    }
}

impl ObstacleIndex {
    pub fn is_empty(&self) -> bool {
        self.entries == 0
    }

    pub fn add(&mut self, area: TileRect) {
        for list in lists_of(area) {
            self.lists[list].push(area);
            self.entries += 1;
        }
    }

    pub fn remove(&mut self, area: TileRect) {
        for list in lists_of(area) {
            if let Some(index) = self.lists[list].iter().position(|it| *it == area) {
                self.lists[list].swap_remove(index);
                self.entries -= 1;
            }
        }
    }

    pub fn covers(&self, (i, j): (i32, i32)) -> bool {
        let list = &self.lists[list_of(i >> CELL_SHIFT, j >> CELL_SHIFT)];
        list.iter().any(|it| it.contains((i, j)))
    }

    pub fn covers_any(&self, area: TileRect) -> bool {
        lists_of(area).any(|list| self.lists[list].iter().any(|it| it.overlaps(area)))
    }
}

fn list_of(column: i32, row: i32) -> usize {
    row as usize % CELLS_ACROSS * CELLS_ACROSS + column as usize % CELLS_ACROSS
}

fn lists_of(TileRect { first, last }: TileRect) -> impl Iterator<Item = usize> {
    let cells = |from: i32, to: i32| ((from >> CELL_SHIFT)..=(to >> CELL_SHIFT)).take(CELLS_ACROSS);
    cells(first.1, last.1)
        .flat_map(move |row| cells(first.0, last.0).map(move |column| list_of(column, row)))
}
