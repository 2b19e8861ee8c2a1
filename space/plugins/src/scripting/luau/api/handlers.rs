//! `on`: how a script's top level says what it reacts to.

use std::collections::BTreeMap;

use mlua::{FromLua, Function, Lua, Result, Table, Value};

use super::{Key, refuse};
use crate::{base::Attempt, scripting::luau::definitions::Definitions};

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
    Alarm(String),
    /// These name messages that the script has defined.
    Letter(String),
    Message(String),
    Watched(String),
    Publish(String),
    /// A question, and its answer.
    Question(String, String),
    Answer(String, String),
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

    pub fn hooks(&self) -> impl Iterator<Item = &Hook> {
        self.0.keys()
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
    install_for_actors(lua, on)
}

fn install_for_actors(lua: &Lua, on: &Table) -> Result<()> {
    let alarm = |lua: &Lua, (Key(name), handler): (Key, _)| match name.contains(':') {
        true => refuse("name an alarm's handler by the part before its colon"),
        false => register(lua, Hook::Alarm(name), handler),
    };
    on.raw_set("alarm", lua.create_function(alarm)?)?;
    for (name, hook) in [
        ("letter", Hook::Letter as fn(_) -> _),
        ("message", Hook::Message),
        ("watched", Hook::Watched),
        ("publish", Hook::Publish),
    ] {
        let register = move |lua: &Lua, (Defined(it), handler)| register(lua, hook(it), handler);
        on.raw_set(name, lua.create_function(register)?)?;
    }
    for (name, hook) in [
        ("question", Hook::Question as fn(_, _) -> _),
        ("answer", Hook::Answer),
    ] {
        let register = move |lua: &Lua, (Defined(question), Defined(answer), handler)| {
            register(lua, hook(question, answer), handler)
        };
        on.raw_set(name, lua.create_function(register)?)?;
    }
    Ok(())
}

/// The name of a message that the script has defined.
struct Defined(String);

impl FromLua for Defined {
    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        let Key(name) = Key::from_lua(value, lua)?;
        let all = lua.app_data_ref::<Definitions>();
        if all.is_some_and(|all| !all.0.contains_key(&("message", name.clone()))) {
            return refuse(format!("call define.message for `{name}` first"));
        }
        Ok(Self(name))
    }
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
