//! What a designer places on a map.

use std::collections::BTreeMap;

use evershard_protocol::terrain::{Grid, Point, TileRect};
use serde_json::Value;

pub(super) type Properties = BTreeMap<String, Property>;

/// The property with this name in any letter case.
pub(super) fn find<'a>(properties: &'a Properties, name: &str) -> Option<&'a Property> {
    properties
        .iter()
        .find(|(key, _)| key.trim().eq_ignore_ascii_case(name))
        .map(|(_, value)| value)
}

/// Adds a value, or each member of an object or a list. A null is left out.
pub(super) fn insert_json(properties: &mut Properties, name: String, value: &Value) {
    let value = match value {
        Value::Null => return,
        Value::Bool(value) => Property::Bool(*value),
        Value::Number(number) => number.as_i64().map_or_else(
            || Property::Float(number.as_f64().unwrap_or(f64::NAN)),
            Property::Int,
        ),
        Value::String(text) => Property::Text(text.clone()),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                insert_json(properties, format!("{name}.{index}"), item);
            }
            return;
        }
        Value::Object(members) => {
            for (key, member) in members {
                insert_json(properties, format!("{name}.{key}"), member);
            }
            return;
        }
    };
    properties.insert(name, value);
}

/// An upright rectangle, in tiles. A point has no width or height.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Area {
    /// The left edge.
    pub x: f32,
    /// The top edge.
    pub z: f32,
    /// Its extent along x.
    pub width: f32,
    /// Its extent along z.
    pub height: f32,
}

impl Area {
    /// The rectangle with this top left corner and size.
    pub const fn new(x: f32, z: f32, width: f32, height: f32) -> Self {
        Self {
            x,
            z,
            width,
            height,
        }
    }

    /// Its middle.
    pub fn centre(&self) -> Point {
        Point::new(self.x + self.width / 2.0, self.z + self.height / 2.0)
    }

    /// Whether it overlaps tile (i, j). A point covers the tile that holds it.
    pub fn covers_tile(&self, i: i32, j: i32) -> bool {
        self.tiles().contains((i, j))
    }

    pub(super) fn tiles(&self) -> TileRect {
        TileRect::covering(self.x, self.z, self.width, self.height)
    }
}

/// An area that sends whoever walks into it somewhere else.
#[derive(Clone, Debug, PartialEq)]
pub struct Portal {
    /// The object's name, which may be empty.
    pub name: String,
    /// It fires on every tile that this covers.
    pub area: Area,
    /// The map that it leads to, which may be its own. Empty if its properties name no place.
    pub dest_map: String,
    /// The centre of a free tile there; `None` for that map's spawn.
    pub dest: Option<Point>,
    /// Whether it never fires, because `dest_map` is empty or not listed.
    pub inert: bool,
}

impl Portal {
    /// A portal for a map built in code.
    pub fn new(
        name: impl Into<String>,
        area: Area,
        dest_map: impl Into<String>,
        dest: Option<Point>,
    ) -> Self {
        Self {
            name: name.into(),
            area,
            dest_map: dest_map.into(),
            dest,
            inert: false,
        }
    }

    /// Fits the portal to the grid of its destination, and returns a warning if it did not fit.
    pub(super) fn connect(&mut self, destination: Option<&Grid>) -> Option<String> {
        self.inert = destination.is_none();
        let Some(grid) = destination else {
            // The reader of the file has already warned of a portal with no destination.
            return (!self.dest_map.is_empty())
                .then(|| format!("is inert: worlds.csv does not list {:?}", self.dest_map));
        };
        let (i, j) = self.dest.filter(|&dest| !grid.is_free(dest))?.tile();
        self.dest = self.dest.and_then(|dest| grid.nearest_free(dest));
        Some(format!(
            "leads to tile ({i}, {j}) of {:?}, which is blocked or outside; the nearest free tile is used",
            self.dest_map
        ))
    }
}

/// An object that is not a portal, for plugins to interpret.
#[derive(Clone, Debug, PartialEq)]
pub struct MapObject {
    /// What the editor knows it by, through every edit: Tiled's number, or LDtk's `iid`.
    pub id: String,
    /// Its name, which may be empty.
    pub name: String,
    /// Its class, else the class of its tile.
    pub class: String,
    /// The name of its layer.
    pub layer: String,
    /// The box round its shape.
    pub area: Area,
    /// Its own properties, over those of its template, tile and class. A member of a class or list is
    /// under `outer.member` or `outer.0`.
    pub properties: BTreeMap<String, Property>,
}

impl MapObject {
    /// An object for a map built in code, without an id, name, layer or properties.
    pub fn new(class: impl Into<String>, area: Area) -> Self {
        Self {
            id: String::new(),
            name: String::new(),
            class: class.into(),
            layer: String::new(),
            area,
            properties: BTreeMap::new(),
        }
    }
}

/// The value of a custom property.
#[derive(Clone, Debug, PartialEq)]
pub enum Property {
    /// A bool.
    Bool(bool),
    /// An int, or the id of a Tiled object.
    Int(i64),
    /// A float.
    Float(f64),
    /// A string, a file's path, a colour as `#aarrggbb`, or the id of an LDtk entity.
    Text(String),
}

impl Property {
    /// The value as a whole number, also if it was typed as a float or a string.
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(*value),
            _ => self
                .as_float()
                .filter(|value| value.fract() == 0.0)
                .map(|value| value as i64),
        }
    }

    /// The value as a finite number, also if it was typed as an int or a string.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Bool(_) => None,
            Self::Int(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            Self::Text(text) => text.trim().parse().ok(),
        }
        .filter(|value| value.is_finite())
    }
}
