use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use super::{Obstacle, Point, TileRect, flood::Flood, obstacles::ObstacleIndex, portals::Portals};

/// How far an open plane reaches from the origin along each axis.
pub const PLANE_LIMIT: f32 = 100_000.0;
/// The most tiles along one side of a grid.
pub const MAX_SIDE: u32 = 4096;
/// The most tiles in a grid: 2,048 x 2,048.
pub const MAX_TILES: u32 = 1 << 22;

/// How many tiles are looked at for the way out of an obstacle.
const MAX_EXIT_TILES: usize = 4096;

const BLOCKED: u32 = 0;
const UNLABELLED: u32 = u32::MAX;

/// Which tiles block movement: a map's walls, and any obstacles that a world has laid over them.
/// Clones share their walls.
#[derive(Clone)]
pub struct Grid {
    /// `None` is the open plane.
    size: Option<(u32, u32)>,
    /// The tiles that the fields below are about: all, unless a client has only those near it.
    known: TileRect,
    /// As [`Grid::to_bits`] gives them.
    bits: Arc<[u8]>,
    /// Row by row: `BLOCKED`, or a number shared by all the tiles that can reach each other.
    regions: Arc<OnceLock<Vec<u32>>>,
    portals: Arc<Portals>,
    /// `None` while there are none.
    obstacles: Option<Arc<ObstacleIndex>>,
}

/// Why a grid cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GridError {
    /// A side is zero or above [`MAX_SIDE`], or the area is above [`MAX_TILES`].
    #[error(
        "a map of {0} x {1} tiles is outside the limits: 1 to {MAX_SIDE} a side, {MAX_TILES} in all"
    )]
    Size(u32, u32),
    /// The bytes are too few or too many for the size.
    #[error("a grid of this size takes {expected} bytes, not {found}")]
    Length {
        /// What the size calls for.
        expected: usize,
        /// What was given.
        found: usize,
    },
}

impl Grid {
    /// A plane without walls, reaching [`PLANE_LIMIT`] each way.
    pub fn open_plane() -> Self {
        Self::new(None, Vec::new())
    }

    fn new(size: Option<(u32, u32)>, bits: Vec<u8>) -> Self {
        let (width, height) = size.unwrap_or_default();
        Self {
            size,
            known: TileRect::covering(0.0, 0.0, width as f32, height as f32),
            bits: bits.into(),
            regions: Arc::default(),
            portals: Arc::default(),
            obstacles: None,
        }
    }

    /// Whether a grid may have this size.
    #[doc(hidden)]
    pub fn check_size(width: u32, height: u32) -> Result<(), GridError> {
        let sides = 1..=MAX_SIDE;
        if sides.contains(&width) && sides.contains(&height) && width * height <= MAX_TILES {
            Ok(())
        } else {
            Err(GridError::Size(width, height))
        }
    }

    /// A grid whose tile (i, j) blocks if `blocked(i, j)`, asked row by row.
    ///
    /// # Panics
    ///
    /// If [`Grid::check_size`] refuses the size.
    pub fn from_fn(width: u32, height: u32, blocked: impl FnMut(u32, u32) -> bool) -> Self {
        if let Err(error) = Self::check_size(width, height) {
            panic!("{error}");
        }
        let grid = Self::new(Some((width, height)), pack(width, height, blocked));
        // Labelled now, so that no tick has to wait for it.
        grid.regions();
        grid
    }

    /// Only some tiles of a map, which `blocked` counts from the first of them. All others block.
    pub(super) fn part(
        size: (u32, u32),
        known: TileRect,
        blocked: impl FnMut(u32, u32) -> bool,
    ) -> Self {
        let (width, height) = known.size();
        Self {
            known,
            ..Self::new(Some(size), pack(width, height, blocked))
        }
    }

    /// Reads what [`Grid::to_bits`] wrote.
    #[doc(hidden)]
    pub fn from_bits(width: u32, height: u32, bits: &[u8]) -> Result<Self, GridError> {
        Self::check_size(width, height)?;
        let expected = (width * height).div_ceil(8) as usize;
        if bits.len() != expected {
            return Err(GridError::Length {
                expected,
                found: bits.len(),
            });
        }
        let mut bits = bits.to_vec();
        bits[expected - 1] &= u8::MAX >> (expected * 8 - (width * height) as usize);
        // Regions are labelled on first use, since a client that predicts nothing never needs them.
        Ok(Self::new(Some((width, height)), bits))
    }

    /// The same walls, with the portals that routes keep off.
    #[doc(hidden)]
    #[must_use]
    pub fn with_portals(self, areas: impl IntoIterator<Item = TileRect>) -> Self {
        Self {
            portals: Arc::new(Portals::new(areas.into_iter().collect())),
            ..self
        }
    }

