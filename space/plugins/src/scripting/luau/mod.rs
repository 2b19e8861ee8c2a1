//! Runs a script: one Luau VM for each world.
//!
//! The top level only registers handlers and [`definitions`], so it can be tried without a world.
//! Each tick the [`runner`] calls the handlers.
//! A call reads the world through the [`api`], and what it changes waits
//! in a [`transaction`] until it has succeeded.

mod api;
mod definitions;
mod log;
mod messages;
mod meter;
mod reading;
mod runner;
mod saved_value;
mod state;
mod transaction;
mod vm;

use std::sync::Arc;

use evershard_kernel::actor::ActorState;
use parking_lot::Mutex;

use self::{
    log::Log,
    runner::Runner,
    state::{Scripted, State},
    transaction::Transaction,
    vm::{Program, Vm},
};
use crate::prelude::*;

struct ScriptPlugin(Program);

/// Refuses a script before the version that it would replace is stopped.
pub(super) fn plugin(name: &str, source: &str) -> Result<PluginSpec, Rejection> {
    let program = Program::compile(name, source)?;
    Vm::start(&program, Transaction::new(Arc::default(), Log::muted()))?;
    Ok(PluginSpec::new(name, ScriptPlugin(program)))
}

impl Plugin for ScriptPlugin {
    fn build(&self, app: &mut App) {
        let name = building_plugin(app);
        let label = evershard_protocol::regions::sections::SCRIPT_PREFIX.to_owned() + &name;
        let state = Arc::<Mutex<State>>::default();
        let (saving, restoring) = (state.clone(), state.clone());
        let section = SectionType::outside_the_world(
            &label,
            move || saving.lock().to_section(),
            state::Saved::check,
            move |saved| *restoring.lock() = State::from_section(saved),
        );
        section.declare(app);
        SectionType::marker::<Scripted>("evershard.scripted").declare(app);
        let shown = state.clone();
        let visible = registry::StateType::new(&label, move |_, it| it(None, &*shown.lock()));
        visible.declare(app, &label);

        let health = PluginHealth::declare(app);
        let log = Log::new(&name, app.world().resource(), health);
        let vm = Vm::start(&self.0, Transaction::new(state.clone(), log))
            .unwrap_or_else(|error| panic!("{error}"));
        vm.definitions.declare(app);
        let runner = Arc::new(Mutex::new(Runner::new(vm)));
        Runner::add_vetoes(&runner, app);
        Runner::add_actor_handlers(&runner, app);
        runner.lock().accept_messages(app);
        if app.world().resource::<WorldInfo>().is_actor() {
            let runner = runner.clone();
            let keep_awake = move |info: Res<WorldInfo>, mut actor: ResMut<ActorState>| {
                (state.lock().timers()).keep_awake(&mut actor, info.clock.peek());
                if runner.lock().is_behind() {
                    actor.stay_awake_for(info.clock.peek());
                }
            };
            app.add_systems(Phase::Save, keep_awake);
        }
        app.add_systems(Update, move |world: &mut World| runner.lock().tick(world));
    }
}
