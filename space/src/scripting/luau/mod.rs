//! Runs a script: one Luau VM for each world.
//!
//! The top level only registers handlers, so it can be tried without a world. Each tick the
//! [`runner`] calls them. A call reads the world through the [`api`], and what it changes waits
//! on the [`stage`] until it has succeeded.

mod api;
mod components;
mod log;
mod messages;
mod meter;
mod runner;
mod saved_value;
mod stage;
mod state;
mod vm;

use std::sync::Arc;

use bevy_app::{App, Plugin, Update};
use bevy_ecs::prelude::*;
pub(crate) use components::expose_component;
use parking_lot::Mutex;

use self::{
    log::{Failures, Log},
    runner::Runner,
    stage::Stage,
    state::State,
    vm::{Program, Vm},
};
use crate::{
    PluginSpec,
    persistence::{SectionType, declare_section},
    plugin_host::{Declarations, declare},
    recording::Probe,
};

/// Makes an entity that a script spawned a saved one.
#[derive(Component, Default)]
struct Scripted;

struct ScriptPlugin {
    name: String,
    program: Program,
}

/// Refuses a script before the version that it would replace is stopped.
pub(super) fn plugin(name: &str, source: &str) -> Result<PluginSpec, String> {
    let program = Program::compile(name, source)?;
    Vm::start(&program, Stage::new(Arc::default(), Log::muted()))?;
    let name = name.to_owned();
    Ok(PluginSpec::new(
        name.clone(),
        ScriptPlugin { name, program },
    ))
}

/// The latest failure of the running version of a script.
pub(crate) fn last_failure(world: &World, plugin: &str) -> Option<String> {
    failures(world, plugin)?.last.lock().clone()
}

/// Says so if the running version's `on.start` failed.
pub(crate) fn start_problem(world: &World, plugin: &str) -> Option<String> {
    failures(world, plugin)?.problem.lock().clone()
}

fn failures<'w>(world: &'w World, plugin: &str) -> Option<&'w Failures> {
    let mut scripts = world.resource::<Declarations>().iter::<Failures>();
    Some(scripts.find(|(name, _)| *name == plugin)?.1)
}

impl Plugin for ScriptPlugin {
    fn build(&self, app: &mut App) {
        let name = &self.name;
        let state = Arc::<Mutex<State>>::default();
        let (saving, restoring) = (state.clone(), state.clone());
        let section = SectionType::outside_the_world(
            &format!("script.{name}"),
            move || saving.lock().to_section(),
            state::Saved::check,
            move |saved| *restoring.lock() = State::from_section(saved),
        );
        declare_section(app, section);
        declare_section(app, SectionType::marker::<Scripted>("evershard.scripted"));
        let (label, probed) = (format!("script.{name}"), state.clone());
        Probe::new(&label, move |_, visitor| visitor(None, &*probed.lock())).declare(app, &label);

        let failure = Arc::<Failures>::default();
        let key = format!("the script `{name}`");
        declare(app, key, String::new(), failure.clone());
        let log = Log::new(name, app.world().resource(), failure);
        let vm = Vm::start(&self.program, Stage::new(state, log))
            .unwrap_or_else(|error| panic!("{error}"));
        let mut runner = Runner::new(vm);
        app.add_systems(Update, move |world: &mut World| runner.tick(world));
    }
}
