//! Shows other nodes at once that this process has ended, before its leases expire.
//!
//! A process subscribes to a channel of its own, on which nothing is published, and its leases name
//! that channel. When it dies, the system closes its connection, and Redis counts no subscriber.
//! The connection does nothing else, so no slow reply makes the process give it up.

use std::{
    convert::Infallible,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use evershard_protocol::Random;
use parking_lot::Mutex;
use redis::{
    Client, Pipeline, RedisResult,
    aio::{ConnectionManager, MultiplexedConnection},
    cmd, pipe,
};
use tokio::time::sleep;
use tracing::debug;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);

/// Each channel that was asked about, and how many subscribers it has.
pub type Counts = (Vec<(String, u64)>,);

pub struct Subscription {
    prefix: String,
    id: u64,
    /// Whether Redis counted it when last asked. An ACL or a proxy may never let it.
    is_counted: AtomicBool,
    connection: Mutex<Option<MultiplexedConnection>>,
}

impl Subscription {
    pub fn new(prefix: &str) -> Self {
        Self {
            prefix: prefix.to_owned(),
            id: 1 + Random::from_system().below(u64::MAX),
            is_counted: AtomicBool::new(false),
            connection: Mutex::default(),
        }
    }

    /// For a lease. With 0, that lasts until it expires.
    pub fn id(&self) -> u64 {
        match self.is_counted.load(Ordering::Relaxed) {
            true => self.id,
            false => 0,
        }
    }

    /// The command that gives the [`Counts`] of these subscriptions.
    pub fn count(&self, ids: impl IntoIterator<Item = u64>) -> Pipeline {
        let channels = Vec::from_iter(ids.into_iter().map(|id| self.channel(id)));
        pipe().cmd("PUBSUB").arg("NUMSUB").arg(channels).clone()
    }

    /// Subscribes, and again whenever `master` does not count it.
    pub async fn keep(&self, master: &Client, mut commands: ConnectionManager) -> Infallible {
        loop {
            let renewed = self.renew(master, &mut commands).await;
            self.is_counted
                .store(matches!(renewed, Ok(true)), Ordering::Relaxed);
            if let Err(error) = renewed {
                debug!(%error, "no subscription shows that this process lives");
            }
            sleep(CHECK_INTERVAL).await;
        }
    }

    /// Returns whether it is counted.
    async fn renew(&self, master: &Client, commands: &mut ConnectionManager) -> RedisResult<bool> {
        if self.ask_if_counted(commands).await? {
            return Ok(true);
        }
        let mut connection = master.get_multiplexed_async_connection().await?;
        (cmd("SUBSCRIBE")
            .arg(self.channel(self.id))
            .exec_async(&mut connection))
        .await?;
        *self.connection.lock() = Some(connection);
        self.ask_if_counted(commands).await
    }

    async fn ask_if_counted(&self, commands: &mut ConnectionManager) -> RedisResult<bool> {
        let (counts,): Counts = self.count([self.id]).query_async(commands).await?;
        Ok(counts.iter().any(|&(_, subscribers)| subscribers > 0))
    }

    fn channel(&self, id: u64) -> String {
        format!("{}:process:{id}", self.prefix)
    }
}
