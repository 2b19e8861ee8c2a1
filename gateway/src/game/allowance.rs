//! How much one client may send.

use std::time::Duration;

use tokio::time::Instant;

/// A limit on how fast something is used.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    /// The pace that can be kept up. At least 1.
    pub per_second: u32,
    /// How much can be used at once after a quiet time.
    pub burst: u32,
}

/// What is left of a session's limits on messages and on bytes.
pub struct Allowance {
    messages: Bucket,
    bytes: Bucket,
}

impl Allowance {
    pub fn new(messages: Rate, bytes: Rate, now: Instant) -> Self {
        Self {
            messages: Bucket::new(messages, now),
            bytes: Bucket::new(bytes, now),
        }
    }

    /// How long until a message of `size` bytes is within the limits.
    pub fn wait(&self, size: usize, now: Instant) -> Duration {
        self.messages.wait(1, now).max(self.bytes.wait(size, now))
    }

    pub fn spend(&mut self, size: usize, now: Instant) {
        self.messages.spend(1, now);
        self.bytes.spend(size, now);
    }
}

/// A token bucket, kept as the moment at which it will be full again.
struct Bucket {
    rate: Rate,
    full_at: Instant,
}

impl Bucket {
    fn new(rate: Rate, full_at: Instant) -> Self {
        Self { rate, full_at }
    }

    fn wait(&self, amount: usize, now: Instant) -> Duration {
        let owed = self.full_at.saturating_duration_since(now) + self.time_for(amount);
        owed.saturating_sub(self.time_for(self.rate.burst as usize))
    }

    fn spend(&mut self, amount: usize, now: Instant) {
        self.full_at = self.full_at.max(now) + self.time_for(amount);
    }

    fn time_for(&self, amount: usize) -> Duration {
        Duration::from_secs(amount as u64) / self.rate.per_second.max(1)
    }
}
