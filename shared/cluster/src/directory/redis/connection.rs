//! The connection to Redis. The redis crate's `ConnectionManager` replaces one that closes, but
//! notices neither a frozen server nor a failover. So a task checks the server, and while that is
//! known to be away, commands fail at once.

#![expect(clippy::disallowed_types, reason = "no simulation runs on Redis")]

use std::{convert::Infallible, sync::Arc, time::Duration};

use evershard_transport::LogLimiter;
use redis::{
    Client, Cmd, FromRedisValue, InfoDict, Pipeline,
    aio::{ConnectionManager, ConnectionManagerConfig},
    cmd,
};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use super::{
    connector::{Connector, failure},
    subscription::Subscription,
};
use crate::directory::{DirectoryError, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const REPLY_TIMEOUT: Duration = Duration::from_millis(500);
/// How often the server is checked, or tried again.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// How often the Sentinels are asked, which costs a connection to the master each time.
const MASTER_CHECK_INTERVAL: Duration = Duration::from_millis(500);
const EVICTION_CHECK_INTERVAL: Duration = Duration::from_secs(5);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// The connection, or why there is none. `None` until the first attempt has ended.
type Status = Option<Result<ConnectionManager>>;

pub struct Connection {
    status: watch::Receiver<Status>,
    task: AbortOnDropHandle<()>,
    warnings: LogLimiter,
}

/// The task that connects, checks the server, and connects again.
struct Reconnector {
    connector: Connector,
    status: watch::Sender<Status>,
    /// A write that changes nothing, and that a replica refuses.
    probe: Cmd,
    subscription: Arc<Subscription>,
}

impl Connection {
    /// Starts connecting. `unused_key` is one that nobody sets.
    pub fn start(connector: Connector, unused_key: &str, subscription: Arc<Subscription>) -> Self {
        let reconnector = Reconnector {
            connector,
            status: watch::Sender::new(None),
            probe: cmd("DEL").arg(unused_key).clone(),
            subscription,
        };
        Self {
            status: reconnector.status.subscribe(),
            task: AbortOnDropHandle::new(tokio::spawn(reconnector.run())),
            warnings: LogLimiter::new(WARNING_INTERVAL),
        }
    }

    pub async fn run<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<T> {
        self.run_quietly(commands).await.inspect_err(|error| {
            // The task already logs a server that is away.
            if !matches!(error, DirectoryError::Unavailable(_)) && self.warnings.allows() {
                warn!(%error, "nobody can log in until Redis takes commands again");
            }
        })
    }

    /// For commands that the directory can do without.
    pub async fn run_quietly<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<T> {
        let _ = timeout(
            CONNECT_TIMEOUT,
            self.status.clone().wait_for(Option::is_some),
        )
        .await;
        // This passes the task's panic on to a task that the node watches.
        assert!(
            !self.task.is_finished(),
            "the task that connects to Redis has died"
        );
        let unanswered = || DirectoryError::Unavailable("Redis has not answered".into());
        let mut connection = self.status.borrow().clone().ok_or_else(unanswered)??;
        // The manager's own timeout does not count the time that it takes to connect again.
        let reply = timeout(REPLY_TIMEOUT, commands.query_async(&mut connection)).await;
        let reply = reply.map_err(|_| unanswered())?;
        reply.map_err(|it| failure("Redis", it))
    }
}

impl Reconnector {
    async fn run(mut self) {
        loop {
            let error = match self.connect().await {
                Ok((master, connection)) => {
                    info!(master = address(&master), "connected to Redis");
                    self.status.send_replace(Some(Ok(connection.clone())));
                    self.watch(&master, connection).await
                }
                Err(error) => error,
            };
            match self.status.send_replace(Some(Err(error.clone()))) {
                Some(Err(_)) => sleep(CHECK_INTERVAL).await,
                _ => warn!(%error, "trying Redis again until it answers"),
            }
        }
    }

    async fn connect(&mut self) -> Result<(Client, ConnectionManager)> {
        let master = self.connector.master().await?;
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(REPLY_TIMEOUT));
        let failed = |error| failure(&format!("Redis at {}", address(&master)), error);
        let connection = ConnectionManager::new_lazy_with_config(master.clone(), config);
        let mut connection = connection.map_err(failed)?;
        self.probe
            .exec_async(&mut connection)
            .await
            .map_err(failed)?;
        Ok((master, connection))
    }

    /// Returns once the server has stopped taking writes, or is the master no longer.
    async fn watch(
        &mut self,
        master: &Client,
        mut connection: ConnectionManager,
    ) -> DirectoryError {
        let evictions = report_evictions(connection.clone());
        let subscribed = self.subscription.keep(master, connection.clone());
        let master = address(master);
        let failed = async {
            loop {
                sleep(CHECK_INTERVAL).await;
                if let Err(error) = self.probe.exec_async(&mut connection).await {
                    return failure(&format!("Redis at {master}"), error);
                }
            }
        };
        // A master that was replaced still takes writes for a while, so the Sentinels are asked
        // too. If they do not answer, the connection is kept.
        let replaced = async {
            loop {
                sleep(MASTER_CHECK_INTERVAL).await;
                if let Ok(named) = self.connector.master().await.map(|it| address(&it))
                    && named != master
                {
                    let why = format!("Redis is failing over to {named}");
                    return DirectoryError::Unavailable(why);
                }
            }
        };
        tokio::select! {
            biased;
            error = failed => error,
            error = replaced => error,
            never = evictions => match never {},
            never = subscribed => match never {},
        }
    }
}

fn address(server: &Client) -> String {
    server.get_connection_info().addr().to_string()
}

/// A full Redis that evicts refuses no command, so only its statistics tell.
async fn report_evictions(mut connection: ConnectionManager) -> Infallible {
    let mut before = None;
    loop {
        // An ACL may forbid it.
        let stats = cmd("INFO").arg("stats").query_async(&mut connection).await;
        let evicted = (stats.ok()).and_then(|stats: InfoDict| stats.get::<u64>("evicted_keys"));
        if before.is_some() && evicted > before {
            warn!("Redis is out of memory (maxmemory) and evicts keys, so logins may fail");
        }
        before = evicted;
        sleep(EVICTION_CHECK_INTERVAL).await;
    }
}
