//! Failures, which are logged, and panics, which are blamed on a plugin.

use std::{
    any::Any,
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

use bevy_ecs::{
    change_detection::Tick,
    error::{ErrorContext, Severity},
    prelude::*,
};

/// Ten seconds at the default tick rate.
const TICKS_BETWEEN_LOGS: u64 = 200;

pub(super) type Payload = Box<dyn Any + Send>;

thread_local! {
    /// Bevy's error handler is a bare `fn`, so it leaves the failure here.
    static FAILURE: Cell<Option<String>> = const { Cell::new(None) };
}

/// The message of a panic that was caught.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Panicked(pub String);

/// Runs a game's own code outside its systems.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Panicked> {
    catch(work).map_err(|payload| Panicked(panic_message(&payload)))
}

pub(super) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Payload> {
    catch_unwind(AssertUnwindSafe(work))
}

/// A panic that has unwound through a command.
struct CommandPanic {
    /// One of Bevy's, such as `trigger` or `insert`, which panics only through an observer or hook.
    built_in: bool,
    payload: Payload,
}

/// The world's error handler: lets panics go on, and turns errors into log lines.
pub(super) fn handle_error(mut error: BevyError, context: ErrorContext) {
    let Some(payload) = error.take_payload() else {
        return note_failure(&error, Some(&context));
    };
    match context {
        ErrorContext::Command { name }
            if !payload.is::<CommandPanic>() && !payload.is::<Fault>() =>
        {
            let built_in = name.trim_start_matches('<').starts_with("bevy_ecs::");
            resume_unwind(Box::new(CommandPanic { built_in, payload }))
        }
        _ => resume_unwind(payload),
    }
}

pub(super) fn note_failure(error: &BevyError, context: Option<&ErrorContext>) {
    if error.severity() != Severity::Ignore {
        let describe = || match context {
            Some(context) => format!("{context}: {error}"),
            None => error.to_string(),
        };
        FAILURE.set(Some(FAILURE.take().unwrap_or_else(describe)));
    }
}

/// Limits how often one system's failures are logged.
#[derive(Default)]
pub(super) struct FailureLog {
    quiet_until: u64,
    unlogged: u64,
}

impl FailureLog {
    /// Logs the first failure on this thread since the last call, unless one was logged lately.
    pub fn drain(&mut self, ticks: u64, plugin: Option<&str>, system: Option<&str>) {
        let Some(failure) = FAILURE.take() else {
            return;
        };
        if ticks < self.quiet_until {
            self.unlogged += 1;
            return;
        }
        self.quiet_until = ticks + TICKS_BETWEEN_LOGS;
        let unlogged = std::mem::take(&mut self.unlogged);
        tracing::warn!(plugin, system, unlogged, "{}", failure.trim_end());
    }
}

/// A panic while one system or run condition was running.
pub(super) struct Fault {
    pub plugin: String,
    pub system: String,
    pub message: String,
    /// The observer that the panic seems to have come from.
    pub observer: Option<Entity>,
}

impl Fault {
    pub fn new(world: &World, since: Tick, plugin: &str, system: &str, payload: Payload) -> Self {
        // A system that runs a custom schedule is not to blame for what is in it.
        let payload = match payload.downcast::<Self>() {
            Ok(inner) => return *inner,
            Err(payload) => payload,
        };
        let command = payload.downcast_ref::<CommandPanic>();
        let may_be_observer = command.is_none_or(|command| command.built_in);
        Self {
            plugin: plugin.to_owned(),
            system: system.to_owned(),
            message: panic_message(&payload),
            observer: last_observer(world, since).filter(|_| may_be_observer),
        }
    }
}

/// The observer that started after `since`, if nothing has started after it. Bevy marks an
/// `Observer` as changed just before its system advances the change tick.
fn last_observer(world: &World, since: Tick) -> Option<Entity> {
    let now = world.read_change_tick();
    let last_start = Tick::new(now.get().wrapping_sub(1));
    let started_last = |entity: &EntityRef| {
        let ticks = entity.get_change_ticks::<Observer>();
        ticks.is_some_and(|ticks| ticks.changed == last_start)
    };
    let observer = world.iter_entities().find(started_last)?;
    last_start.is_newer_than(since, now).then(|| observer.id())
}

pub(super) fn panic_message(payload: &Payload) -> String {
    if let Some(command) = payload.downcast_ref::<CommandPanic>() {
        panic_message(&command.payload)
    } else if let Some(text) = payload.downcast_ref::<&str>() {
        (*text).to_owned()
    } else if let Some(text) = payload.downcast_ref::<String>() {
        text.clone()
    } else {
        "a panic with no message".to_owned()
    }
}
