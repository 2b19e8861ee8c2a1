//! `on`: how a script's top level says what it reacts to.

use std::collections::BTreeMap;

use mlua::{Function, Lua, Result, Table};

use super::{Key, refuse};
use crate::base::Attempt;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hook {
    Start,
    Tick,
    Join,
    Leave,
    Arrive,
    Veto(Attempt),
    Timer(String),
    /// Every timer that has no handler of its own.
    OtherTimers,
    Call(String),
}

#[derive(Default)]
pub(crate) struct Handlers(BTreeMap<Hook, Function>);

impl Handlers {
    pub fn get(&self, hook: &Hook) -> Option<&Function> {
        match (self.0.get(hook), hook) {
            (None, Hook::Timer(_)) => self.0.get(&Hook::OtherTimers),
            (handler, _) => handler,
        }
    }

    /// By the RPC's short name.
    pub fn of_calls(&self) -> impl Iterator<Item = (&str, &Function)> {
        self.0.iter().filter_map(|(hook, handler)| match hook {
            Hook::Call(name) => Some((name.as_str(), handler)),
            _ => None,
        })
    }
}

const MAX_HANDLERS: usize = 1024;

pub(super) fn install(lua: &Lua, on: &Table) -> Result<()> {
    for (name, hook) in [
        ("start", Hook::Start),
        ("tick", Hook::Tick),
        ("join", Hook::Join),
        ("leave", Hook::Leave),
        ("arrive", Hook::Arrive),
        ("move", Hook::Veto(Attempt::Move)),
        ("portal", Hook::Veto(Attempt::Portal)),
        ("logout", Hook::Veto(Attempt::Logout)),
        ("other_timers", Hook::OtherTimers),
    ] {
        let register = move |lua: &Lua, handler| register(lua, hook.clone(), handler);
        on.raw_set(name, lua.create_function(register)?)?;
    }
    for (name, hook) in [("timer", Hook::Timer as fn(_) -> _), ("call", Hook::Call)] {
        let register = move |lua: &Lua, (Key(key), handler)| register(lua, hook(key), handler);
        on.raw_set(name, lua.create_function(register)?)?;
    }
    Ok(())
}

fn register(lua: &Lua, hook: Hook, handler: Function) -> Result<()> {
    // The VM takes them away once the top level has run.
    let Some(mut handlers) = lua.app_data_mut::<Handlers>() else {
        return refuse("handlers are registered at the top level, not in other handlers");
    };
    if handlers.0.contains_key(&hook) {
        return refuse("this event has a handler already");
    }
    if handlers.0.len() == MAX_HANDLERS {
        return refuse(format!("a script has at most {MAX_HANDLERS} handlers"));
    }
    handlers.0.insert(hook, handler);
    Ok(())
}
