//! Reads a Tiled map.
//!
//! `json` turns a JSON file into XML. `outline` strips each file of what a server never looks at and
//! sets the cells aside, for `cells` to decode within limits. The `tiled` crate reads the rest:
//! layers, objects, templates and tilesets. This file then draws the walls and collects the objects.

mod attributes;
mod cells;
mod classes;
mod json;
mod objects;
mod outline;
mod properties;
mod reader;
mod shape;
mod tiles;

use anyhow::{Context, Result, bail};
use tiled::{Layer, LayerType, Object, ObjectShape};

pub(super) use self::classes::Projects;
use self::{
    cells::{Block, CellBudget},
    classes::Classes,
    shape::Projection,
    tiles::{Flips, Picture, TileWalls, Tiles},
};
use super::{
    drawing::{Drawing, DrawingBuilder, can_block, object_place},
    wall_rule::{WallRule, is_solid},
};
use crate::Assets;

/// An error starts with the layer or object at fault.
pub(super) fn read(
    assets: &Assets,
    projects: &Projects<'_>,
    file: &str,
    rule: WallRule<'_>,
) -> Result<Drawing> {
    let (map, cells) = reader::load(assets, file)?;
    if map.tile_width == 0 || map.tile_height == 0 {
        bail!("the tile width and height must be at least 1");
    }
    let (shift, width, height) = cells.extent(map.width, map.height);
    let classes = projects.classes_for(file)?;
    let tiles = Tiles::new(&map, &cells.first_gids, &classes);
    let mut painter = Painter {
        drawing: DrawingBuilder::new(rule, width, height)?,
        classes: &classes,
        tiles: &tiles,
        tile_layers: cells.layers.into_iter(),
        budget: CellBudget::default(),
    };
    for layer in map.layers() {
        painter.add_layer(layer, Projection::new(&map, shift), false)?;
    }
    painter.drawing.finish(shift)
}

struct Painter<'a> {
    drawing: DrawingBuilder<'a>,
    classes: &'a Classes,
    tiles: &'a Tiles,
    tile_layers: std::vec::IntoIter<Vec<Block>>,
    budget: CellBudget,
}

impl Painter<'_> {
    fn add_layer(
        &mut self,
        layer: Layer<'_>,
        parent: Projection,
        parent_blocks: bool,
    ) -> Result<()> {
        let projection = parent.offset_by(layer.offset_x, layer.offset_y);
        let properties = (self.classes).properties(&layer.user_type, &layer.properties);
        let is_marked = is_solid(&layer.user_type, &properties);
        let blocks = (self.drawing.rule).layer_blocks(&layer.name, is_marked, parent_blocks);
        match layer.layer_type() {
            LayerType::Group(group) => {
                for child in group.layers() {
                    self.add_layer(child, projection, blocks)?;
                }
            }
            LayerType::Tiles(_) => self
                .add_cells(projection, blocks)
                .with_context(|| format!("layer {:?}", layer.name))?,
            LayerType::Objects(objects) => {
                for object in objects.objects() {
                    let place = || object_place(&object.id().to_string(), &object.name);
                    self.add_object(&object, &layer.name, projection, blocks)
                        .with_context(|| format!("layer {:?}, {}", layer.name, place()))?;
                }
            }
            LayerType::Image(_) => {}
        }
        Ok(())
    }

    fn add_cells(&mut self, projection: Projection, layer_blocks: bool) -> Result<()> {
        let blocks = self.tile_layers.next().unwrap_or_default();
        let DrawingBuilder { rule, walls, .. } = &mut self.drawing;
        if !(layer_blocks || rule.finds_walls() && self.tiles.any_blocks()) {
            return Ok(());
        }
        let (left, top) = projection.nearest_tile_offset();
        for block in blocks {
            for (i, j, cell) in block.filled_cells(&mut self.budget)? {
                let (i, j) = (i.saturating_add(left), j.saturating_add(top));
                let tile = self.tiles.in_cell(cell);
                if tile.is_some_and(|tile| tile.is_walkable) {
                    continue;
                }
                if rule.blocks(tile.is_some_and(|tile| tile.is_solid)) || layer_blocks {
                    walls.block(i, j);
                }
                if let Some(tile) = tile.filter(|tile| rule.blocks(tile.has_shapes())) {
                    let flips = Flips::of_cell(cell);
                    let picture = tile.picture_on(i, j, flips);
                    tile.block_shapes(walls, picture, flips);
                }
            }
        }
        Ok(())
    }

    fn add_object(
        &mut self,
        source: &Object<'_>,
        layer: &str,
        projection: Projection,
        layer_blocks: bool,
    ) -> Result<()> {
        let shape = projection
            .shape_of(source)
            .context("its position or size is not a finite number")?;
        let object = objects::convert(source, layer, shape.bounds(), self.classes);
        if let Some(placed) = source.get_tile().filter(|_| can_block(&object))
            && let Some(tile) = placed.get_tile()
            && let Some(picture) = Picture::of_rectangle(&shape)
        {
            let tile = TileWalls::new(&tile, self.tiles.grid(), self.classes);
            if self.drawing.rule.blocks(tile.has_shapes()) {
                let flips = Flips {
                    horizontal: placed.flip_h,
                    vertical: placed.flip_v,
                    diagonal: placed.flip_d,
                };
                tile.block_shapes(&mut self.drawing.walls, picture, flips);
            }
        }
        let is_label = matches!(source.shape, ObjectShape::Text { .. });
        (self.drawing).add(object, (!is_label).then_some(&shape), layer_blocks);
        Ok(())
    }
}
