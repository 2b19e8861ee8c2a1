//! The time of day, as gameplay sees it.

use std::{
    ops::{Add, Sub},
    time::Duration,
};

use bevy_ecs::system::SystemParam;
use evershard_kernel::prelude::*;

const DAY_MILLIS: u64 = 86_400_000;

/// The time of day. It is input, as calls are: a replay repeats it and a test sets it. All of a
/// cluster's nodes agree on it, and it is never earlier than a time that the world's saved state
/// has seen. It stands still during a tick.
#[derive(SystemParam)]
pub struct WallClock<'w> {
    info: Res<'w, WorldInfo>,
}

impl WallClock<'_> {
    /// The time of this tick.
    pub fn now(&self) -> WallTime {
        WallTime::from_unix_millis(self.info.clock.read())
    }
}

/// A moment on the [`WallClock`], to the millisecond. Add a `Duration` to get another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WallTime(u64);

impl WallTime {
    /// From the milliseconds since the start of 1970, in UTC.
    pub fn from_unix_millis(millis: u64) -> Self {
        // The store's numbers are signed.
        Self(millis.min(i64::MAX as u64))
    }

    /// The milliseconds since the start of 1970, in UTC. Save this.
    pub fn unix_millis(self) -> u64 {
        self.0
    }

    /// The whole days since then, which rise at midnight in UTC.
    pub fn day(self) -> u64 {
        self.0 / DAY_MILLIS
    }

    /// How long after `earlier` it is, or zero if it is not later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

impl Add<Duration> for WallTime {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_unix_millis(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for WallTime {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis(duration)))
    }
}
