//! The wall clock, which a world knows only from its inbox.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use prost::Message;

use crate::sections::Sections;

/// The latest time that gameplay has been shown, so that the next load starts no earlier.
const SECTION: &str = "evershard.clock";

/// Milliseconds of Unix time. It never runs backwards.
#[derive(Clone, Default)]
pub struct Clock {
    now: u64,
    was_read: Arc<AtomicBool>,
}

impl Clock {
    /// The time, for gameplay. It is saved with the next commit.
    pub fn read(&self) -> u64 {
        self.was_read.store(true, Ordering::Relaxed);
        self.now
    }

    /// The time, for a use that leaves no trace in saved state.
    pub fn peek(&self) -> u64 {
        self.now
    }

    pub(crate) fn advance_to(&mut self, time: u64) {
        self.now = self.now.max(time);
    }

    pub(crate) fn restore(&mut self, sections: &Sections) {
        let saved = sections.get(SECTION).map(|it| u64::decode(&*it.data));
        self.advance_to(saved.and_then(Result::ok).unwrap_or(0));
    }

    /// A world that never reads the clock saves nothing.
    pub(crate) fn save(&self, sections: &mut Sections) {
        if self.was_read.swap(false, Ordering::Relaxed) {
            sections.write(SECTION, 1, self.now.encode_to_vec());
        }
    }
}
