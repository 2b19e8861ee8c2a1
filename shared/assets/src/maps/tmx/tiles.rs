//! What each tile blocks: its cell, or the shapes drawn on it in Tiled's collision editor.

use std::collections::BTreeMap;

use evershard_protocol::terrain::{OVERLAP, Point};
use tiled::{ObjectShape, Orientation, Tile, TileRenderSize};

use super::{cells::GID_BITS, classes::Classes, shape::outline_on_tile};
use crate::maps::{
    Area,
    wall_rule::{is_solid, is_walkable},
    walls::{Shape, Walls},
};

/// The size of a map's cells, in pixels. `None` on an isometric map.
pub(super) type CellSize = Option<(f32, f32)>;

/// The tiles that a map's tilesets say something about.
pub(super) struct Tiles {
    grid: CellSize,
    /// By each tileset's first global id, then by the tile's id.
    tilesets: BTreeMap<u32, BTreeMap<u32, TileWalls>>,
    any_blocks: bool,
}

impl Tiles {
    pub fn new(map: &tiled::Map, first_gids: &[u32], classes: &Classes) -> Self {
        let grid = (map.orientation != Orientation::Isometric)
            .then_some((map.tile_width as f32, map.tile_height as f32));
        let describe = |tileset: &tiled::Tileset| -> BTreeMap<_, _> {
            (tileset.tiles())
                .map(|(id, tile)| (id, TileWalls::new(&tile, grid, classes)))
                .collect()
        };
        let described = map.tilesets().iter().map(|tileset| describe(tileset));
        let tilesets: BTreeMap<_, _> = first_gids.iter().copied().zip(described).collect();
        let any_blocks = (tilesets.values().flat_map(BTreeMap::values))
            .any(|tile| tile.is_solid || tile.has_shapes());
        Self {
            grid,
            tilesets,
            any_blocks,
        }
    }

    pub fn grid(&self) -> CellSize {
        self.grid
    }

    pub fn any_blocks(&self) -> bool {
        self.any_blocks
    }

    pub fn in_cell(&self, cell: u32) -> Option<&TileWalls> {
        let gid = cell & GID_BITS;
        let (first, tiles) = self.tilesets.range(..=gid).next_back()?;
        tiles.get(&(gid - first))
    }
}

pub(super) struct TileWalls {
    pub is_walkable: bool,
    pub is_solid: bool,
    /// In fractions of the picture's width and height.
    shapes: Vec<Shape>,
    /// The picture's size, and how far it is moved from the bottom left of its cell, in cells.
    size: Point,
    offset: Point,
}

impl TileWalls {
    pub fn new(tile: &Tile<'_>, grid: CellSize, classes: &Classes) -> Self {
        let properties = classes.properties(&tile.user_type, &tile.properties);
        let tileset = tile.tileset();
        let (width, height) = tile.image_rect.map_or(
            (tileset.tile_width as f32, tileset.tile_height as f32),
            |image| (image.width as f32, image.height as f32),
        );
        // A point marks a place, such as where a hand holds a sword.
        let drawn = (tile.collision.iter().flat_map(|it| it.object_data()))
            .filter(|it| !matches!(it.shape, ObjectShape::Point(..) | ObjectShape::Text { .. }));
        let mut walls = Self {
            is_walkable: is_walkable(&properties),
            is_solid: is_solid(&tile.user_type, &properties),
            shapes: (drawn.filter_map(|it| outline_on_tile(it, width, height))).collect(),
            size: Point::new(1.0, 1.0),
            offset: Point::default(),
        };
        match grid {
            Some((across, down)) => {
                if tileset.tile_render_size == TileRenderSize::Tile {
                    walls.size = Point::new(width / across, height / down);
                }
                let (x, y) = (tileset.offset_x as f32, tileset.offset_y as f32);
                walls.offset = Point::new(x / across, y / down);
            }
            // An isometric picture stands upright, so its shapes do not say what ground it takes.
            None if walls.has_shapes() => {
                walls.shapes = vec![Shape::rectangle(Area::new(0.0, 0.0, 1.0, 1.0))];
            }
            None => {}
        }
        walls
    }

    pub fn has_shapes(&self) -> bool {
        !self.shapes.is_empty()
    }

    pub fn picture_on(&self, i: i32, j: i32, flips: Flips) -> Picture {
        let Point { x, z, .. } = self.size;
        let (width, height) = if flips.diagonal { (z, x) } else { (x, z) };
        let bottom = j as f32 + 1.0 + self.offset.z;
        Picture {
            corner: Point::new(i as f32 + self.offset.x, bottom - height),
            across: Point::new(width, 0.0),
            down: Point::new(0.0, height),
        }
    }

    pub fn block_shapes(&self, walls: &mut Walls, picture: Picture, flips: Flips) {
        for shape in &self.shapes {
            let points = shape.points.iter();
            let placed = Shape {
                points: points.map(|&it| picture.place(flips.apply(it))).collect(),
                is_closed: shape.is_closed,
            };
            if placed.is_finite() {
                walls.block_shape(&placed);
            }
        }
    }
}

/// Where a tile is drawn on the map: its top left corner, and its two edges from there.
#[derive(Clone, Copy)]
pub(super) struct Picture {
    corner: Point,
    across: Point,
    down: Point,
}

impl Picture {
    /// That of a tile object.
    pub fn of_rectangle(shape: &Shape) -> Option<Self> {
        let &[corner, right, _, below] = &shape.points[..] else {
            return None;
        };
        let edge = |to: Point| Point::new(to.x - corner.x, to.z - corner.z);
        Some(Self {
            corner,
            across: edge(right),
            down: edge(below),
        })
    }

    /// Keeps just inside the picture. Shapes drawn by hand stray past its edge, and a line along
    /// the edge would take the next tile.
    fn place(self, fraction: Point) -> Point {
        let inside = |fraction: f32, edge: Point| {
            let margin = 4.0 * OVERLAP / edge.distance(Point::default());
            fraction.min(1.0 - margin).max(0.0)
        };
        let (u, v) = (
            inside(fraction.x, self.across),
            inside(fraction.z, self.down),
        );
        Point::new(
            self.corner.x + u * self.across.x + v * self.down.x,
            self.corner.z + u * self.across.z + v * self.down.z,
        )
    }
}

#[derive(Clone, Copy)]
pub(super) struct Flips {
    pub horizontal: bool,
    pub vertical: bool,
    pub diagonal: bool,
}

impl Flips {
    pub fn of_cell(cell: u32) -> Self {
        Self {
            horizontal: cell & (1 << 31) != 0,
            vertical: cell & (1 << 30) != 0,
            diagonal: cell & (1 << 29) != 0,
        }
    }

    fn apply(self, Point { x, z, .. }: Point) -> Point {
        let (x, z) = if self.diagonal { (z, x) } else { (x, z) };
        let mirror = |is_flipped, value: f32| if is_flipped { 1.0 - value } else { value };
        Point::new(mirror(self.horizontal, x), mirror(self.vertical, z))
    }
}
