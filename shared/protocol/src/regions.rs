//! How a map is cut into regions, and how a world's row says that it is one.

use std::fmt;

pub use crate::proto::node::{Region, RegionGrid};
use crate::{
    proto::store::{Transfer, WorldRow},
    terrain::Point,
};

/// A region's instance is this, its size, a colon, its column, a comma and its row.
const INSTANCE_PREFIX: &str = "region:";
/// Entities on their way to an instance are stored under this and that instance.
pub const TRANSFERS_PREFIX: &str = "to:";

/// The names of the plugins' sections that the store reads or writes when `region_size` changes.
pub mod sections {
    /// An entity's parent.
    pub const PARENT: &str = "evershard.parent";
    /// What an entity carries over a border, besides what is saved.
    pub const CROSSING: &str = "evershard.crossing";
    /// A world's list of the sections that its characters have had.
    pub const CHARACTER_SECTIONS: &str = "evershard.character-sections";
    /// What a world is told of those that ran its area before.
    pub const FORMER_WORLDS: &str = "evershard.former-worlds";
    /// A script's own state has this and its name.
    pub const SCRIPT_PREFIX: &str = "script.";
}

impl crate::proto::layout::Area {
    /// Whether the point is in it, or on its edge.
    pub fn contains(&self, Point { x, z, .. }: Point) -> bool {
        (self.low_x..=self.high_x).contains(&x) && (self.low_z..=self.high_z).contains(&z)
    }
}

impl Region {
    /// The region of this size whose square has the point.
    pub fn at(size: u32, point: Point) -> Self {
        let index = |coordinate: f32| (coordinate / size as f32).floor() as i32;
        Self {
            size,
            column: index(point.x),
            row: index(point.z),
        }
    }

    /// The region that a world with this instance is, if it is one.
    pub fn of_instance(instance: &str) -> Option<Self> {
        let (size, place) = instance.strip_prefix(INSTANCE_PREFIX)?.split_once(':')?;
        let (column, row) = place.split_once(',')?;
        Some(Self {
            size: size.parse().ok().filter(|&size| size > 0)?,
            column: column.parse().ok()?,
            row: row.parse().ok()?,
        })
    }

    /// What its worlds' rows have for an instance. Its state is kept under that.
    pub fn instance(self) -> String {
        format!("{INSTANCE_PREFIX}{}:{self}", self.size)
    }

    /// The corners of its square: the lowest x and z, and the highest.
    pub fn corners(self) -> (Point, Point) {
        let size = self.size as f32;
        let low = Point::new(self.column as f32 * size, self.row as f32 * size);
        (low, Point::new(low.x + size, low.z + size))
    }

    /// How far a point is outside its square, along x or along z. Inside, it is negative.
    #[inline]
    pub fn distance(self, Point { x, z, .. }: Point) -> f32 {
        let (low, high) = self.corners();
        (low.x - x).max(x - high.x).max(low.z - z).max(z - high.z)
    }
}

/// Its column and its row.
impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.column, self.row)
    }
}

impl RegionGrid {
    /// The regions that cover a map with these corners.
    pub fn covering(size: u32, (low, high): (Point, Point), spawn: Point) -> Self {
        // A map that ends on a border has no region beyond it.
        let last = Point::new(high.x.next_down(), high.z.next_down());
        let (first, last) = (Region::at(size, low), Region::at(size, last));
        let mut grid = Self {
            size,
            first_column: first.column,
            first_row: first.row,
            last_column: last.column.max(first.column),
            last_row: last.row.max(first.row),
            spawn: None,
        };
        grid.spawn = Some(grid.region_at(spawn));
        grid
    }

    /// The region that a point belongs to. One beyond the map's edge belongs to the nearest.
    pub fn region_at(&self, point: Point) -> Region {
        self.nearest(Region::at(self.size, point))
    }

    /// Whether two maps are cut alike, wherever their spawns are. `None` is a map that is not cut.
    pub fn same_squares(one: Option<Self>, other: Option<Self>) -> bool {
        let squares = |grid| Self {
            spawn: None,
            ..grid
        };
        one.map(squares) == other.map(squares)
    }

    /// The lowest x and z of its squares, and the highest.
    pub fn corners(&self) -> (Point, Point) {
        let [low, high] = [i32::MIN, i32::MAX].map(|index| {
            let (size, column, row) = (self.size, index, index);
            self.nearest(Region { size, column, row }).corners()
        });
        (low.0, high.1)
    }

    /// Whether this is one of its regions.
    pub fn contains(&self, region: Region) -> bool {
        self.nearest(region) == region
    }

    /// The regions that touch one, at an edge or at a corner.
    pub fn neighbours(&self, of: Region) -> impl Iterator<Item = Region> {
        let around = (0..9).map(move |index| Region {
            column: of.column.saturating_add(index % 3 - 1),
            row: of.row.saturating_add(index / 3 - 1),
            ..of
        });
        around.filter(move |&it| it != of && self.contains(it))
    }

    fn nearest(&self, Region { column, row, .. }: Region) -> Region {
        Region {
            size: self.size,
            column: column.min(self.last_column).max(self.first_column),
            row: row.min(self.last_row).max(self.first_row),
        }
    }
}

impl WorldRow {
    /// The part of its map that it runs, if it is a region.
    pub fn region(&self) -> Option<Region> {
        // A player names a dungeon's party, and may name an actor's key.
        let is_public = !self.dungeon && self.actor().is_none();
        Region::of_instance(&self.instance).filter(|_| is_public)
    }
}

impl Transfer {
    /// That of its first entity.
    pub fn id(&self) -> u64 {
        self.entities.first().map_or(0, |it| it.entity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_point_belongs_to_one_region_of_the_map() {
        let corners = (Point::new(-10.0, 0.0), Point::new(200.0, 150.0));
        let grid = RegionGrid::covering(100, corners, Point::new(150.0, 20.0));
        let at = |x, z| grid.region_at(Point::new(x, z)).to_string();
        assert_eq!(grid.spawn.unwrap().to_string(), "1,0");
        assert_eq!([at(-0.1, 0.0), at(0.0, 99.9)], ["-1,0", "0,0"]);
        assert_eq!([at(200.0, 100.0), at(-1e9, 1e9)], ["1,1", "-1,1"]);
        let corner = grid.region_at(Point::new(-5.0, 5.0));
        let neighbours = Vec::from_iter(grid.neighbours(corner).map(|it| it.to_string()));
        assert_eq!(neighbours, ["0,0", "-1,1", "0,1"]);
        assert_eq!(corner.instance(), "region:100:-1,0");
        assert_eq!(Region::of_instance("region:100:-1,0"), Some(corner));
        assert_eq!(Region::of_instance("region:0:1,1"), None);
    }
}
