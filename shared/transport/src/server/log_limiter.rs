use std::time::Duration;

use evershard_protocol::rate::{Rate, RateLimiter};
use parking_lot::Mutex;
use tokio::time::Instant;

/// Keeps a fault that repeats from filling the log.
#[derive(Debug)]
pub struct LogLimiter(Mutex<RateLimiter>, Instant);

impl LogLimiter {
    /// Allows one line in each `interval`.
    pub fn new(interval: Duration) -> Self {
        let limiter = RateLimiter::new(Rate::new(1, interval, 1));
        Self(limiter.into(), Instant::now())
    }

    /// Whether to log now.
    pub fn allows(&self) -> bool {
        self.0.lock().try_take(self.1.elapsed()).is_ok()
    }
}
