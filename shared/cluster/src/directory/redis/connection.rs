//! One connection to Redis, kept up by a task of its own, so that commands never wait for a
//! server that is known to be away.

use std::{convert::Infallible, sync::Arc, time::Duration};

use parking_lot::Mutex;
use redis::{
    Cmd, ErrorKind, FromRedisValue, InfoDict, Pipeline, RedisError, aio::MultiplexedConnection, cmd,
};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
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

pub struct Connection {
    status: Arc<Status>,
    /// It starts with the first command, which is sure to have a runtime.
    unstarted: Mutex<Option<Keeper>>,
    keeper: Mutex<Option<AbortOnDropHandle<()>>>,
    /// When the log last told of a refused command.
    warned: Mutex<Option<Instant>>,
}

struct Status {
    current: Mutex<Result<MultiplexedConnection>>,
    /// Cancelled when the first attempt to connect has ended.
    known: CancellationToken,
}

struct Keeper {
    connector: Connector,
    status: Arc<Status>,
    /// A write that changes nothing, and that a replica refuses.
    probe: Cmd,
    /// Whether the log has told of the present outage.
    warned: bool,
}

impl Connection {
    /// `unused_key` is one that nobody sets.
    pub fn new(connector: Connector, unused_key: &str) -> Self {
        let unanswered = DirectoryError::Unavailable("Redis has not answered yet".into());
        let status = Arc::new(Status {
            current: Mutex::new(Err(unanswered)),
            known: CancellationToken::new(),
        });
        let keeper = Keeper {
            connector,
            status: status.clone(),
            probe: cmd("DEL").arg(unused_key).clone(),
            warned: false,
        };
        Self {
            status,
            unstarted: Mutex::new(Some(keeper)),
            keeper: Mutex::default(),
            warned: Mutex::default(),
        }
    }

    pub async fn run<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<T> {
        if !self.status.known.is_cancelled() {
            if let Some(keeper) = self.unstarted.lock().take() {
                *self.keeper.lock() = Some(AbortOnDropHandle::new(tokio::spawn(keeper.run())));
            }
            let _ = timeout(CONNECT_TIMEOUT, self.status.known.cancelled()).await;
        }
        // Passes its panic on to a task that the node watches.
        let has_died = (self.keeper.lock().as_ref()).is_some_and(AbortOnDropHandle::is_finished);
        assert!(!has_died, "the task that connects to Redis has died");
        let mut connection = self.status.current.lock().clone()?;
        let reply = commands.query_async(&mut connection).await;
        (reply.map_err(|error| failure("Redis", error))).inspect_err(|error| self.report(error))
    }

    /// The keeper tells of a server that is away. This tells of one that says no.
    fn report(&self, error: &DirectoryError) {
        let mut warned = self.warned.lock();
        if !matches!(error, DirectoryError::Unavailable(_))
            && warned.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL)
        {
            *warned = Some(Instant::now());
            warn!(%error, "nobody can log in until Redis takes commands again");
        }
    }
}

impl Keeper {
    async fn run(mut self) {
        loop {
            let error = match self.connect().await {
                Ok((master, connection)) => {
                    info!(%master, "connected to Redis");
                    self.warned = false;
                    self.publish(Ok(connection.clone()));
                    self.watch(&master, connection).await
                }
                Err(error) => error,
            };
            self.publish(Err(error.clone()));
            if std::mem::replace(&mut self.warned, true) {
                sleep(CHECK_INTERVAL).await;
            } else {
                warn!(%error, "trying Redis again until it answers");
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
                self.connector.pass_turn();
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
        // A replaced master takes writes until it hears of it. A silent Sentinel is no
        // reason to leave one.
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

    fn publish(&self, current: Result<MultiplexedConnection>) {
        *self.status.current.lock() = current;
        self.status.known.cancel();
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
