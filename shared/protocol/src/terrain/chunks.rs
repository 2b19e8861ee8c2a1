//! Cuts a terrain into squares, and joins some of them into a smaller terrain.
//!
//! Within its squares, that terrain answers as the whole one does. Outside them it is a wall.

use std::{collections::BTreeMap, fmt};

use bytes::Bytes;
use prost::Message;
use ring::digest::{SHA256, digest};

use super::{Grid, NavMesh, Point, Terrain, TileRect};
use crate::proto::world::{ChunkLayout, FromWorld, TerrainChunk};

/// The most bytes of a mesh or a chunk that travel in one frame.
pub const MAX_TERRAIN_FRAME: usize = 3 << 20;
/// The most chunks that a client may ask for at once.
pub const MAX_WANTED_CHUNKS: usize = 1024;
/// The furthest from its character that a client fetches. It keeps a window within that many chunks.
pub const MAX_REACH: u32 = 400;

const GRID_SIDE: u32 = 64;
const GRID_REACH: u32 = 160;
/// A mesh's are less, since joining its polygons takes a client much longer than joining tiles.
const MESH_SIDE: u32 = 32;
const MESH_REACH: u32 = 80;
/// Only a mesh that is wider than any level has larger chunks, to keep within this.
const MAX_ACROSS: u32 = 256;
const MAX_SIDE: u32 = 512;

/// A map's terrain, as a server sends it.
pub struct Chunks {
    layout: ChunkLayout,
    /// Each as a field of a frame.
    encoded: Vec<Bytes>,
}

impl Chunks {
    /// `None` for the open plane.
    pub fn of(terrain: &Terrain) -> Option<Self> {
        let (layout, chunks) = match terrain {
            Terrain::Grid(grid) => cut_grid(grid)?,
            Terrain::Mesh(mesh) => {
                let layout = layout_of(mesh);
                let chunks = mesh.cut_into(&layout);
                (layout, chunks)
            }
        };
        let encode = |chunk| {
            let frame = FromWorld {
                chunks: vec![chunk],
                ..FromWorld::default()
            };
            frame.encode_to_vec().into()
        };
        let encoded = chunks.into_iter().map(encode).collect();
        Some(Self { layout, encoded })
    }

    /// What a client is told as it enters.
    pub fn layout(&self) -> &ChunkLayout {
        &self.layout
    }

    /// By index, each as the field `FromWorld.chunks`.
    pub fn encoded(&self) -> &[Bytes] {
        &self.encoded
    }
}

impl fmt::Debug for Chunks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Chunks({} x {})", self.layout.columns, self.layout.rows)
    }
}

fn cut_grid(grid: &Grid) -> Option<(ChunkLayout, Vec<TerrainChunk>)> {
    let (width, height) = grid.size()?;
    let layout = ChunkLayout {
        hash: digest(&SHA256, &grid.to_bits()).as_ref().to_vec().into(),
        side: GRID_SIDE,
        columns: width.div_ceil(GRID_SIDE),
        rows: height.div_ceil(GRID_SIDE),
        reach: GRID_REACH,
        width,
        height,
        ..ChunkLayout::default()
    };
    let cut = |index| {
        let (left, top) = (
            index % layout.columns * GRID_SIDE,
            index / layout.columns * GRID_SIDE,
        );
        let is_wall = |i, j| grid.is_wall((left + i) as i32, (top + j) as i32);
        TerrainChunk {
            index,
            blocked: super::grid::pack(GRID_SIDE, GRID_SIDE, is_wall).into(),
            ..TerrainChunk::default()
        }
    };
    let chunks = (0..layout.columns * layout.rows).map(cut).collect();
    Some((layout, chunks))
}

fn layout_of(mesh: &NavMesh) -> ChunkLayout {
    let (low, high) = mesh.bounds();
    let (width, depth) = TileRect::spanning(low, high).size();
    let (side, (x, z)) = (
        MESH_SIDE.max(width.max(depth).div_ceil(MAX_ACROSS)),
        low.tile(),
    );
    ChunkLayout {
        hash: mesh.hash().to_vec().into(),
        x,
        z,
        side,
        columns: width.div_ceil(side),
        rows: depth.div_ceil(side),
        reach: MESH_REACH,
        ..ChunkLayout::default()
    }
}

/// A rectangle of chunks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Window {
    first: (u32, u32),
    last: (u32, u32),
}

impl Window {
    pub fn covers(self, other: Self) -> bool {
        let is_before = |one: (u32, u32), other: (u32, u32)| one.0 <= other.0 && one.1 <= other.1;
        is_before(self.first, other.first) && is_before(other.last, self.last)
    }
}

impl ChunkLayout {
    /// The other methods need this to hold.
    pub(crate) fn is_valid(&self) -> bool {
        let (across, tiles) = ([self.columns, self.rows], [self.width, self.height]);
        (MESH_SIDE..=MAX_SIDE).contains(&self.side)
            && across.iter().all(|it| (1..=MAX_ACROSS).contains(it))
            && self.reach <= MAX_REACH
            && (tiles == [0, 0]
                || Grid::check_size(self.width, self.height).is_ok()
                    && tiles.map(|it| it.div_ceil(self.side)) == across)
    }

    /// The chunks within `reach` of the area between two corners, or else the nearest.
    pub(crate) fn window(&self, low: Point, high: Point, reach: f32) -> Window {
        let place = |at: Point, by: f32| {
            let count =
                |along: f32, start: i32| ((along + by - start as f32) / self.side as f32) as u32;
            (
                count(at.x, self.x).min(self.columns - 1),
                count(at.z, self.z).min(self.rows - 1),
            )
        };
        Window {
            first: place(low, -reach),
            last: place(high, reach),
        }
    }

    pub(crate) fn indexes(
        &self,
        Window { first, last }: Window,
    ) -> impl Iterator<Item = u32> + use<> {
        let columns = self.columns;
        (first.1..=last.1).flat_map(move |row| (first.0..=last.0).map(move |it| row * columns + it))
    }

    /// `chunks` are those of the window, by index.
    pub(crate) fn join(
        &self,
        Window { first, last }: Window,
        chunks: &BTreeMap<u32, TerrainChunk>,
    ) -> Result<Terrain, String> {
        if self.width == 0 {
            let mesh = NavMesh::joined(chunks.values()).map_err(|error| error.to_string())?;
            return Ok(mesh.into());
        }
        let (side, lists) = (
            self.side,
            Vec::from_iter(chunks.values().map(|it| &it.blocked[..])),
        );
        if (lists.iter()).any(|it| it.len() != (side * side).div_ceil(8) as usize) {
            return Err(format!("a chunk is not of {side} x {side} tiles"));
        }
        let known = TileRect {
            first: ((first.0 * side) as i32, (first.1 * side) as i32),
            last: (
                self.width.min((last.0 + 1) * side) as i32 - 1,
                self.height.min((last.1 + 1) * side) as i32 - 1,
            ),
        };
        let is_wall = |i: u32, j: u32| {
            let bits = lists[(j / side * (last.0 - first.0 + 1) + i / side) as usize];
            let index = j % side * side + i % side;
            bits[index as usize / 8] >> (index % 8) & 1 == 1
        };
        Ok(Grid::part((self.width, self.height), known, is_wall).into())
    }
}
