//! How often one address may sign in, fail to, and create an account.

use std::time::Duration;

use evershard_cluster::node::Node;
use evershard_protocol::{
    proto::{
        login::{Refusal, Refused},
        node::Role,
    },
    rate::{KeyedRateLimiter, Rate},
};
use evershard_transport::Source;
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tokio::time::Instant;

use super::{Settings, refusal::refuse};
use crate::limited::Limited;

const HOUR: Duration = Duration::from_secs(3600);
/// Low, so that one player who keeps guessing does not use up the failures of their neighbours.
const FAILURES_PER_NAME: u32 = 20;
/// Each ration remembers at least this many of its latest users, and at most twice as many.
const REMEMBERED: usize = 50_000;

/// What is rationed. Nothing is counted for an account alone, which would let anyone lock it.
#[derive(Clone, Copy)]
pub enum Act<'a> {
    /// Any attempt to register or to sign in.
    Attempt,
    /// A wrong password for the account with this key, whether or not there is one.
    Failure(&'a str),
    NewAccount,
}

pub struct Rations {
    attempts: Ration<Source>,
    failures: Ration<Source>,
    failures_by_name: Ration<(Source, [u8; 8])>,
    new_accounts: Ration<Source>,
    limited: Limited,
}

impl Rations {
    pub fn new(node: &Node, settings: &Settings) -> Self {
        Self {
            attempts: Ration::new(settings.sign_ins_per_address),
            failures: Ration::new(settings.failures_per_address),
            failures_by_name: Ration::new(FAILURES_PER_NAME),
            new_accounts: Ration::new(settings.accounts_per_address),
            limited: Limited::new(node, Role::Login),
        }
    }

    /// Counts an act before it is known to happen, so that many at once cannot all pass.
    pub fn take(&self, source: Option<Source>, act: Act<'_>) -> Result<(), Refused> {
        let Some(source) = source else {
            return Ok(());
        };
        let refusal = |reason, limit, what: &str, wait: Duration| {
            self.limited.report(source, limit);
            let seconds = wait.as_secs_f32().ceil();
            let message = format!("too many {what} from this address; try again in {seconds} s");
            refuse(reason, message)
        };
        let too_many = Refusal::TooManyAttempts;
        match act {
            Act::Attempt => (self.attempts.take(source))
                .map_err(|wait| refusal(too_many, "sign_ins", "sign-ins", wait)),
            Act::Failure(name) => {
                let by_name = (source, short_hash(name));
                self.failures_by_name.take(by_name).map_err(|wait| {
                    let what = "failed sign-ins under this name";
                    refusal(too_many, "failures_by_name", what, wait)
                })?;
                self.failures.take(source).map_err(|wait| {
                    self.failures_by_name.give_back(by_name);
                    refusal(too_many, "failures", "failed sign-ins", wait)
                })
            }
            Act::NewAccount => (self.new_accounts.take(source)).map_err(|wait| {
                refusal(Refusal::TooManyAccounts, "accounts", "new accounts", wait)
            }),
        }
    }

    /// For an act that was taken and did not happen.
    pub fn give_back(&self, source: Option<Source>, act: Act<'_>) {
        let Some(source) = source else {
            return;
        };
        match act {
            Act::Attempt => self.attempts.give_back(source),
            Act::Failure(name) => {
                self.failures_by_name.give_back((source, short_hash(name)));
                self.failures.give_back(source);
            }
            Act::NewAccount => self.new_accounts.give_back(source),
        }
    }
}

fn short_hash(name: &str) -> [u8; 8] {
    let hash = digest(&SHA256, name.as_bytes());
    *hash.as_ref().first_chunk().expect("it has 32 bytes")
}

/// So many an hour for each key, which may all be used at once and come back one by one.
struct Ration<K>(Mutex<KeyedRateLimiter<K>>, Instant);

impl<K: Ord> Ration<K> {
    fn new(per_hour: u32) -> Self {
        let rate = Rate::new(per_hour, HOUR, per_hour);
        Self(
            KeyedRateLimiter::new(rate, REMEMBERED).into(),
            Instant::now(),
        )
    }

    fn take(&self, key: K) -> Result<(), Duration> {
        self.0.lock().of(key).try_take(self.1.elapsed())
    }

    fn give_back(&self, key: K) {
        self.0.lock().of(key).refund();
    }
}
