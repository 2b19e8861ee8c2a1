//! Faults that a built-in plugin finds in another. The tick counts as that one's panic.

use std::any::TypeId;

use bevy_ecs::prelude::*;

use crate::{CORE, PluginPanic, host::PluginHost, table_resource};

/// The tick's first fault, with its message.
#[derive(Default)]
pub struct Blame(Option<(Culprit, String)>);

table_resource!(Blame);

enum Culprit {
    Plugin(String),
    WriterOf(TypeId),
}

impl Blame {
    pub fn on(&mut self, plugin: &str, message: String) {
        (self.0).get_or_insert((Culprit::Plugin(plugin.to_owned()), message));
    }

    /// Blames the first plugin that has a system which can change a `C`.
    pub fn on_writer_of<C: Component>(&mut self, message: String) {
        (self.0).get_or_insert((Culprit::WriterOf(TypeId::of::<C>()), message));
    }

    pub(crate) fn check(world: &mut World, host: &PluginHost) -> Result<(), PluginPanic> {
        let Some((culprit, message)) = world.resource_mut::<Self>().0.take() else {
            return Ok(());
        };
        let plugin = match culprit {
            Culprit::Plugin(plugin) => plugin,
            Culprit::WriterOf(component) => (world.components().get_id(component))
                .and_then(|id| host.writer_of(id))
                .unwrap_or(CORE)
                .to_owned(),
        };
        Err(PluginPanic { plugin, message })
    }
}
