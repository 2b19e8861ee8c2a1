//! `on.move`, `on.portal` and `on.logout`, which are called when the world has to decide.

use std::sync::Arc;

use evershard_assets::maps::Portal;
use mlua::{IntoLuaMulti, Value};
use parking_lot::Mutex;

use super::Runner;
use crate::{
    prelude::*,
    scripting::luau::{
        api::Hook,
        meter::{STEPS_PER_TICK, place},
    },
};

impl Runner {
    /// Adds a rule for each such handler that the script has.
    pub fn add_vetoes(runner: &Arc<Mutex<Self>>, app: &mut App) {
        let handlers = runner.lock().vm.handlers.clone();
        for attempt in [Attempt::Move, Attempt::Portal, Attempt::Logout] {
            if handlers.get(&Hook::Veto(attempt)).is_some() {
                let runner = runner.clone();
                add_veto(app, attempt, move |world, entity, portal| {
                    (runner.lock())
                        .with_world(world, |it| it.ask(&Hook::Veto(attempt), entity, portal))
                });
            }
        }
    }

    /// A handler that fails, or has no steps left, counts as a veto.
    fn ask(&mut self, hook: &Hook, entity: Entity, portal: Option<&Portal>) -> Option<String> {
        let handler = self.vm.handlers.get(hook).filter(|_| self.started)?;
        if self.veto_steps >= STEPS_PER_TICK {
            self.report_skipped(hook);
            return Some(UNDECIDED.into());
        }
        let id = self.vm.tx().id(entity);
        let ending = self.vm.call(handler, |lua, _| {
            let fields = portal.map(|it| [("name", &*it.name), ("dest_map", &*it.dest_map)]);
            (id, fields.map(|it| lua.create_table_from(it)).transpose()?).into_lua_multi(lua)
        });
        self.veto_steps += ending.steps;
        let tx = &mut *self.vm.tx();
        let failure = match (ending.failure, &ending.returned) {
            (None, Value::Nil | Value::Boolean(false) | Value::String(_)) => {
                tx.apply();
                return ending.returned.as_string().map(|it| it.to_string_lossy());
            }
            (None, other) => format!(
                "{}: return a reason to veto, or nil to allow, not a {}",
                place(&self.vm.file, handler.info().line_defined),
                other.type_name()
            ),
            (Some(failure), _) => failure,
        };
        tx.discard();
        tx.log.fail(&failure);
        Some(UNDECIDED.into())
    }
}
