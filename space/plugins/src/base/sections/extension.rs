use bevy_ecs::system::SystemParam;
use evershard_kernel::prelude::*;

use super::{Section, SectionType};
use crate::base::registry;

/// The plugin that saves sections. It declares `()` under its name.
pub(crate) const PERSISTENCE: &str = "persistence";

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
        registry::add_component::<C>(self);
        SectionType::component(section.into()).declare(self);
        self
    }

    fn persist_resource<R: Resource + Described>(
        &mut self,
        section: impl Into<Section<R>>,
    ) -> &mut Self {
        registry::add_resource::<R>(self);
        SectionType::resource(section.into()).declare(self);
        self
    }
}

/// Declared by the plugin that saves sections: whether an entity has one that characters do not carry.
pub(crate) struct IsSavedForItself(pub fn(&World, Entity) -> bool);

/// Whether sections are saved. Without that, a service must not change the store either.
pub(crate) fn is_saving(world: &World) -> bool {
    (world.resource::<Declarations>().get::<()>(PERSISTENCE)).is_some()
}

/// The same, for a system.
#[derive(SystemParam)]
pub(crate) struct Saving<'w>(Res<'w, Declarations>);

impl Saving<'_> {
    pub fn is_on(&self) -> bool {
        self.0.get::<()>(PERSISTENCE).is_some()
    }
}
