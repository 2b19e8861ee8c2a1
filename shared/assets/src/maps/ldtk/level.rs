//! The walls and objects of one level.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::schema::{Definitions, Entity, Field, Layer, Level, Project};
use crate::maps::{
    Area, MapObject, Property,
    drawing::{Drawing, DrawingBuilder, Shift, object_place},
    object::{Properties, find, insert_json},
    wall_rule::{WallRule, has_collision_word, is_solid_label},
    walls::Shape,
};

pub(super) fn draw(
    project: &Project<'_>,
    level: &Level<'_>,
    layers: &[Layer],
    mut rule: WallRule<'_>,
) -> Result<Drawing> {
    let blocking: Vec<bool> = (layers.iter())
        .map(|layer| rule.layer_blocks(&layer.name, false, false))
        .collect();
    // Layers may have grids of their own. Not by `walls`, which must not change what a place means.
    let grids = || layers.iter().filter(|layer| layer.is_int_grid());
    let named = grids().filter(|layer| has_collision_word(&layer.name));
    let tile = (named.map(|layer| layer.grid_size).min())
        .or_else(|| grids().map(|layer| layer.grid_size).min())
        .unwrap_or(project.default_grid_size);
    ensure!(tile > 0, "the grid size must be at least 1");
    let (width, height) = (level.px_wid.div_ceil(tile), level.px_hei.div_ceil(tile));
    let mut painter = Painter {
        drawing: DrawingBuilder::new(rule, width, height)?,
        definitions: &project.defs,
        tile: tile as f32,
    };
    for (layer, blocks) in layers.iter().zip(blocking) {
        (painter.add_layer(layer, blocks)).with_context(|| format!("layer {:?}", layer.name))?;
    }
    painter.drawing.finish(Shift::default())
}

struct Painter<'a> {
    drawing: DrawingBuilder<'a>,
    definitions: &'a Definitions,
    /// A tile's side, in pixels.
    tile: f32,
}

impl Painter<'_> {
    fn add_layer(&mut self, layer: &Layer, blocks: bool) -> Result<()> {
        if layer.is_int_grid() {
            self.add_values(layer, blocks)?;
        }
        // The tiles that rules paint over an integer grid are its floor too.
        self.add_tiles(layer, blocks && !layer.is_int_grid());
        (layer.entity_instances.iter()).try_for_each(|it| self.add_entity(it, layer, blocks))
    }

    fn add_values(&mut self, layer: &Layer, layer_blocks: bool) -> Result<()> {
        let (columns, rows, found) = (layer.columns, layer.rows, layer.int_grid_csv.len());
        let expected = u64::from(columns) * u64::from(rows);
        if found as u64 != expected {
            bail!("{columns} x {rows} tiles need {expected} cells, but intGridCsv has {found}");
        }
        let named = self.named_values(layer, layer_blocks);
        let side = layer.grid_size as f32;
        for (index, value) in (0_u32..).zip(&layer.int_grid_csv) {
            if *value != 0 && *named.get(value).unwrap_or(&layer_blocks) {
                let (i, j) = (index % columns, index / columns);
                self.block_cell(layer, [i as f32 * side, j as f32 * side]);
            }
        }
        Ok(())
    }

    /// Whether each value blocks. A value or a group with a name counts as a layer within its layer.
    fn named_values(&mut self, layer: &Layer, layer_blocks: bool) -> BTreeMap<i64, bool> {
        let mut definitions = self.definitions.layers.iter();
        let Some(definition) = definitions.find(|it| Some(it.uid) == layer.layer_def_uid) else {
            return BTreeMap::new();
        };
        let rule = &mut self.drawing.rule;
        let mut blocks = |name: &Option<String>, parent_blocks: bool| match name {
            Some(name) if name.eq_ignore_ascii_case("walkable") => false,
            Some(name) => rule.layer_blocks(name, is_solid_label(name), parent_blocks),
            None => parent_blocks,
        };
        let groups: BTreeMap<_, _> = (definition.int_grid_values_groups.iter())
            .map(|group| (Some(group.uid), blocks(&group.identifier, layer_blocks)))
            .collect();
        let values = definition.int_grid_values.iter().map(|value| {
            let parent_blocks = *groups.get(&value.group_uid).unwrap_or(&layer_blocks);
            (value.value, blocks(&value.identifier, parent_blocks))
        });
        values.collect()
    }

    fn add_tiles(&mut self, layer: &Layer, layer_blocks: bool) {
        let tilesets = self.definitions.tilesets.iter();
        let solid: BTreeSet<i64> = (tilesets.filter(|it| Some(it.uid) == layer.tileset))
            .flat_map(|tileset| &tileset.enum_tags)
            .filter(|tag| is_solid_label(&tag.enum_value_id))
            .flat_map(|tag| tag.tile_ids.iter().copied())
            .collect();
        for tile in layer.grid_tiles.iter().chain(&layer.auto_layer_tiles) {
            if self.drawing.rule.blocks(solid.contains(&tile.id)) || layer_blocks {
                self.block_cell(layer, tile.px.map(|pixels| pixels as f32));
            }
        }
    }

    /// The layer's offset is rounded to whole tiles, as Tiled's is.
    fn block_cell(&mut self, layer: &Layer, [x, y]: [f32; 2]) {
        let place =
            |pixels: f32, offset: i32| pixels / self.tile + (offset as f32 / self.tile).round();
        let (x, z) = (place(x, layer.offset_x), place(y, layer.offset_y));
        let side = layer.grid_size as f32 / self.tile;
        (self.drawing.walls).block_shape(&Shape::rectangle(Area::new(x, z, side, side)));
    }

    fn add_entity(&mut self, entity: &Entity, layer: &Layer, blocks: bool) -> Result<()> {
        let ([x, y], [across, down]) = (entity.px, entity.pivot);
        let area = Area::new(
            (x + layer.offset_x as f32 - across * entity.width) / self.tile,
            (y + layer.offset_y as f32 - down * entity.height) / self.tile,
            entity.width / self.tile,
            entity.height / self.tile,
        );
        let mut object = MapObject::new(&entity.class, area);
        object.id.clone_from(&entity.iid);
        object.layer.clone_from(&layer.name);
        object.properties = properties(&entity.field_instances);
        if let Some(Property::Text(name)) = find(&object.properties, "name") {
            object.name.clone_from(name);
        }
        let shape = Shape::rectangle(area);
        if !shape.is_finite() {
            let place = object_place(&object.id, &object.name);
            bail!("{place}: its position or size is not a finite number");
        }
        let is_tagged = entity.tags.iter().any(|tag| is_solid_label(tag));
        let blocks = self.drawing.rule.blocks(is_tagged) || blocks;
        self.drawing.add(object, Some(&shape), blocks);
        Ok(())
    }
}

fn properties(fields: &[Field]) -> Properties {
    let mut properties = Properties::new();
    for field in fields {
        let value = plain(&field.value, field.kind.contains("Float"));
        insert_json(&mut properties, field.name.clone(), &value);
    }
    properties
}

/// A reference becomes its entity's id, and a float stays one though it is written as `3`.
fn plain(value: &Value, is_float: bool) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| plain(item, is_float)).collect(),
        Value::Number(number) if is_float => number.as_f64().into(),
        _ => value.get("entityIid").unwrap_or(value).clone(),
    }
}
