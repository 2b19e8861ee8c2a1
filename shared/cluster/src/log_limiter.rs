use std::time::Duration;

use evershard_protocol::rate::{Rate, RateLimiter};
use parking_lot::Mutex;
use tokio::time::Instant;

/// Keeps a fault that repeats from filling the log.
pub(crate) struct LogLimiter(Mutex<RateLimiter>, Instant);

impl LogLimiter {
    /// Allows one line in each `interval`.
    pub fn new(interval: Duration) -> Self {
        Self(
            Mutex::new(RateLimiter::new(Rate::new(1, interval, 1))),
            Instant::now(),
        )
    }

    pub fn allows(&self) -> bool {
        self.0.lock().try_take(self.1.elapsed()).is_ok()
    }
}
