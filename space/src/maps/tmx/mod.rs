//! Reads a Tiled map.
//!
//! `json` turns a JSON file into XML. `outline` strips each file of what a server never looks at and
//! decodes the collision cells within limits. The `tiled` crate reads the rest: layers, objects,
//! templates and tilesets. This file then draws the walls and collects the objects.

mod attributes;
mod cells;
mod json;
mod objects;
mod outline;
mod properties;
mod reader;
mod shape;
mod walls;

use evershard_shared::{
    assets::Assets,
    terrain::{Grid, Point},
};
use tiled::{Layer, LayerType};

use self::{cells::Block, shape::Projection, walls::Walls};
use super::{MapObject, Portal};

/// What a Tiled file holds, in the game's coordinates.
pub(super) struct Drawing {
    pub grid: Grid,
    pub shift: Shift,
    pub portals: Vec<Portal>,
    pub objects: Vec<MapObject>,
    pub warnings: Vec<String>,
}

/// The tiles added to Tiled's coordinates so that none of an infinite map's is negative.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Shift(i32, i32);

impl Shift {
    pub fn apply(self, point: Point) -> Point {
        Point::new(point.x + self.0 as f32, point.z + self.1 as f32)
    }
}

/// An error is a message that starts with the layer or object at fault.
pub(super) fn read(assets: &Assets, file: &str) -> Result<Drawing, String> {
    let (map, cells) = reader::load(assets, file)?;
    if map.tile_width == 0 || map.tile_height == 0 {
        return Err("the tile width and height must be at least 1".into());
    }
    let (shift, width, height) = cells.extent(map.width, map.height);
    let mut painter = Painter {
        map: &map,
        first_gids: cells.first_gids,
        collision_layers: cells.collision_layers.into_iter(),
        has_collision: false,
        walls: Walls::new(width, height).map_err(|error| error.to_string())?,
        portals: Vec::new(),
        objects: Vec::new(),
    };
    for layer in map.layers() {
        painter.add_layer(layer, Projection::new(&map, shift), false)?;
    }
    let mut warnings = Vec::new();
    if !painter.has_collision {
        warnings.push("no layer is named \"collision\", so nothing blocks".into());
    }
    if shift != Shift::default() {
        let Shift(x, z) = shift;
        warnings.push(format!("it has tiles at negative coordinates, so positions in the game are Tiled's plus ({x}, {z})"));
    }
    let Painter {
        walls,
        portals,
        objects,
        ..
    } = painter;
    Ok(Drawing {
        grid: walls.into_grid(),
        shift,
        portals,
        objects,
        warnings,
    })
}

fn is_collision(layer_name: &str) -> bool {
    layer_name.trim().eq_ignore_ascii_case("collision")
}

struct Painter<'map> {
    map: &'map tiled::Map,
    first_gids: Vec<u32>,
    collision_layers: std::vec::IntoIter<Vec<Block>>,
    has_collision: bool,
    walls: Walls,
    portals: Vec<Portal>,
    objects: Vec<MapObject>,
}

impl Painter<'_> {
    fn add_layer(
        &mut self,
        layer: Layer<'_>,
        parent: Projection,
        parent_blocks: bool,
    ) -> Result<(), String> {
        let projection = parent.offset_by(layer.offset_x, layer.offset_y);
        let blocks = parent_blocks || is_collision(&layer.name);
        self.has_collision |= blocks;
        match layer.layer_type() {
            LayerType::Group(group) => {
                for child in group.layers() {
                    self.add_layer(child, projection, blocks)?;
                }
            }
            LayerType::Tiles(_) if blocks => self.add_cells(projection),
            LayerType::Objects(objects) => {
                for object in objects.objects() {
                    self.add_object(&object, &layer.name, projection, blocks)
                        .map_err(|reason| {
                            let object =
                                outline::object_place(&object.id().to_string(), &object.name);
                            format!("layer {:?}, {object}: {reason}", layer.name)
                        })?;
                }
            }
            LayerType::Tiles(_) | LayerType::Image(_) => {}
        }
        Ok(())
    }

    fn add_cells(&mut self, projection: Projection) {
        let (left, top) = projection.nearest_tile_offset();
        for block in self.collision_layers.next().unwrap_or_default() {
            for (i, j, gid) in block.filled_cells() {
                if !self.is_walkable(gid) {
                    self.walls
                        .block(i.saturating_add(left), j.saturating_add(top));
                }
            }
        }
    }

    fn is_walkable(&self, gid: u32) -> bool {
        let tilesets = self.first_gids.iter().zip(self.map.tilesets());
        tilesets
            .filter(|&(&first, _)| first <= gid)
            .max_by_key(|&(&first, _)| first)
            .and_then(|(first, tileset)| tileset.get_tile(gid - first))
            .is_some_and(|tile| properties::is_walkable(&properties::flatten(&tile.properties)))
    }

    fn add_object(
        &mut self,
        source: &tiled::Object<'_>,
        layer: &str,
        projection: Projection,
        blocks: bool,
    ) -> Result<(), String> {
        let shape = projection
            .shape_of(source)
            .ok_or("its position or size is not a finite number")?;
        let object = objects::convert(source, layer, shape.bounds());
        if objects::is_portal(&object) {
            self.portals.push(objects::into_portal(object)?);
            return Ok(());
        }
        let is_label = matches!(source.shape, tiled::ObjectShape::Text { .. });
        if blocks && !is_label && !properties::is_walkable(&object.properties) {
            self.walls.block_shape(&shape);
        }
        self.objects.push(object);
        Ok(())
    }
}
