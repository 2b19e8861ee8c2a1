use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

/// This much of the rate may be spent at once.
const BURST: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// Spaces out the loading of worlds, so that a cold start does not swamp the store.
pub struct LoadRate {
    interval: Duration,
    /// When the turns given out so far would be over, were there no burst.
    booked_until: Mutex<Instant>,
}

impl LoadRate {
    pub fn new(per_second: u32) -> Self {
        Self {
            interval: Duration::from_secs(1) / per_second.max(1),
            booked_until: Mutex::new(Instant::now()),
        }
    }

    /// Waits for a turn, or returns false at once if it is too far off.
    pub async fn take_turn(&self) -> bool {
        let wait = {
            let (mut booked_until, now) = (self.booked_until.lock(), Instant::now());
            let end = now.max(*booked_until) + self.interval;
            let wait = (end - now).saturating_sub(BURST);
            if wait > LONGEST_WAIT {
                return false;
            }
            *booked_until = end;
            wait
        };
        if !wait.is_zero() {
            sleep(wait).await;
        }
        true
    }
}
