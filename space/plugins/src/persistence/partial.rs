//! Entities that are saved only in part.
//!
//! Persisting `Health` for players saves monsters too, but not what makes them monsters. So a saved
//! entity notes which of the game's unsaved components it has always had. It is discarded at the end
//! of its first tick after a load if characters carry every section that it has, and gameplay has
//! not given those components back. In any doubt it stays.

use std::collections::{BTreeMap, BTreeSet};

use bevy_ecs::{archetype::ArchetypeId, component::ComponentInfo};
use tracing::info;
use xxhash_rust::xxh3::xxh3_64;

use super::children;
use crate::prelude::*;

/// On a saved entity that has never been seen without some unsaved components.
#[derive(Component)]
struct Partial {
    /// The hashes of their type names.
    components: Vec<u64>,
    /// It was loaded, and whether it may stay is not decided yet.
    awaits_review: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
struct SavedPartial {
    #[prost(fixed64, repeated, tag = "1")]
    components: Vec<u64>,
}

/// The names of the game's sections that characters in this world have carried.
#[derive(Clone, PartialEq, prost::Message)]
struct CharacterSections {
    #[prost(string, repeated, tag = "1")]
    names: Vec<String>,
}

table_resource!(CharacterSections);

pub(super) fn add(app: &mut App) {
    app.init_resource::<NewlySaved>();
    let save = |it: &Partial| SavedPartial {
        components: it.components.clone(),
    };
    let restore = |SavedPartial { components }| Partial {
        components,
        awaits_review: true,
    };
    SectionType::companion("evershard.partial", save, restore).declare(app);
    declare(
        app,
        "what is saved for itself".into(),
        "",
        IsSavedForItself(is_saved_for_itself),
    );
    let name = evershard_protocol::regions::sections::CHARACTER_SECTIONS;
    SectionType::built_in_resource(name, CharacterSections::clone, |saved| saved).declare(app);
}

/// Runs once it is known which entities are saved, and before their companions are.
pub(super) fn update(world: &mut World, types: &[SectionType]) {
    note_character_sections(world, types);
    let mut by_archetype = BTreeMap::<ArchetypeId, Vec<u64>>::new();
    let mut unsaved_components = |entity: EntityRef, world: &World| {
        let archetype = entity.archetype();
        let infos = (archetype.iter_components()).filter_map(|id| world.components().get_info(id));
        let list = || infos.filter(|it| is_unsaved(it, types)).map(hash).collect();
        (by_archetype.entry(archetype.id()).or_insert_with(list)).clone()
    };
    let mut changes = Vec::new();
    let mut partial: QueryState<(Entity, &Partial)> = including_disabled(world, World::query);
    for (entity, partial) in partial.iter(world).filter(|(_, it)| !it.awaits_review) {
        let mut kept = unsaved_components(world.entity(entity), world);
        kept.retain(|hash| partial.components.contains(hash));
        if kept.len() < partial.components.len() {
            changes.push((entity, kept));
        }
    }
    for entity in std::mem::take(&mut world.resource_mut::<NewlySaved>().0) {
        if let Ok(saved) = world.get_entity(entity) {
            changes.push((entity, unsaved_components(saved, world)));
        }
    }
    for (entity, mut components) in changes {
        components.sort_unstable();
        let mut entity = world.entity_mut(entity);
        if components.is_empty() {
            entity.remove::<Partial>();
        } else {
            entity.insert(Partial {
                components,
                awaits_review: false,
            });
        }
    }
}

fn note_character_sections(world: &mut World, types: &[SectionType]) {
    let mut characters: QueryState<&Sections, With<Character>> =
        including_disabled(world, World::query_filtered);
    let known = world.get_resource::<CharacterSections>();
    let mut names = known.map(|it| it.names.clone()).unwrap_or_default();
    let before = names.len();
    for section_type in types.iter().filter(|it| it.is_games) {
        let name = &*section_type.name;
        if !names.iter().any(|known| known == name)
            && characters.iter(world).any(|it| it.get(name).is_some())
        {
            names.push(name.to_owned());
        }
    }
    if names.len() > before {
        world.insert_resource(CharacterSections { names });
    }
}

/// `types` are all that are restored, of which some are new.
pub(super) fn discard_incomplete(world: &mut World, types: &[SectionType]) {
    let (complete, incomplete) = review(world, types);
    for entity in complete {
        if let Some(mut partial) = world.get_mut::<Partial>(entity) {
            partial.awaits_review = false;
        }
    }
    if incomplete.is_empty() {
        return;
    }
    info!(
        entities = incomplete.len(),
        lacking = ?BTreeSet::from_iter(incomplete.iter().map(|(_, name)| name)),
        "entities that came back without an unsaved component are discarded; persist it to keep them"
    );
    for (entity, _) in incomplete {
        children::detach_saved(world, entity);
        world.try_despawn(entity).ok();
    }
}

/// Returns the entities that stay, and those that do not, each with a component that it lacks.
fn review(world: &mut World, types: &[SectionType]) -> (Vec<Entity>, Vec<(Entity, String)>) {
    let mut loaded: QueryState<(Entity, &Partial, &Sections)> =
        including_disabled(world, World::query);
    // A component that this build has renamed, dropped or begun to save is not missed.
    let unsaved: BTreeMap<u64, _> = (world.components().iter_registered())
        .filter(|(_, info)| is_unsaved(info, types))
        .map(|(id, info)| (hash(info), (id, info)))
        .collect();
    let shared = (world.get_resource::<CharacterSections>()).map_or(&[][..], |it| &it.names);
    let active = |name: &str| types.iter().find(|it| *it.name == *name);
    let (mut complete, mut incomplete) = (Vec::new(), Vec::new());
    for (entity, partial, sections) in loaded.iter(world).filter(|(_, it, _)| it.awaits_review) {
        let is_companion = |name: &&str| active(name).is_some_and(SectionType::is_companion);
        let leading = || sections.names().filter(|name| !is_companion(name));
        let is_saved_by_the_way = leading().all(|name| shared.iter().any(|it| it == name))
            && leader_of(world, entity).is_none();
        // It is judged when its plugin comes.
        if is_saved_by_the_way && leading().any(|name| active(name).is_none()) {
            continue;
        }
        let mut expected = (partial.components.iter()).filter_map(|hash| unsaved.get(hash));
        match expected.find(|(id, _)| !world.entity(entity).contains_id(*id)) {
            Some((_, info)) if is_saved_by_the_way => {
                incomplete.push((entity, info.name().to_string()));
            }
            _ => complete.push(entity),
        }
    }
    (complete, incomplete)
}

/// Whether a reload would keep it even without its unsaved components.
fn is_saved_for_itself(world: &World, entity: Entity) -> bool {
    let shared = (world.get_resource::<CharacterSections>()).map_or(&[][..], |it| &it.names);
    let is_own = |name: &str| {
        let mut types = world.resource::<Declarations>().iter::<SectionType>();
        !shared.iter().any(|it| it == name)
            && !types.any(|it| *it.name == *name && it.is_companion())
    };
    (world.get::<Sections>(entity)).is_some_and(|it| it.names().any(is_own))
}

fn is_unsaved(info: &ComponentInfo, types: &[SectionType]) -> bool {
    let is_saved = |id| types.iter().any(|it| it.component_type() == Some(id));
    registry::is_games(info) && !info.type_id().is_some_and(is_saved)
}

fn hash(info: &ComponentInfo) -> u64 {
    xxh3_64(info.name().as_bytes())
}
