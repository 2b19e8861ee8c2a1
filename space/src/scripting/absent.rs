//! What a build without the `scripting` feature does with scripts.

use bevy_app::App;
use bevy_ecs::prelude::*;
use evershard_protocol::proto::Described;

use crate::PluginSpec;

pub(super) fn plugin(name: &str, _source: &str) -> Result<PluginSpec, String> {
    Err(format!(
        "`{name}` is a script, and this server was built without the cargo feature `scripting`"
    ))
}

pub(crate) fn expose_component<C: Component + Described>(_: &mut App) {}

pub(crate) fn last_failure(_: &World, _plugin: &str) -> Option<String> {
    None
}

pub(crate) fn start_problem(_: &World, _plugin: &str) -> Option<String> {
    None
}
