//! The `persistence` plugin: turns sections into components on entry, and changed components
//! into sections when the host is about to commit.

mod checks;
pub(crate) mod children;
pub(crate) mod foreign;
mod partial;
pub(crate) mod retired;
mod savers;
mod section;
mod section_type;

use std::any::TypeId;

use bevy_app::{App, First, Plugin};
use bevy_ecs::{entity_disabling::Disabled, prelude::*};
use evershard_protocol::proto::Described;
pub use section::Section;
pub(crate) use section_type::{SectionType, declare_section};

use crate::{
    plugin_host::Phase,
    recording, scripting,
    world::commits::{self, SaveSchedule},
};

/// The largest section. A plugin that would save more is treated as if it had panicked.
pub(crate) const MAX_SECTION_BYTES: usize = 2 << 20;

/// Keeps an entity from being saved, whatever components it has. It has no effect on a character.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Transient;

/// Adds saved state to an [`App`].
pub trait PersistenceAppExt {
    /// Saves `C` on characters, and on the world's own entities, as the named section. An entity
    /// with any such component is saved with its `Position`, `Name`, `Owner`, `Timers` and path.
    ///
    /// An entity that is saved only for components which characters also carry, as a monster is
    /// for its health, is discarded after a reload unless it gets its unsaved components back.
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

/// The components that are saved.
pub(crate) fn saved_components(world: &World) -> Vec<TypeId> {
    let sections = retired::active_types(world);
    sections
        .iter()
        .filter_map(SectionType::component_type)
        .collect()
}

/// Adds what a world needs even while this plugin is not running.
pub(crate) fn prepare(world: &mut World) {
    world.init_resource::<retired::Retired>();
    world.init_resource::<children::Orphans>();
}

pub(crate) struct PersistencePlugin;

impl Plugin for PersistencePlugin {
    fn build(&self, app: &mut App) {
        checks::add(app);
        children::add(app);
        partial::add(app);
        declare_section(
            app,
            SectionType::companion("evershard.disabled", |_: &Disabled| (), |()| Disabled),
        );
        let is_due = |schedule: Res<SaveSchedule>| schedule.is_due();
        app.init_resource::<savers::Savers>()
            // In `First` too, or restoring would undo what a system there had changed.
            .add_systems(First, savers::restore)
            .add_systems(Phase::Receive, savers::restore)
            .add_systems(
                Phase::Save,
                (
                    partial::discard_incomplete,
                    (savers::save, commits::cut).chain().run_if(is_due),
                )
                    .chain(),
            );
    }
}
