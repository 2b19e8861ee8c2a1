//! The `persistence` plugin: turns sections into components on entry, and changed components
//! into sections when the host is about to commit.

pub(crate) mod foreign;
mod section;
mod section_type;

use std::{any::TypeId, sync::Arc};

use bevy_app::{App, Plugin};
use bevy_ecs::{prelude::*, system::BoxedSystem};
use evershard_shared::proto::{Described, store::HeldCharacter};
pub use section::Section;
pub(crate) use section_type::{SectionType, declare_section};

use crate::{
    basics::{Character, Summary, character::Unsettled},
    plugin_host::{Declarations, Phase, declare},
    recording, scripting,
    world::{
        commits::{self, SaveSchedule},
        sections::{EntryCheck, Sections, Unrestored},
    },
};

/// The largest section. A plugin that would save more is treated as if it had panicked.
pub(crate) const MAX_SECTION_BYTES: usize = 2 << 20;
const MAX_SUMMARY_BYTES: usize = 1024;

/// Keeps an entity from being saved, whatever components it has. It has no effect on a character.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Transient;

/// Adds saved state to an [`App`].
pub trait PersistenceAppExt: crate::sealed::Sealed {
    /// Saves `C` on characters, and on the world's own entities, as the named section. An entity
    /// with any such component is saved with its `Position`, `Name`, `Owner`, `Timers` and path.
    fn persist<C: Component + Described>(&mut self, section: impl Into<Section<C>>) -> &mut Self;

    /// Saves a resource of the world as the named section. The saved value replaces the one that
    /// `build` inserted, before `Startup` runs.
    fn persist_resource<R: Resource + Described>(
        &mut self,
        section: impl Into<Section<R>>,
    ) -> &mut Self;
}

impl PersistenceAppExt for App {
    fn persist<C: Component + Described>(&mut self, section: impl Into<Section<C>>) -> &mut Self {
        scripting::expose_component::<C>(self);
        recording::probe_component::<C>(self);
        declare_section(self, SectionType::component(section.into()));
        self
    }

    fn persist_resource<R: Resource + Described>(
        &mut self,
        section: impl Into<Section<R>>,
    ) -> &mut Self {
        recording::probe_resource::<R>(self);
        declare_section(self, SectionType::resource(section.into()));
        self
    }
}

/// The components that the running plugins persist.
pub(crate) fn saved_components(world: &World) -> Vec<TypeId> {
    let sections = world.resource::<Declarations>().iter::<SectionType>();
    sections.filter_map(|(_, it)| it.component).collect()
}

pub(crate) struct PersistencePlugin;

impl Plugin for PersistencePlugin {
    fn build(&self, app: &mut App) {
        declare(
            app,
            "the section check".into(),
            String::new(),
            Arc::new(EntryCheck(Arc::new(check_sections))),
        );
        app.init_resource::<Savers>()
            .add_systems(Phase::Receive, restore)
            .add_systems(
                Phase::Save,
                (save, finish_characters, commits::cut)
                    .chain()
                    .run_if(is_due),
            );
    }
}

/// For each section of a running plugin, the system that saves it.
#[derive(Resource, Default)]
struct Savers {
    generation: u64,
    /// Those that make an entity a saved one come before those that only go along.
    by_type: Vec<(SectionType, BoxedSystem)>,
}

fn check_sections(world: &World, held: &HeldCharacter) -> Result<(), String> {
    for (_, section_type) in world.resource::<Declarations>().iter::<SectionType>() {
        if let Some(section) = held
            .sections
            .iter()
            .find(|section| section.name == section_type.name())
        {
            section_type.check(section).map_err(|why| {
                format!(
                    "the character's saved `{}` cannot be read, and was left as it is: {why}",
                    section.name
                )
            })?;
        }
    }
    Ok(())
}

fn restore(
    world: &mut World,
    saved: &mut QueryState<Entity, (With<Sections>, Without<Unrestored>)>,
    new: &mut QueryState<Entity, With<Unrestored>>,
) {
    let new: Vec<Entity> = new.iter(world).collect();
    let generation = world.resource::<Declarations>().generation();
    if new.is_empty() && generation == world.resource::<Savers>().generation {
        return;
    }
    let declared = world.resource::<Declarations>().iter::<SectionType>();
    let mut types: Vec<SectionType> = declared
        .map(|(_, section_type)| section_type.clone())
        .collect();
    types.sort_by_key(SectionType::is_companion);
    let mut savers = std::mem::take(&mut world.resource_mut::<Savers>().by_type);
    let mut by_type = Vec::new();
    for section_type in types {
        let saver = match savers.iter().position(|(known, _)| known.is(&section_type)) {
            Some(index) => savers.swap_remove(index).1,
            None => {
                section_type.restore_world(world);
                for entity in saved.iter(world).collect::<Vec<_>>() {
                    section_type.restore_entity(world, entity);
                }
                section_type.saver(world)
            }
        };
        new.iter()
            .for_each(|&entity| section_type.restore_entity(world, entity));
        by_type.push((section_type, saver));
    }
    for entity in new {
        if let Ok(mut entity) = world.get_entity_mut(entity) {
            entity.remove::<Unrestored>();
        }
    }
    *world.resource_mut::<Savers>() = Savers {
        generation,
        by_type,
    };
}

fn is_due(schedule: Res<SaveSchedule>) -> bool {
    schedule.is_due()
}

fn save(
    world: &mut World,
    entities: &mut QueryState<(Entity, &Sections, Has<Transient>), Without<Character>>,
) {
    let mut savers = std::mem::take(&mut world.resource_mut::<Savers>().by_type);
    for (_, saver) in &mut savers {
        saver
            .run((), world)
            .unwrap_or_else(|error| panic!("a section was not saved: {error}"));
    }
    let only_goes_along = |name: &str| {
        savers
            .iter()
            .any(|(known, _)| known.is_companion() && known.name() == name)
    };
    let unsaved = entities
        .iter(world)
        .filter(|(_, sections, transient)| *transient || sections.names().all(only_goes_along));
    // Only when the deletion goes out at once, so that it cannot meet a later write in one commit.
    let commits_now = !world.resource::<SaveSchedule>().in_flight;
    for entity in unsaved
        .filter(|_| commits_now)
        .map(|(entity, ..)| entity)
        .collect::<Vec<_>>()
    {
        world.entity_mut(entity).remove::<Sections>();
    }
    world.resource_mut::<Savers>().by_type = savers;
}

fn finish_characters(mut characters: Query<(&mut Unsettled, &mut Sections, Option<Ref<Summary>>)>) {
    for (mut unsettled, mut sections, summary) in &mut characters {
        unsettled.saved = true;
        match summary.filter(DetectChanges::is_changed) {
            Some(summary) if summary.0.len() > MAX_SUMMARY_BYTES => {
                tracing::warn!(
                    bytes = summary.0.len(),
                    "a summary of over {MAX_SUMMARY_BYTES} bytes was not saved"
                );
            }
            Some(summary) => sections.summary = Some(summary.0.clone().into()),
            None => {}
        }
    }
}
