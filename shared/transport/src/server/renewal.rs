//! Self-signed certificates that browsers take by their hash, which must be valid for under two
//! weeks.

use std::{ops::Range, sync::Arc, time::Duration};

use tokio::time::sleep;
use tracing::{info, warn};

use super::{Certificate, CertificateError, Identity, identity::ANNOUNCE_TIME};
use crate::Clock;

const HOUR: Duration = Duration::from_secs(60 * 60);
const DAY: Duration = HOUR.saturating_mul(24);
/// A certificate is valid from this long before it is made, for players whose clocks are behind.
const BACKDATING: Duration = DAY.saturating_mul(3);
const VALIDITY: Duration = DAY.saturating_mul(13);
/// The age at which the next is made. The days that are left are for clocks that are ahead.
const RENEWAL_AGE: Duration = DAY.saturating_mul(6);
/// How long the next one's hash is published before it is presented.
const OVERLAP: Duration = HOUR;
/// The time of day is polled, since one long timer would stand still while the machine sleeps.
const CHECK_INTERVAL: Duration = Duration::from_secs(10);

/// Keeps an [`Identity`] supplied with short-lived certificates.
pub struct Renewal {
    identity: Arc<Identity>,
    clock: Clock,
    /// The Unix time at which the present one was made.
    made: Duration,
}

impl Renewal {
    /// Presents the first one. For a server that no client has been told of yet.
    pub fn start(identity: Arc<Identity>, clock: Clock) -> Result<Self, CertificateError> {
        let made = clock.unix_time();
        identity.set(Certificate::generate(Some(validity(made)))?);
        Ok(Self {
            identity,
            clock,
            made,
        })
    }

    /// Replaces each with the next, for as long as it is polled. Connections stay.
    pub async fn run(mut self) {
        loop {
            sleep(CHECK_INTERVAL).await;
            let now = self.clock.unix_time();
            if self.is_valid() && now < self.made + RENEWAL_AGE {
                continue;
            }
            match Certificate::generate(Some(validity(now))) {
                Ok(next) => self.change_to(next, now).await,
                Err(error) => warn!(%error, "keeping the old certificate"),
            }
        }
    }

    async fn change_to(&mut self, next: Certificate, made: Duration) {
        self.identity.announce(next.clone());
        sleep(ANNOUNCE_TIME).await;
        while self.is_valid() && self.clock.unix_time() < made + OVERLAP {
            sleep(CHECK_INTERVAL).await;
        }
        self.identity.set(next);
        self.made = made;
        info!("presenting a new self-signed certificate");
    }

    fn is_valid(&self) -> bool {
        validity(self.made).contains(&self.clock.unix_time())
    }
}

fn validity(made: Duration) -> Range<Duration> {
    let start = made.saturating_sub(BACKDATING);
    start..start + VALIDITY
}
