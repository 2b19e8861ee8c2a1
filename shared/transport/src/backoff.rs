use std::time::Duration;

use evershard_protocol::Random;

/// Waits that double up to a ceiling, jittered so that many waiters do not return together.
pub struct Backoff {
    random: Random,
    first: Duration,
    next: Duration,
    ceiling: Duration,
}

impl Backoff {
    /// Starts at about `first`, and never waits longer than `ceiling`.
    pub fn new(random: &Random, first: Duration, ceiling: Duration) -> Self {
        Self {
            random: random.clone(),
            first: first.min(ceiling),
            next: first.min(ceiling),
            ceiling,
        }
    }

    /// Starts again from the first step.
    pub fn reset(&mut self) {
        self.next = self.first;
    }

    /// Sleeps for the [next delay](Self::next_delay).
    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next_delay()).await;
    }

    /// Between a half and the whole of the current step, which then doubles.
    pub fn next_delay(&mut self) -> Duration {
        let half = self.next / 2;
        let jitter = Duration::from_micros(self.random.below(half.as_micros() as u64 + 1));
        self.next = (self.next * 2).min(self.ceiling);
        half + jitter
    }
}