    /// Blocks each tile that the obstacle overlaps. Other clones are not affected.
    #[doc(hidden)]
    pub fn add_obstacle(&mut self, obstacle: Obstacle) {
        if let Some(area) = obstacle.tiles() {
            Arc::make_mut(self.obstacles.get_or_insert_default()).add(area);
        }
    }

    /// Undoes one [`Grid::add_obstacle`].
    #[doc(hidden)]
    pub fn remove_obstacle(&mut self, obstacle: Obstacle) {
        if let Some((area, obstacles)) = obstacle.tiles().zip(self.obstacles.as_mut()) {
            Arc::make_mut(obstacles).remove(area);
            self.obstacles.take_if(|it| it.is_empty());
        }
    }

    /// Whether there is any obstacle.
    #[doc(hidden)]
    pub fn has_obstacles(&self) -> bool {
        self.obstacles.is_some()
    }

    pub(super) fn has_obstacle_within(&self, Point { x, z, .. }: Point, reach: f32) -> bool {
        let area = TileRect::covering(x - reach, z - reach, 2.0 * reach, 2.0 * reach);
        (self.obstacles.as_ref()).is_some_and(|it| it.covers_any(area))
    }

    /// Whether a clone's walls and obstacles are still those of this grid.
    #[doc(hidden)]
    pub fn has_same_obstacles(&self, clone: &Self) -> bool {
        Arc::ptr_eq(&self.bits, &clone.bits)
            && self.obstacles.as_ref().map(Arc::as_ptr) == clone.obstacles.as_ref().map(Arc::as_ptr)
    }

    /// Whether an obstacle covers the point.
    #[doc(hidden)]
    pub fn is_in_obstacle(&self, point: Point) -> bool {
        (self.obstacles.as_ref()).is_some_and(|it| it.covers(point.tile()))
    }

    /// A bit a tile, set if it is a wall: row by row without padding, lowest bit first. Empty for the
    /// open plane.
    #[doc(hidden)]
    pub fn to_bits(&self) -> Vec<u8> {
        self.bits.to_vec()
    }

    /// Width and height in tiles; `None` for the open plane.
    pub fn size(&self) -> Option<(u32, u32)> {
        self.size
    }

    /// Whether this has the map's tile (i, j). A client of a map in regions has only those near it.
    pub fn is_known(&self, i: i32, j: i32) -> bool {
        self.size.is_none() || self.known.contains((i, j))
    }

    /// Whether tile (i, j) blocks. Every tile that is outside the map or not known does.
    pub fn is_blocked(&self, i: i32, j: i32) -> bool {
        self.is_wall(i, j) || (self.obstacles.as_ref()).is_some_and(|it| it.covers((i, j)))
    }

    pub(super) fn is_wall(&self, i: i32, j: i32) -> bool {
        match self.size {
            Some(_) => (self.known.index((i, j))).is_none_or(|index| self.blocks_at(index)),
            None => i.unsigned_abs().max(j.unsigned_abs()) > PLANE_LIMIT as u32,
        }
    }

    /// How many of the map's tiles are walls.
    pub fn blocked_count(&self) -> usize {
        self.bits.iter().map(|it| it.count_ones() as usize).sum()
    }

    /// Whether the point is on the map, free or not.
    pub fn contains(&self, point: Point) -> bool {
        match self.size {
            None => point.x.abs() <= PLANE_LIMIT && point.z.abs() <= PLANE_LIMIT,
            Some((width, height)) => {
                (0.0..width as f32).contains(&point.x) && (0.0..height as f32).contains(&point.z)
            }
        }
    }

    /// Whether an entity may stand at the point.
    pub fn is_free(&self, point: Point) -> bool {
        let (i, j) = point.tile();
        self.contains(point) && !self.is_blocked(i, j)
    }

    /// Whether both points are free and no walls part them. It takes constant time, and so knows
    /// nothing of the obstacles between them.
    pub fn is_reachable(&self, from: Point, to: Point) -> bool {
        self.is_free(from) && self.is_free(to) && self.region(from) == self.region(to)
    }

    /// The point itself if it is free, else the nearest centre of a free tile. `None` if the point
    /// is not finite or every tile blocks.
    ///
    /// The way out of an obstacle never leads through a wall, and is `None` if it is very long.
    pub fn nearest_free(&self, point: Point) -> Option<Point> {
        let point = self.nearest_outside_walls(point)?;
        if !self.is_in_obstacle(point) {
            return Some(point);
        }
        let mut flood = Flood::new(point);
        std::iter::from_fn(|| flood.spread(|i, j| self.is_wall(i, j)))
            .take(MAX_EXIT_TILES)
            .map(|(i, j)| Point::tile_centre(i, j))
            .find(|&centre| self.is_free(centre))
    }

