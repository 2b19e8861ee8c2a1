//! How often one address may sign in, fail to, and create an account. Nothing is counted for an
//! account alone, since anyone could then lock it.

use std::{sync::Arc, time::Duration};

use evershard_protocol::{
    proto::login::{Refusal, Refused},
    rate::{KeyedRateLimiter, Rate},
};
use evershard_transport::Source;
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tokio::time::Instant;

use super::refusal::refuse;
use crate::metrics::PortMetrics;

const HOUR: Duration = Duration::from_secs(3600);
/// A limit remembers at least this many of its latest keys, and at most twice as many.
const REMEMBERED: usize = 50_000;

/// So many uses an hour for each address, which may all come at once. A client without a
/// [`Source`] is exempt.
pub struct HourlyLimit {
    /// By address, and by the hash of a name if the limit is for each name.
    limiter: Mutex<KeyedRateLimiter<(Source, [u8; 8])>>,
    start: Instant,
    metrics: Arc<PortMetrics>,
    /// For metrics and logs.
    label: &'static str,
    /// What there were too many of, for the player.
    what: &'static str,
}

impl HourlyLimit {
    pub fn new(
        count: u32,
        label: &'static str,
        what: &'static str,
        metrics: Arc<PortMetrics>,
    ) -> Self {
        Self {
            limiter: KeyedRateLimiter::new(Rate::new(count, HOUR, count), REMEMBERED).into(),
            start: Instant::now(),
            metrics,
            label,
            what,
        }
    }

    /// Counts one use in advance, so that many requests at once cannot all pass. `name` is empty
    /// for a limit on the whole address.
    pub fn take(&self, source: Option<Source>, name: &str) -> Result<(), Refused> {
        let Some(source) = source else { return Ok(()) };
        let (key, now) = (key(source, name), self.start.elapsed());
        self.limiter.lock().of(key).try_take(now).map_err(|wait| {
            self.metrics.count_limited(source, self.label);
            let (what, seconds) = (self.what, wait.as_secs_f32().ceil());
            let message = format!("too many {what} from this address; try again in {seconds} s");
            refuse(Refusal::TooManyAttempts, message)
        })
    }

    /// For a use that was counted and then did not happen.
    pub fn refund(&self, source: Option<Source>, name: &str) {
        if let Some(source) = source {
            self.limiter.lock().of(key(source, name)).refund();
        }
    }
}

fn key(source: Source, name: &str) -> (Source, [u8; 8]) {
    let hash = digest(&SHA256, name.as_bytes());
    (source, std::array::from_fn(|index| hash.as_ref()[index]))
}
