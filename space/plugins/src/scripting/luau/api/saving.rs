//! `saved` and `timer`: what outlasts a version and a reload.

use std::time::Duration;

use mlua::{Error, Result, Value};

use super::{Context, Key, Library, refuse};
use crate::{prelude::*, scripting::luau::saved_value};

const MAX_TIMERS: usize = 2000;

pub(super) fn install_values(saved: &Library) -> Result<()> {
    saved.add("get", |context, Key(key)| {
        let bytes = context.tx.state.lock().values().get(&key).cloned();
        bytes.map_or(Ok(Value::Nil), |bytes| {
            saved_value::decode(context.lua, context.meter, &bytes)
        })
    })?;
    saved.add("set", |context, (Key(key), value): (Key, Value)| {
        let bytes = (!value.is_nil())
            .then(|| saved_value::encode(context.lua, context.meter, &value))
            .transpose()?;
        let mut state = context.tx.state.lock();
        (state.set_value(&key, bytes.map(Into::into))).map_err(Error::runtime)
    })?;
    saved.add("keys", |context, (): ()| {
        let state = context.tx.state.lock();
        context.charge(state.values().len())?;
        Ok(state.values().keys().cloned().collect::<Vec<_>>())
    })
}

pub(super) fn install_timers(timer: &Library) -> Result<()> {
    timer.add("after", |context, timer| {
        start(context, timer, Timers::start)
    })?;
    timer.add("every", |context, timer| {
        start(context, timer, Timers::repeat)
    })?;
    timer.add("cancel", |context, Key(name)| {
        let mut state = context.tx.state.lock();
        context.charge(state.timers().count() / 16)?;
        state.timers_mut().cancel(&name);
        Ok(())
    })?;
    timer.add("left", |context, Key(name)| {
        let left = context.tx.state.lock().timers().left(&name);
        Ok(left.map(|left| left.as_secs_f64()))
    })
}

fn start(
    context: Context,
    (Key(name), seconds): (Key, f64),
    start: fn(&mut Timers, String, Duration),
) -> Result<()> {
    let Ok(time) = Duration::try_from_secs_f64(seconds) else {
        return refuse(format!("{seconds} is not a number of seconds"));
    };
    let mut state = context.tx.state.lock();
    let timers = state.timers();
    context.charge(timers.count() / 16)?;
    if timers.count() >= MAX_TIMERS && timers.left(&name).is_none() {
        return refuse(format!("a script has at most {MAX_TIMERS} timers"));
    }
    start(state.timers_mut(), name, time);
    Ok(())
}
