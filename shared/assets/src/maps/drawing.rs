//! What a map's file holds, and the part of reading it that is the same for every editor.

use anyhow::{Context, Result, bail};
use evershard_protocol::terrain::{Grid, Point};

use super::{
    MapObject, Portal, Property,
    object::{Properties, find},
    wall_rule::{WallRule, is_solid, is_walkable},
    walls::{Shape, Walls},
};

/// What a file holds, in the game's coordinates.
pub(super) struct Drawing {
    pub grid: Grid,
    pub shift: Shift,
    pub portals: Vec<Portal>,
    pub objects: Vec<MapObject>,
    pub warnings: Vec<String>,
}

/// The tiles added to the editor's coordinates so that none of an infinite map's is negative.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Shift(pub i32, pub i32);

impl Shift {
    pub fn apply(self, point: Point) -> Point {
        Point::new(point.x + self.0 as f32, point.z + self.1 as f32)
    }
}

pub(super) struct DrawingBuilder<'row> {
    pub rule: WallRule<'row>,
    pub walls: Walls,
    portals: Vec<Portal>,
    objects: Vec<MapObject>,
    warnings: Vec<String>,
}

impl<'row> DrawingBuilder<'row> {
    pub fn new(rule: WallRule<'row>, width: u32, height: u32) -> Result<Self> {
        Ok(Self {
            rule,
            walls: Walls::new(width, height)?,
            portals: Vec::new(),
            objects: Vec::new(),
            warnings: Vec::new(),
        })
    }

    /// Adds a portal or another object. That blocks `shape`, if it or its layer is solid.
    pub fn add(&mut self, object: MapObject, shape: Option<&Shape>, layer_blocks: bool) {
        if is_portal(&object) {
            return self.add_portal(object);
        }
        let is_solid = self
            .rule
            .blocks(is_solid(&object.class, &object.properties));
        if let Some(shape) = shape.filter(|_| can_block(&object) && (layer_blocks || is_solid)) {
            self.walls.block_shape(shape);
        }
        self.objects.push(object);
    }

    fn add_portal(&mut self, object: MapObject) {
        let (dest_map, dest) = destination(&object.properties).unwrap_or_else(|reason| {
            let place = object_place(&object.id, &object.name);
            let warning = format!("layer {:?}, {place} is inert: {reason}", object.layer);
            self.warnings.push(warning);
            Default::default()
        });
        (self.portals).push(Portal::new(object.name, object.area, dest_map, dest));
    }

    pub fn finish(mut self, shift: Shift) -> Result<Drawing> {
        self.warnings.extend(self.rule.finish()?);
        if shift != Shift::default() {
            let Shift(x, z) = shift;
            self.warnings.push(format!(
                "it has tiles at negative coordinates, so positions in the game are Tiled's plus \
                 ({x}, {z})"
            ));
        }
        Ok(Drawing {
            grid: self.walls.into_grid(),
            shift,
            portals: self.portals,
            objects: self.objects,
            warnings: self.warnings,
        })
    }
}

pub(super) fn can_block(object: &MapObject) -> bool {
    !is_portal(object) && !is_walkable(&object.properties)
}

/// An object as a message names it.
pub(super) fn object_place(id: &str, name: &str) -> String {
    if name.is_empty() {
        format!("object {id}")
    } else {
        format!("object {id} {name:?}")
    }
}

fn is_portal(object: &MapObject) -> bool {
    ["portal", "warp"]
        .iter()
        .any(|class| object.class.trim().eq_ignore_ascii_case(class))
}

fn destination(properties: &Properties) -> Result<(String, Option<Point>)> {
    let map = match find(properties, "dest_map") {
        Some(Property::Text(name)) if !name.trim().is_empty() => name.trim().to_owned(),
        Some(Property::Int(name)) => name.to_string(),
        _ => bail!("a portal needs the property dest_map, with the name of a map"),
    };
    match (
        tile_index(properties, "dest_x")?,
        tile_index(properties, "dest_y")?,
    ) {
        (Some(i), Some(j)) => Ok((map, Some(Point::tile_centre(i, j)))),
        (None, None) => Ok((map, None)),
        _ => bail!("a portal needs both dest_x and dest_y, or neither"),
    }
}

fn tile_index(properties: &Properties, name: &str) -> Result<Option<i32>> {
    let Some(value) = find(properties, name) else {
        return Ok(None);
    };
    let number = (value.as_float())
        .with_context(|| format!("the property {name} must be the number of a tile"))?;
    Ok(Some(number.floor() as i32))
}
