//! Tiled's objects as [`MapObject`]s.

use super::{classes::Classes, properties::flatten};
use crate::maps::{Area, MapObject};

pub(super) fn convert(
    source: &tiled::Object<'_>,
    layer: &str,
    area: Area,
    classes: &Classes,
) -> MapObject {
    let mut object = MapObject::new(&source.user_type, area);
    object.id = source.id().to_string();
    object.name.clone_from(&source.name);
    object.layer = layer.into();
    let tile = source.get_tile().and_then(|tile| tile.get_tile());
    if let Some(tile) = tile.as_ref().filter(|_| source.user_type.is_empty()) {
        object.class.clone_from(&tile.user_type);
    }
    object.properties = classes.defaults(&object.class);
    if let Some(tile) = tile {
        object.properties.extend(flatten(&tile.properties));
    }
    object.properties.extend(flatten(&source.properties));
    object
}
