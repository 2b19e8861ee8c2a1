//! The first tick of a world after its map's `region_size` has changed.
//!
//! It has been given the entities of its area, but perhaps not the resource that says that they were
//! spawned. So what it spawns and saves in that tick is dropped, if a former world ran there and had
//! entities of that kind.

use std::collections::BTreeSet;

use evershard_protocol::{proto::layout::FormerWorlds, regions::sections::FORMER_WORLDS};
use prost::Message;
use tracing::info;

use crate::prelude::*;

#[derive(Resource)]
pub(super) struct FirstTick {
    former: FormerWorlds,
    loaded: BTreeSet<Entity>,
}

pub(super) fn note_loaded(world: &mut World) {
    let own = &mut world.resource_mut::<WorldSections>().into_inner().own;
    let Some(told) = own.get(FORMER_WORLDS).filter(|it| !it.data.is_empty()) else {
        return;
    };
    let former = FormerWorlds::decode(told.data.clone()).unwrap_or_default();
    // Its version tells the store that this world has been told.
    own.write(FORMER_WORLDS, told.version, Vec::new());
    let mut saved: QueryState<Entity, With<Sections>> =
        including_disabled(world, World::query_filtered);
    let loaded = saved.iter(world).collect();
    world.insert_resource(FirstTick { former, loaded });
    world.resource_mut::<SaveSchedule>().wanted = true;
}

/// Runs once the new entities have their sections.
pub(super) fn drop_respawned(world: &mut World) {
    let Some(FirstTick { mut former, loaded }) = world.remove_resource() else {
        return;
    };
    let types = SectionType::active(world);
    former.sections.retain(|name| {
        !former.character_sections.contains(name)
            && (types.iter()).any(|it| *it.name == **name && !it.is_companion())
    });
    let mut saved: QueryState<(Entity, &Position, &Sections), Without<Character>> =
        including_disabled(world, World::query_filtered);
    let respawned = saved.iter(world).filter(|(entity, position, sections)| {
        !loaded.contains(entity)
            && former.sections.iter().any(|it| sections.get(it).is_some())
            && former.areas.iter().any(|it| it.contains(position.point()))
    });
    let respawned = Vec::from_iter(respawned.map(|it| it.0));
    if !respawned.is_empty() {
        let entities = respawned.len();
        info!(
            entities,
            "entities that a former world had spawned already are dropped"
        );
    }
    respawned
        .into_iter()
        .for_each(|it| _ = world.try_despawn(it));
}
