//! Cuts a level into squares, and refuses one that would take too long, before any is baked.

use anyhow::{Result, ensure};
use glam::{IVec2, Vec2, Vec3Swizzles};

use super::{
    cells::{Cells, TILE},
    open_ground,
    patch::{Patch, Square},
};
use crate::{
    Agent,
    maps::level::{
        scale::{self, IF_IN_CENTIMETRES},
        scene::{Bounds, Triangle},
    },
};

/// Of 128 cells a side, not counting open ground.
const MAX_TILES: usize = 8192;
/// For a level that seems to be in centimetres, and would only waste the time.
const MAX_DOUBTFUL_TILES: usize = 64;
/// The cells under each triangle's box, summed.
const MAX_COVERED_CELLS: u64 = 1 << 32;
/// Open ground is cut up too, so that no polygon has hundreds of neighbours.
const MAX_OPEN_SIDE: i32 = 8 * TILE;
/// Recast counts heights in 16 bits, and needs some to spare.
const MAX_HEIGHT_CELLS: f32 = 65_000.0;

/// A square for Recast, with the triangles in and around it.
pub(super) struct Tile {
    pub square: Square,
    pub triangles: Vec<u32>,
}

pub(super) struct Plan<'a> {
    /// Open ground.
    pub patches: Vec<Patch>,
    pub tiles: Vec<Tile>,
    triangles: &'a [Triangle],
    cells: Cells,
    /// Why the level seems to be in centimetres.
    doubt: Option<String>,
    covered_cells: u64,
}

impl<'a> Plan<'a> {
    pub fn new(
        triangles: &'a [Triangle],
        bounds: Bounds,
        agent: &Agent,
        cells: Cells,
    ) -> Result<Self> {
        let (height, limit) = (bounds.size().y, MAX_HEIGHT_CELLS * cells.height);
        ensure!(
            height <= limit,
            "it is {height:.0} m high, and the limit for this agent is {limit:.0}. {IF_IN_CENTIMETRES}"
        );
        let mut plan = Self {
            patches: Vec::new(),
            tiles: Vec::new(),
            triangles,
            cells,
            doubt: scale::doubt(triangles, bounds, agent, scale::WALLS),
            covered_cells: 0,
        };
        // Tiles start at multiples of their side, so an edit leaves the mesh far from it alone.
        let tile_of = |point: Vec2| (point / (cells.side * TILE as f32)).floor().as_ivec2();
        let (first, last) = (tile_of(bounds.min.xz()), tile_of(bounds.max.xz()));
        let tiles = ((last - first).max_element() as u32 + 1).next_power_of_two();
        let whole = Square {
            corner: first * TILE,
            side: tiles as i32 * TILE,
        };
        plan.divide(whole, &Vec::from_iter(0..triangles.len() as u32))?;
        Ok(plan)
    }

    fn divide(&mut self, square: Square, candidates: &[u32]) -> Result<()> {
        let (all, cells) = (self.triangles, self.cells);
        let (low, high) = square.surroundings(&cells);
        let overlap = |index: u32| {
            let [a, b, c] = all[index as usize].map(Vec3Swizzles::xz);
            a.max(b).max(c).min(high) - a.min(b).min(c).max(low)
        };
        let is_near = |index: &u32| overlap(*index).min_element() >= 0.0;
        let near = Vec::from_iter(candidates.iter().copied().filter(is_near));
        let triangles = near.iter().map(|&index| &all[index as usize]);
        if !triangles.clone().any(|it| cells.is_walkable(it)) {
            return Ok(());
        }
        if square.side <= MAX_OPEN_SIDE
            && let Some(patch) = open_ground::patch(square, triangles, &cells)
        {
            self.patches.push(patch);
            return Ok(());
        }
        if square.side == TILE {
            let covered =
                |&index: &u32| (overlap(index) / cells.side + 1.0).element_product() as u64;
            self.covered_cells += near.iter().map(covered).sum::<u64>();
            let triangles = near;
            self.tiles.push(Tile { square, triangles });
            return self.check_limits();
        }
        let side = square.side / 2;
        for quarter in [IVec2::ZERO, IVec2::X, IVec2::Y, IVec2::ONE] {
            let corner = square.corner + quarter * side;
            self.divide(Square { corner, side }, &near)?;
        }
        Ok(())
    }

    fn check_limits(&self) -> Result<()> {
        if let Some(doubt) = &self.doubt {
            ensure!(self.tiles.len() <= MAX_DOUBTFUL_TILES, "{doubt}");
        }
        ensure!(
            self.tiles.len() <= MAX_TILES,
            "it is too large: the limit is {:.0} square metres that are not level and open, and \
             more with a larger agent_radius. {IF_IN_CENTIMETRES}",
            MAX_TILES as f32 * (TILE as f32 * self.cells.side).powi(2)
        );
        ensure!(
            self.covered_cells <= MAX_COVERED_CELLS,
            "it is past the limit on triangles that lie over each other; mark simpler colliders"
        );
        Ok(())
    }
}
