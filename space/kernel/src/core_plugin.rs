//! The plugin that every world runs: the kernel's own systems, and what each feature's hooks add.

use bevy_app::App;
use bevy_ecs::prelude::*;

use crate::{
    CORE, Disconnected, Joined, Leaving, Phase, PluginSpec, Resumed, SaveSchedule, SaveSections,
    commits, handlers, info::hooks, stable_id,
};

/// It goes first in a catalog.
pub fn core_plugin() -> PluginSpec {
    PluginSpec::new(CORE, build).version(env!("CARGO_PKG_VERSION"))
}

fn build(app: &mut App) {
    app.add_message::<Joined>()
        .add_message::<Leaving>()
        .add_message::<Disconnected>()
        .add_message::<Resumed>()
        .add_systems(Phase::Save, handlers::withdraw_unhandled);
    hooks(app.world()).for_each(|feature| feature.build(app));
    let cut = commits::cut
        .after(SaveSections)
        .run_if(SaveSchedule::is_due);
    app.add_systems(Phase::Save, (stable_id::mark_new, cut));
}
