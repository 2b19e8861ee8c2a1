//! A test's wall clock. It starts at noon on 1 January 2030, in UTC, and moves on with each tick.

use std::time::Duration;

use super::TestWorld;
use crate::prelude::*;

impl TestWorld {
    /// What the wall clock shows.
    pub fn now(&self) -> WallTime {
        WallTime::from_unix_millis((self.clock / 1_000_000) as u64)
    }

    /// Sets the wall clock. A world that has seen a later time keeps that until the clock is past it.
    pub fn set_clock(&mut self, time: WallTime) {
        self.clock = u128::from(time.unix_millis()) * 1_000_000;
    }

    /// Moves the wall clock on at once, with no ticks. Alarms follow it, and so do an actor's timers.
    pub fn advance_clock(&mut self, time: Duration) {
        self.set_clock(self.now() + time);
    }
}