    /// Whether this is a plane with no obstacle near the box that two points span.
    pub(super) fn is_open_between(&self, one: Point, other: Point) -> bool {
        let is_near = |it: &ObstacleIndex| it.covers_any(TileRect::spanning(one, other).grown(1));
        self.size.is_none() && !self.obstacles.as_deref().is_some_and(is_near)
    }

    pub(super) fn nearest_outside_walls(&self, point: Point) -> Option<Point> {
        if !point.is_finite() {
            return None;
        }
        let (i, j) = point.tile();
        if self.contains(point) && !self.is_wall(i, j) {
            return Some(point);
        }
        let Some((width, height)) = self.size else {
            let clamp = |value: f32| value.clamp(-PLANE_LIMIT, PLANE_LIMIT);
            return Some(Point::new(clamp(point.x), clamp(point.z)));
        };
        let (i, j) = (i.clamp(0, width as i32 - 1), j.clamp(0, height as i32 - 1));
        let mut best: Option<(f64, Point)> = None;
        for radius in 0..width.max(height) as i32 {
            if best.is_some_and(|(distance, _)| distance < f64::from(radius) - 0.5) {
                break;
            }
            let ring = (-radius..=radius).flat_map(|along| {
                [
                    (along, -radius),
                    (-radius, along),
                    (radius, along),
                    (along, radius),
                ]
            });
            for (di, dj) in ring.filter(|(di, dj)| !self.is_wall(i + di, j + dj)) {
                let centre = Point::tile_centre(i + di, j + dj);
                let distance = point.precise_distance(centre);
                if best.is_none_or(|(least, _)| distance < least) {
                    best = Some((distance, centre));
                }
            }
        }
        best.map(|(_, centre)| centre)
    }

    pub(super) fn portals(&self) -> &[TileRect] {
        &self.portals.areas
    }

    /// `None` for the open plane.
    pub(super) fn known(&self) -> Option<TileRect> {
        self.size.map(|_| self.known)
    }

    pub(super) fn is_portal(&self, tile: (i32, i32)) -> bool {
        self.size.is_some() && self.portals.cover(self.known, tile)
    }

    fn blocks_at(&self, index: u32) -> bool {
        self.bits[index as usize / 8] >> (index % 8) & 1 == 1
    }

    /// That of a free point. The open plane is one region.
    fn region(&self, point: Point) -> Option<u32> {
        let index = self.known()?.index(point.tile())?;
        Some(self.regions()[index as usize])
    }

    fn regions(&self) -> &[u32] {
        self.regions.get_or_init(|| {
            let (width, height) = self.known.size();
            let mark = |index| match self.blocks_at(index) {
                true => BLOCKED,
                false => UNLABELLED,
            };
            let mut regions: Vec<_> = (0..width * height).map(mark).collect();
            label_regions(&mut regions, width as usize);
            regions
        })
    }
}

impl PartialEq for Grid {
    fn eq(&self, other: &Self) -> bool {
        (self.size, self.known) == (other.size, other.known) && self.bits == other.bits
    }
}

impl Eq for Grid {}

impl fmt::Debug for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.size {
            None => f.write_str("Grid(open plane)"),
            Some((width, height)) => write!(
                f,
                "Grid({width} x {height}, {} blocked)",
                self.blocked_count()
            ),
        }
    }
}

/// A bit a tile, as [`Grid::to_bits`] gives them.
pub(super) fn pack(width: u32, height: u32, mut blocked: impl FnMut(u32, u32) -> bool) -> Vec<u8> {
    let mut bits = vec![0; (width * height).div_ceil(8) as usize];
    for index in (0..width * height).filter(|index| blocked(index % width, index / width)) {
        bits[index as usize / 8] |= 1 << (index % 8);
    }
    bits
}

/// Floods across edges only, since nothing passes between two diagonal walls.
fn label_regions(regions: &mut [u32], width: usize) {
    let mut label = BLOCKED;
    let mut pending = Vec::new();
    for seed in 0..regions.len() {
        if regions[seed] != UNLABELLED {
            continue;
        }
        label += 1;
        regions[seed] = label;
        pending.push(seed);
        while let Some(index) = pending.pop() {
            let mut spread = |neighbour: usize| {
                if let Some(region @ &mut UNLABELLED) = regions.get_mut(neighbour) {
                    *region = label;
                    pending.push(neighbour);
                }
            };
            spread(index.wrapping_sub(width));
            spread(index + width);
            if index % width > 0 {
                spread(index - 1);
            }
            if index % width < width - 1 {
                spread(index + 1);
            }
        }
    }
}
