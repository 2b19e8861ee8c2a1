//! What a script prints, and its failures, at a limited rate.

use std::sync::Arc;

use parking_lot::Mutex;
use tracing::{info, warn};

use crate::prelude::*;

const LINES_PER_SECOND: u32 = 20;
const FAILURES_PER_SECOND: u32 = 3;
/// The same failure is logged again after this long.
const REPEAT_SECONDS: u64 = 10;
const MAX_LINE_CHARACTERS: usize = 1000;

#[derive(Default)]
pub(super) struct Log {
    script: String,
    world: u64,
    shown: Arc<Mutex<PluginHealth>>,
    second: u64,
    lines_left: u32,
    lines_dropped: u64,
    failures_left: u32,
    failures: u64,
    /// The failure that was logged last, and in which second.
    logged: Option<(String, u64)>,
}

impl Log {
    pub fn new(script: &str, info: &WorldInfo, shown: Arc<Mutex<PluginHealth>>) -> Self {
        Self {
            script: script.to_owned(),
            world: info.id().0,
            shown,
            lines_left: LINES_PER_SECOND,
            failures_left: FAILURES_PER_SECOND,
            ..Self::default()
        }
    }

    /// For a trial run.
    pub fn muted() -> Self {
        Self::default()
    }

    pub fn begin_tick(&mut self, info: &WorldInfo) {
        let second = info.tick() / u64::from(info.tick_hz());
        if std::mem::replace(&mut self.second, second) == second {
            return;
        }
        (self.lines_left, self.failures_left) = (LINES_PER_SECOND, FAILURES_PER_SECOND);
        let (script, world) = (&self.script, self.world);
        let dropped = std::mem::take(&mut self.lines_dropped);
        if dropped > 0 {
            warn!(script, world, dropped, "a script prints too much");
        }
    }

    pub fn print(&mut self, text: &str) {
        if self.lines_left == 0 {
            self.lines_dropped += 1;
            return;
        }
        self.lines_left -= 1;
        let (script, world) = (&self.script, self.world);
        info!(script, world, "{}", one_line(text));
    }

    pub fn fail(&mut self, failure: &str) {
        let failure = one_line(failure);
        self.failures += 1;
        let is_repeat = (self.logged.as_ref()).is_some_and(|(text, second)| {
            *text == failure && self.second < second + REPEAT_SECONDS
        });
        if !is_repeat && self.failures_left > 0 {
            self.failures_left -= 1;
            let (script, world, failures) = (&self.script, self.world, self.failures);
            warn!(script, world, failures, "{failure}");
            self.logged = Some((failure.clone(), self.second));
        }
        self.shown.lock().last_failure = Some(failure);
    }

    pub fn fail_to_start(&self, failure: &str) {
        self.shown.lock().start_problem = Some(format!("on.start failed: {}", one_line(failure)));
    }
}

/// A script may pass on a player's text, which must not forge lines of the log.
pub(super) fn one_line(text: &str) -> String {
    let mut line = String::new();
    for character in text.chars().take(MAX_LINE_CHARACTERS) {
        if character.is_control() {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}
