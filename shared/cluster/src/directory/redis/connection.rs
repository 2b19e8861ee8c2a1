//! One connection to Redis, kept up by a task of its own, so that commands never wait for a
//! server that is known to be away. The redis crate's `ConnectionManager` makes them wait while it
//! reconnects, and notices neither a frozen server nor a failover.

#![expect(clippy::disallowed_types, reason = "no simulation runs on Redis")]

use std::{convert::Infallible, time::Duration};

use evershard_transport::LogLimiter;
use redis::{
    Cmd, ErrorKind, FromRedisValue, InfoDict, Pipeline, RedisError, aio::MultiplexedConnection, cmd,
};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use super::{
    connector::{CONNECT_TIMEOUT, Connector},
    url::Address,
};
use crate::directory::{DirectoryError, Result};

/// How often the server is checked, or tried again.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);
const EVICTION_CHECK_INTERVAL: Duration = Duration::from_secs(5);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// The connection, or why there is none. `None` until the first attempt has ended.
type Status = Option<Result<MultiplexedConnection>>;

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
}

impl Connection {
    /// Starts connecting. `unused_key` is one that nobody sets.
    pub fn start(connector: Connector, unused_key: &str) -> Self {
        let reconnector = Reconnector {
            connector,
            status: watch::Sender::new(None),
            probe: cmd("DEL").arg(unused_key).clone(),
        };
        Self {
            status: reconnector.status.subscribe(),
            task: AbortOnDropHandle::new(tokio::spawn(reconnector.run())),
            warnings: LogLimiter::new(WARNING_INTERVAL),
        }
    }

    pub async fn run<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<T> {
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
        let unanswered = || DirectoryError::Unavailable("Redis has not answered yet".into());
        let mut connection = self.status.borrow().clone().ok_or_else(unanswered)??;
        let reply = commands.query_async(&mut connection).await;
        reply
            .map_err(|it| failure("Redis", it))
            .inspect_err(|error| {
                // The task already logs a server that is away.
                if !matches!(error, DirectoryError::Unavailable(_)) && self.warnings.allows() {
                    warn!(%error, "nobody can log in until Redis takes commands again");
                }
            })
    }
}

impl Reconnector {
    async fn run(mut self) {
        loop {
            let error = match self.connect().await {
                Ok((master, connection)) => {
                    info!(%master, "connected to Redis");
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

    async fn connect(&mut self) -> Result<(Address, MultiplexedConnection)> {
        let master = self.connector.master().await?;
        let connected = async {
            let mut connection = self.connector.connect(&master).await?;
            self.probe.exec_async(&mut connection).await?;
            Ok(connection)
        };
        match connected.await {
            Ok(connection) => Ok((master, connection)),
            Err(error) => {
                self.connector.try_next_sentinel();
                Err(failure(&format!("Redis at {master}"), error))
            }
        }
    }

    /// Returns once the server has stopped taking writes, or is the master no longer.
    async fn watch(
        &mut self,
        master: &Address,
        mut connection: MultiplexedConnection,
    ) -> DirectoryError {
        let evictions = report_evictions(connection.clone());
        let failed = async {
            loop {
                sleep(CHECK_INTERVAL).await;
                if let Err(error) = self.probe.exec_async(&mut connection).await {
                    return failure(&format!("Redis at {master}"), error);
                }
            }
        };
        // A master that was replaced still takes writes for a while, so the Sentinel is asked too.
        // If it does not answer, the connection is kept.
        let replaced = async {
            loop {
                sleep(CHECK_INTERVAL).await;
                if let Ok(named) = self.connector.master().await
                    && named != *master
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
        }
    }
}

/// A full Redis that evicts refuses no command, so only its statistics tell.
async fn report_evictions(mut connection: MultiplexedConnection) -> Infallible {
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

fn failure(server: &str, error: RedisError) -> DirectoryError {
    let detail = format!("{server}: {error}");
    if error.kind() == ErrorKind::AuthenticationFailed {
        return DirectoryError::Refused(detail);
    }
    let errors = error.into_server_errors().unwrap_or_default();
    match errors.first().map(|(_, error)| error.code()) {
        // These pass with a restart or a failover.
        None | Some("LOADING" | "READONLY" | "MASTERDOWN") => DirectoryError::Unavailable(detail),
        Some("OOM") => DirectoryError::Full(detail),
        Some(_) => DirectoryError::Refused(detail),
    }
}
