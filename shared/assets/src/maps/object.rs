//! What a designer places on a map.

use std::{collections::BTreeMap, fmt};

use evershard_protocol::terrain::{Obstacle, Point, Terrain, TileRect};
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

/// An upright rectangle, in tiles. A point has no width or height. On a 3D map it is a box.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Area {
    /// The left edge.
    pub x: f32,
    /// The top edge.
    pub z: f32,
    /// Its extent along x.
    pub width: f32,
    /// Its extent along z.
    pub height: f32,
    /// Its bottom, on a 3D map.
    pub y: f32,
    /// Its extent upwards, on a 3D map.
    pub rise: f32,
}

impl fmt::Debug for Area {
    /// A flat one's is without `y` and `rise`, since recordings keep a hash of this text.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut area = f.debug_struct("Area");
        area.field("x", &self.x).field("z", &self.z);
        area.field("width", &self.width)
            .field("height", &self.height);
        if (self.y, self.rise) != (0.0, 0.0) {
            area.field("y", &self.y).field("rise", &self.rise);
        }
        area.finish()
    }
}

impl Area {
    /// The rectangle with this top left corner and size.
    pub const fn new(x: f32, z: f32, width: f32, height: f32) -> Self {
        Self {
            x,
            z,
            width,
            height,
            y: 0.0,
            rise: 0.0,
        }
    }

    /// The box with this centre and size.
    pub fn around(centre: Point, size: Point) -> Self {
        Self {
            y: centre.y - size.y / 2.0,
            rise: size.y,
            ..Self::new(
                centre.x - size.x / 2.0,
                centre.z - size.z / 2.0,
                size.x,
                size.z,
            )
        }
    }

    /// The middle of its bottom.
    pub fn centre(&self) -> Point {
        Point::xyz(
            self.x + self.width / 2.0,
            self.y,
            self.z + self.height / 2.0,
        )
    }

    /// The same box, by its centre.
    #[doc(hidden)]
    pub fn solid(&self) -> Obstacle {
        Obstacle {
            centre: self.centre().with_height(self.y + self.rise / 2.0),
            size: Point::xyz(self.width, self.rise, self.height),
        }
    }

    /// On a 3D map, at least a metre each way along the ground, as a point on a grid has its tile.
    pub(super) fn widen(&mut self) {
        for (start, extent) in [
            (&mut self.x, &mut self.width),
            (&mut self.z, &mut self.height),
        ] {
            if *extent < 1.0 {
                (*start, *extent) = (*start + (*extent - 1.0) / 2.0, 1.0);
            }
        }
    }

    /// The fraction of the way at which a walker on a 3D map comes in from outside.
    pub(super) fn entry(&self, from: Point, to: Point) -> Option<f32> {
        let [low, high] = self.solid().reach(Obstacle::PORTAL_HEADROOM);
        let (mut enters, mut leaves, mut starts_inside) = (0.0_f32, 1.0_f32, true);
        for [from, to, low, high] in [
            [from.x, to.x, low.x, high.x],
            [from.y, to.y, low.y, high.y],
            [from.z, to.z, low.z, high.z],
        ] {
            let is_between = (low..=high).contains(&from);
            starts_inside &= is_between;
            if from == to {
                is_between.then_some(())?;
            } else {
                let [one, other] = [low, high].map(|side| (side - from) / (to - from));
                (enters, leaves) = (enters.max(one.min(other)), leaves.min(one.max(other)));
            }
        }
        (!starts_inside && enters <= leaves).then_some(enters)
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
    /// A free point there; `None` for that map's spawn.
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

    /// Fits the portal to the terrain of its destination, and returns a warning if it did not fit.
    pub(super) fn connect(&mut self, destination: Option<&Terrain>) -> Option<String> {
        self.inert = destination.is_none();
        let Some(terrain) = destination else {
            // The reader of the file has already warned of a portal with no destination.
            return (!self.dest_map.is_empty())
                .then(|| format!("is inert: worlds.csv does not list {:?}", self.dest_map));
        };
        let asked = self.dest?;
        if let Ok(dest) = terrain.snap(asked) {
            self.dest = Some(dest);
            return None;
        }
        self.dest = terrain.nearest_free(asked);
        if terrain.mesh().is_some() {
            return Some(format!(
                "leads to ({}, {}, {}) of {:?}, where there is no floor; the nearest floor is used",
                asked.x, asked.y, asked.z, self.dest_map
            ));
        }
        let (i, j) = asked.tile();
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
