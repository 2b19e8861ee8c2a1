//! How positions are saved.

use evershard_kernel::prelude::*;
use evershard_protocol::{
    accounts::POSITION_SECTION,
    proto::store::{SavedPlace, SavedPlaces},
};
use prost::Message;

use super::{Facing, Flying, Orientation, Position};
use crate::base::{Arrived, SectionType};

fn here<'a>(places: &'a mut SavedPlaces, info: &WorldInfo) -> &'a mut Option<SavedPlace> {
    match info.is_dungeon() {
        true => &mut places.dungeon,
        false => &mut places.public,
    }
}

fn dungeon_id(info: &WorldInfo) -> u64 {
    if info.is_dungeon() { info.id().0 } else { 0 }
}

fn restore(entity: &mut EntityWorldMut, mut places: SavedPlaces) {
    if (entity.get::<Arrived>()).is_some_and(|it| it.at_given_point) {
        return;
    }
    let info = entity.resource::<WorldInfo>();
    let map = info.map();
    let place = here(&mut places, info).take();
    let Some(place) =
        place.filter(|place| place.map == map.row.name && place.world == dungeon_id(info))
    else {
        return;
    };
    let (terrain, mut point) = (map.terrain(), Point::xyz(place.x, place.y, place.z));
    // The map may have been edited since. Only a character has to stand on the terrain.
    if entity.contains::<Character>() && !place.flying && !terrain.is_free(point) {
        point = terrain.with_footing(point, terrain.nearest_free(point).unwrap_or(map.spawn));
    }
    entity.insert((Position::from(point), Facing { yaw: place.yaw }));
    if let Ok(quaternion) = <[f32; 4]>::try_from(place.orientation) {
        entity.insert(Orientation::from(quaternion));
    }
    if place.flying {
        entity.insert(Flying);
    }
}

fn save(
    info: Res<WorldInfo>,
    mut moved: Query<
        (
            &Position,
            Option<&Facing>,
            Option<&Orientation>,
            Has<Flying>,
            &mut Sections,
        ),
        Or<(
            Changed<Position>,
            Changed<Facing>,
            Changed<Orientation>,
            Added<Sections>,
        )>,
    >,
) {
    for (&Position { x, y, z }, facing, orientation, flying, mut sections) in &mut moved {
        let stored = sections
            .get(POSITION_SECTION)
            .map(|it| SavedPlaces::decode(&*it.data));
        let mut places = stored.and_then(Result::ok).unwrap_or_default();
        let (map, yaw) = (info.row.map.clone(), facing.map_or(0.0, |it| it.yaw));
        *here(&mut places, &info) = Some(SavedPlace {
            map,
            world: dungeon_id(&info),
            x,
            y,
            z,
            yaw,
            orientation: orientation
                .into_iter()
                .flat_map(|&it| <[f32; 4]>::from(it))
                .collect(),
            flying,
        });
        sections.write(POSITION_SECTION, 1, places.encode_to_vec());
    }
}

pub(super) fn add(app: &mut App) {
    SectionType::custom(POSITION_SECTION, restore, || save).declare(app);
}
