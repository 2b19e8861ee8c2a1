//! The plugin that every world runs: the kernel's own systems, and what each feature's hooks add.

use bevy_app::{App, AppExit};
use bevy_ecs::prelude::*;

use crate::{
    BuiltIn, CORE, Disconnected, Joined, Leaving, Phase, PluginSpec, Resumed, SaveSchedule,
    SaveSections, add_on_demand, commits, handlers, info::hooks, stable_id,
};

/// It goes first in a catalog.
pub fn core_plugin() -> PluginSpec {
    let mut spec = PluginSpec::new(CORE, build).version(env!("CARGO_PKG_VERSION"));
    spec.built_in = Some(BuiltIn {
        in_actors: true,
        ..BuiltIn::default()
    });
    spec
}

fn build(app: &mut App) {
    add_on_demand::<AppExit>(app);
    add_on_demand::<Joined>(app);
    add_on_demand::<Leaving>(app);
    add_on_demand::<Disconnected>(app);
    add_on_demand::<Resumed>(app);
    app.add_systems(Phase::Save, handlers::withdraw_unhandled);
    hooks(app.world()).for_each(|feature| feature.build(app));
    let cut = commits::cut
        .after(SaveSections)
        .run_if(SaveSchedule::is_due);
    app.add_systems(Phase::Save, (stable_id::mark_new, cut));
}
