use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use tokio::time::Instant;

/// The time of day, for what has to expire across processes. Clones are the same clock.
#[derive(Clone, Debug)]
pub struct Clock {
    /// A moment of tokio's clock and the Unix time then; `None` follows the system's.
    origin: Arc<Mutex<Option<(Instant, Duration)>>>,
}

impl Clock {
    /// The system's clock.
    pub fn system() -> Self {
        let origin = Arc::default();
        Self { origin }
    }

    /// A clock that shows `unix_time` now, and follows tokio's, paused or not.
    pub fn starting_at(unix_time: Duration) -> Self {
        let clock = Self::system();
        clock.set(unix_time);
        clock
    }

    /// Makes it show `unix_time` now, and follow tokio's clock from there.
    pub fn set(&self, unix_time: Duration) {
        *self.origin.lock() = Some((Instant::now(), unix_time));
    }

    /// The time since the Unix epoch.
    pub fn unix_time(&self) -> Duration {
        match *self.origin.lock() {
            Some((instant, unix_time)) => unix_time + instant.elapsed(),
            None => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        }
    }
}
