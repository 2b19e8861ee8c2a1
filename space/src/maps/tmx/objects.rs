//! Tiled's objects as [`MapObject`]s and [`Portal`]s.

use evershard_shared::terrain::Point;

use super::properties::{Properties, find, flatten};
use crate::maps::{Area, MapObject, Portal, Property};

pub(super) fn convert(source: &tiled::Object<'_>, layer: &str, area: Area) -> MapObject {
    let mut object = MapObject::new(&source.user_type, area);
    object.name.clone_from(&source.name);
    object.layer = layer.into();
    if let Some(tile) = source.get_tile().and_then(|tile| tile.get_tile()) {
        object.properties = flatten(&tile.properties);
        if object.class.is_empty() {
            object.class.clone_from(&tile.user_type);
        }
    }
    object.properties.extend(flatten(&source.properties));
    object
}

pub(super) fn is_portal(object: &MapObject) -> bool {
    ["portal", "warp"]
        .iter()
        .any(|class| object.class.trim().eq_ignore_ascii_case(class))
}

pub(super) fn into_portal(object: MapObject) -> Result<Portal, String> {
    let dest_map = match find(&object.properties, "dest_map") {
        Some(Property::Text(name)) if !name.trim().is_empty() => name.trim().to_owned(),
        Some(Property::Int(name)) => name.to_string(),
        _ => return Err("a portal needs the property dest_map, with the name of a map".into()),
    };
    let dest = match (
        tile_index(&object.properties, "dest_x")?,
        tile_index(&object.properties, "dest_y")?,
    ) {
        (Some(i), Some(j)) => Some(Point::tile_centre(i, j)),
        (None, None) => None,
        _ => return Err("a portal needs both dest_x and dest_y, or neither".into()),
    };
    Ok(Portal::new(object.name, object.area, dest_map, dest))
}

fn tile_index(properties: &Properties, name: &str) -> Result<Option<i32>, String> {
    let index = |value: &Property| match value.as_float() {
        Some(number) => Ok(number.floor() as i32),
        None => Err(format!("the property {name} must be the number of a tile")),
    };
    find(properties, name).map(index).transpose()
}
