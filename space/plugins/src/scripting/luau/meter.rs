//! Counts a call's steps and memory. Counting, unlike timing, makes a run repeat.
//!
//! Luau paces its collector by the wall clock, which would show in both counts. So it is stopped,
//! and garbage is collected between calls, by its amount alone.

use std::sync::Arc;

use mlua::{Error, Lua, Result, VmState};
use parking_lot::Mutex;

pub(super) const STEPS_PER_CALL: u64 = 100_000;
/// No call starts once a script has used this many in a tick.
pub(super) const STEPS_PER_TICK: u64 = 400_000;
pub(super) const MEMORY_BYTES: usize = 16 << 20;
/// Allocation is charged too, as `..` does any amount of work in one instruction.
const ALLOCATED_BYTES_PER_STEP: usize = 128;
/// For bytes that are encoded, decoded or staged.
const COPIED_BYTES_PER_STEP: usize = 16;
const MIN_COLLECTED_BYTES: usize = 128 << 10;
/// A script's own frame is never far beneath a built-in's.
const FRAMES_SEARCHED: usize = 16;

#[derive(Clone)]
pub(super) struct Meter(Arc<Mutex<Reading>>);

#[derive(Default)]
struct Reading {
    file: String,
    steps: u64,
    memory: usize,
    /// What the last collection left.
    live_memory: usize,
    /// Why and where the call was stopped. From then on every step fails, so `pcall` cannot go on.
    stopped: Option<String>,
}

impl Meter {
    pub fn install(lua: &Lua, file: &str) -> Result<Self> {
        let meter = Self(Arc::new(Mutex::new(Reading {
            file: file.to_owned(),
            ..Reading::default()
        })));
        lua.set_memory_limit(MEMORY_BYTES)?;
        meter.collect_garbage(lua);
        let counting = meter.clone();
        lua.set_interrupt(move |lua| {
            let (mut reading, memory) = (counting.0.lock(), lua.used_memory());
            let grown = memory.saturating_sub(std::mem::replace(&mut reading.memory, memory));
            reading.charge(lua, 1 + grown / ALLOCATED_BYTES_PER_STEP)?;
            Ok(VmState::Continue)
        });
        Ok(meter)
    }

    pub fn collect_garbage(&self, lua: &Lua) {
        lua.gc_collect().ok();
        // A collection starts the collector again.
        lua.gc_stop();
        self.0.lock().live_memory = lua.used_memory();
    }

    pub fn begin_call(&self, lua: &Lua) {
        let live = self.0.lock().live_memory;
        // Rarer as it gets dearer, but most of what is free stays free for the call.
        let allowed = live.min(MEMORY_BYTES.saturating_sub(live) / 4);
        if lua.used_memory() > live + allowed.max(MIN_COLLECTED_BYTES) {
            self.collect_garbage(lua);
        }
        let mut reading = self.0.lock();
        (reading.steps, reading.memory, reading.stopped) = (0, lua.used_memory(), None);
    }

    /// The steps that the call took, and why it was stopped if it was.
    pub fn end_call(&self) -> (u64, Option<String>) {
        let mut reading = self.0.lock();
        (reading.steps.min(STEPS_PER_CALL), reading.stopped.take())
    }

    pub fn charge(&self, lua: &Lua, steps: usize) -> Result<()> {
        self.0.lock().charge(lua, steps)
    }

    pub fn charge_bytes(&self, lua: &Lua, bytes: usize) -> Result<()> {
        self.charge(lua, bytes / COPIED_BYTES_PER_STEP)
    }
}

impl Reading {
    fn charge(&mut self, lua: &Lua, steps: usize) -> Result<()> {
        self.steps = self.steps.saturating_add(steps as u64);
        if self.steps <= STEPS_PER_CALL {
            return Ok(());
        }
        let stopped = self.stopped.get_or_insert_with(|| {
            let place = place(&self.file, current_line(lua, &self.file));
            format!("{place}: the call took more than {STEPS_PER_CALL} steps")
        });
        Err(Error::runtime(stopped))
    }
}

fn current_line(lua: &Lua, file: &str) -> Option<usize> {
    (0..FRAMES_SEARCHED).find_map(|level| {
        lua.inspect_stack(level, |frame| {
            let is_script = frame.source().short_src.as_deref() == Some(file);
            frame.current_line().filter(|_| is_script)
        })?
    })
}

pub(super) fn place(file: &str, line: Option<usize>) -> String {
    line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}"))
}
