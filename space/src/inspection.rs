//! What operators see of a world's entities. It takes `&World`, so it changes nothing, and it
//! sees what recordings see: replicated and saved components, and Evershard's own.

use std::{collections::BTreeMap, ops::Bound};

use bevy_ecs::prelude::*;
use evershard_protocol::proto::inspection::{
    ComponentNames, Entities, EntityComponents, EntitySummary,
};

use crate::{
    Character, Facing, Name, Position, StableId, basics::stable_id::IdRegistry,
    recording::for_each_component,
};

/// A game may give an entity any name, and a listing has thousands.
const MAX_NAME_CHARACTERS: usize = 64;
/// As protobuf. It is checked first, because making JSON costs far more.
const MAX_COMPONENT_BYTES: usize = 16 << 10;
const MAX_JSON_BYTES: usize = 256 << 10;

/// At most `limit` entities with an id above `after`. The cost follows `limit`, not the world.
pub(crate) fn list(world: &World, after: u64, limit: usize) -> Entities {
    let ids = (Bound::Excluded(StableId { id: after }), Bound::Unbounded);
    let found = world.resource::<IdRegistry>().range(ids).take(limit);
    let (mut listing, mut shapes) = (Entities::default(), BTreeMap::new());
    for (id, entity) in found {
        let Ok(entity) = world.get_entity(entity) else {
            continue;
        };
        let shape = *shapes.entry(entity.archetype().id()).or_insert_with(|| {
            listing.shapes.push(component_names(world, entity));
            listing.shapes.len() as u32 - 1
        });
        let position = entity.get::<Position>();
        let shortened = |Name { name }: &Name| name.chars().take(MAX_NAME_CHARACTERS).collect();
        listing.entities.push(EntitySummary {
            id: id.id,
            name: entity.get::<Name>().map(shortened),
            character: entity.contains::<Character>(),
            x: position.map(|position| position.x),
            z: position.map(|position| position.z),
            yaw: entity.get::<Facing>().map(|facing| facing.yaw),
            shape,
        });
    }
    listing
}

pub(crate) fn components(world: &World, id: u64) -> EntityComponents {
    let entity = world.resource::<IdRegistry>().entity(StableId { id });
    let Some(entity) = entity.and_then(|entity| world.get_entity(entity).ok()) else {
        return EntityComponents::default();
    };
    let mut answer = EntityComponents {
        found: true,
        ..EntityComponents::default()
    };
    let (mut encoded, mut room) = (Vec::new(), MAX_JSON_BYTES);
    for_each_component(world, entity, |name, value| {
        encoded.clear();
        value.encode(&mut encoded);
        let json = (encoded.len() <= MAX_COMPONENT_BYTES).then(|| value.to_json().to_string());
        match json.filter(|json| json.len() <= room) {
            Some(json) => {
                room -= json.len();
                answer.json.insert(name.to_owned(), json);
            }
            None => answer.omitted.push(name.to_owned()),
        }
    });
    answer
}

fn component_names(world: &World, entity: EntityRef) -> ComponentNames {
    let mut names = Vec::new();
    for_each_component(world, entity, |name, _| names.push(name.to_owned()));
    names.sort_unstable();
    ComponentNames { names }
}
