use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// The time of day, for what has to expire across processes.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// A moment of tokio's clock and the Unix time then; `None` follows the system's.
    origin: Option<(Instant, Duration)>,
}

impl Clock {
    /// The system's clock.
    pub fn system() -> Self {
        Self { origin: None }
    }

    /// A clock that shows `unix_time` now, and follows tokio's, paused or not.
    pub fn starting_at(unix_time: Duration) -> Self {
        Self {
            origin: Some((Instant::now(), unix_time)),
        }
    }

    /// The time since the Unix epoch.
    pub fn unix_time(&self) -> Duration {
        match self.origin {
            Some((instant, unix_time)) => unix_time + instant.elapsed(),
            None => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        }
    }
}
