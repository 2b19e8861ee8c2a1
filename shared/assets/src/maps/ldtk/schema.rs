//! The parts of LDtk's JSON that a server looks at.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Project<'json> {
    pub default_grid_size: u32,
    #[serde(default)]
    pub defs: Definitions,
    /// Empty if the project has several worlds.
    #[serde(default, borrow)]
    pub levels: Vec<Level<'json>>,
    #[serde(default, borrow)]
    pub worlds: Vec<World<'json>>,
}

#[derive(Deserialize)]
pub(super) struct World<'json> {
    pub identifier: String,
    #[serde(borrow)]
    pub levels: Vec<Level<'json>>,
}

/// Also the whole of a level's own file.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Level<'json> {
    pub identifier: String,
    pub px_wid: u32,
    pub px_hei: u32,
    pub external_rel_path: Option<String>,
    /// [`Layer`]s, which are parsed only for the level that is wanted.
    #[serde(borrow)]
    pub layer_instances: Option<&'json RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Definitions {
    pub layers: Vec<LayerDefinition>,
    pub tilesets: Vec<Tileset>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct LayerDefinition {
    pub uid: i64,
    #[serde(default)]
    pub int_grid_values: Vec<GridValue>,
    #[serde(default)]
    pub int_grid_values_groups: Vec<ValueGroup>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct GridValue {
    pub value: i64,
    pub identifier: Option<String>,
    pub group_uid: Option<i64>,
}

#[derive(Deserialize)]
pub(super) struct ValueGroup {
    pub uid: i64,
    pub identifier: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tileset {
    pub uid: i64,
    #[serde(default)]
    pub enum_tags: Vec<TileTag>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TileTag {
    pub enum_value_id: String,
    pub tile_ids: Vec<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Layer {
    #[serde(rename = "__identifier")]
    pub name: String,
    #[serde(rename = "__type")]
    pub kind: String,
    #[serde(rename = "__cWid")]
    pub columns: u32,
    #[serde(rename = "__cHei")]
    pub rows: u32,
    #[serde(rename = "__gridSize")]
    pub grid_size: u32,
    #[serde(default, rename = "__pxTotalOffsetX")]
    pub offset_x: i32,
    #[serde(default, rename = "__pxTotalOffsetY")]
    pub offset_y: i32,
    #[serde(rename = "__tilesetDefUid")]
    pub tileset: Option<i64>,
    pub layer_def_uid: Option<i64>,
    #[serde(default)]
    pub int_grid_csv: Vec<i64>,
    #[serde(default)]
    pub grid_tiles: Vec<Tile>,
    #[serde(default)]
    pub auto_layer_tiles: Vec<Tile>,
    #[serde(default)]
    pub entity_instances: Vec<Entity>,
}

impl Layer {
    pub fn is_int_grid(&self) -> bool {
        self.kind == "IntGrid"
    }
}

#[derive(Deserialize)]
pub(super) struct Tile {
    pub px: [i32; 2],
    #[serde(rename = "t")]
    pub id: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entity {
    #[serde(rename = "__identifier")]
    pub class: String,
    #[serde(default)]
    pub iid: String,
    /// Where in its box `px` lies, as fractions of the width and height.
    #[serde(default, rename = "__pivot")]
    pub pivot: [f32; 2],
    #[serde(default, rename = "__tags")]
    pub tags: Vec<String>,
    pub px: [f32; 2],
    pub width: f32,
    pub height: f32,
    #[serde(default)]
    pub field_instances: Vec<Field>,
}

#[derive(Deserialize)]
pub(super) struct Field {
    #[serde(rename = "__identifier")]
    pub name: String,
    #[serde(default, rename = "__type")]
    pub kind: String,
    #[serde(default, rename = "__value")]
    pub value: Value,
}
