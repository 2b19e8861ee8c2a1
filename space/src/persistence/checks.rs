//! Sections are tried before they are needed, so that nothing runs without one that it cannot read.

use std::sync::Arc;

use bevy_app::App;
use bevy_ecs::prelude::*;
use evershard_protocol::proto::store::HeldCharacter;

use super::{SectionType, retired::active_types, savers::Savers};
use crate::{
    basics::stable_id::IdRegistry,
    plugin_host::declare,
    world::sections::{EntryCheck, Sections, WorldCheck, WorldSections},
};

pub(super) fn add(app: &mut App) {
    let characters = Arc::new(EntryCheck(Arc::new(check_character)));
    declare(app, "the section check".into(), String::new(), characters);
    let world = Arc::new(WorldCheck(check_world));
    declare(
        app,
        "the world's section check".into(),
        String::new(),
        world,
    );
}

fn check_character(world: &World, held: &HeldCharacter) -> Result<(), String> {
    let types = active_types(world);
    for section_type in types.iter().filter(|it| !it.is_for_world()) {
        let name = section_type.name();
        if let Some(section) = held.sections.iter().find(|section| section.name == name) {
            (section_type.check(section.version, &section.data)).map_err(|why| {
                format!(
                    "the character's saved `{name}` cannot be read, and was left as it is: {why}"
                )
            })?;
        }
    }
    Ok(())
}

/// Tries the world's own sections, of the types that have not been restored yet.
fn check_world(world: &World) -> Result<(), String> {
    let savers = world.resource::<Savers>();
    let (of_world, of_entities): (Vec<_>, Vec<_>) = (active_types(world).into_iter())
        .filter(|section_type| !savers.has(section_type))
        .partition(SectionType::is_for_world);
    let check = |types: &[SectionType], sections: &Sections, owner| {
        types.iter().try_for_each(|section_type| {
            let Some(stored) = sections.get(section_type.name()) else {
                return Ok(());
            };
            (section_type.check(stored.version, &stored.data))
                .map_err(|why| section_type.unreadable(owner, &why))
        })
    };
    check(&of_world, &world.resource::<WorldSections>().0, None)?;
    if of_entities.is_empty() {
        return Ok(());
    }
    let entities = world.resource::<IdRegistry>().range(..);
    entities
        .filter(|(id, _)| !id.is_character())
        .filter_map(|(id, entity)| Some((id, world.get::<Sections>(entity)?)))
        .try_for_each(|(id, sections)| check(&of_entities, sections, Some(id)))
}
