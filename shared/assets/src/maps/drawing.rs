//! What a map's file holds, and the part of reading it that is the same for every editor.

use anyhow::{Context, Result, bail};
use evershard_protocol::terrain::{Grid, NavMesh, Point};

use super::{
    Map, MapObject, Portal, Property, Solids,
    object::{Properties, find},
    wall_rule::{WallRule, is_solid, is_walkable},
    walls::{Shape, Walls},
};

/// What a file holds, in the game's coordinates.
pub(super) struct Drawing {
    pub grid: Grid,
    /// With this, the grid is the open plane.
    pub level: Option<Level>,
    pub shift: Shift,
    pub contents: Contents,
}

/// What a 3D map has that a flat one has not.
pub(super) struct Level {
    pub mesh: NavMesh,
    pub solids: Solids,
    pub spawn: Option<Point>,
}

/// What a designer has placed.
#[derive(Default)]
pub(super) struct Contents {
    pub portals: Vec<Portal>,
    /// One for each portal.
    pub arrivals: Vec<Arrival>,
    pub objects: Vec<MapObject>,
    pub warnings: Vec<String>,
}

impl Contents {
    /// `place` names it in a warning.
    pub fn add_portal(&mut self, object: MapObject, place: &str) {
        let (dest_map, dest) = destination(&object.properties).unwrap_or_else(|reason| {
            self.warnings.push(format!("{place} is inert: {reason}"));
            Default::default()
        });
        self.arrivals.push(Arrival(object.properties));
        (self.portals).push(Portal::new(object.name, object.area, dest_map, dest));
    }
}

/// A portal's properties, of which some mean nothing until its destination has been read.
pub(super) struct Arrival(Properties);

impl Arrival {
    /// The place on `there`, given the `tile` that `dest_x` and `dest_y` name.
    pub fn find(&self, there: &Map, tile: Option<Point>) -> Result<Option<Point>, String> {
        let map = &there.row.name;
        if let Some(Property::Text(name)) = find(&self.0, "dest_object") {
            let object = there.objects.iter().find(|it| it.name == name.trim());
            let missing = || format!("leads to the spawn, since {map:?} has no object {name:?}");
            return Ok(Some(object.ok_or_else(missing)?.area.centre()));
        }
        let number = |name| find(&self.0, name).and_then(Property::as_float);
        match ["dest_x", "dest_y", "dest_z"].map(number) {
            _ if there.mesh.is_none() => Ok(tile),
            [Some(x), Some(y), Some(z)] => Ok(Some(Point::xyz(x as f32, y as f32, z as f32))),
            [None, None, None] => Ok(None),
            _ => Err(format!(
                "leads to the spawn, since a place on the 3D map {map:?} needs dest_x, dest_y and dest_z"
            )),
        }
    }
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
    contents: Contents,
}

impl<'row> DrawingBuilder<'row> {
    pub fn new(rule: WallRule<'row>, width: u32, height: u32) -> Result<Self> {
        Ok(Self {
            rule,
            walls: Walls::new(width, height)?,
            contents: Contents::default(),
        })
    }

    /// Adds a portal or another object. That blocks `shape`, if it or its layer is solid.
    pub fn add(&mut self, object: MapObject, shape: Option<&Shape>, layer_blocks: bool) {
        if is_portal(&object) {
            let place = object_place(&object.id, &object.name);
            let place = format!("layer {:?}, {place}", object.layer);
            return self.contents.add_portal(object, &place);
        }
        let is_solid = self
            .rule
            .blocks(is_solid(&object.class, &object.properties));
        if let Some(shape) = shape.filter(|_| can_block(&object) && (layer_blocks || is_solid)) {
            self.walls.block_shape(shape);
        }
        self.contents.objects.push(object);
    }

    pub fn finish(mut self, shift: Shift) -> Result<Drawing> {
        self.contents.warnings.extend(self.rule.finish()?);
        if shift != Shift::default() {
            let Shift(x, z) = shift;
            self.contents.warnings.push(format!(
                "it has tiles at negative coordinates, so positions in the game are Tiled's plus \
                 ({x}, {z})"
            ));
        }
        Ok(Drawing {
            grid: self.walls.into_grid(),
            shift,
            level: None,
            contents: self.contents,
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
