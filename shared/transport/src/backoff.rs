use std::time::Duration;

use evershard_protocol::Random;

/// Waits that double up to a ceiling, jittered so that many waiters do not return together.
pub struct Backoff {
    random: Random,
    next: Duration,
    ceiling: Duration,
}

impl Backoff {
    /// Starts at about `first`, and never waits longer than `ceiling`.
    pub fn new(random: &Random, first: Duration, ceiling: Duration) -> Self {
        Self {
            random: random.clone(),
            next: first.min(ceiling),
            ceiling,
        }
    }

    /// Sleeps for between a half and the whole of the current step.
    pub async fn wait(&mut self) {
        let half = self.next / 2;
        let jitter = Duration::from_micros(self.random.below(half.as_micros() as u64 + 1));
        self.next = (self.next * 2).min(self.ceiling);
        tokio::time::sleep(half + jitter).await;
    }
}
