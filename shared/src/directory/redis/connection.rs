//! One connection to Redis, kept up by a task of its own, so that commands never wait for a
//! server that is known to be away.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use redis::{Cmd, FromRedisValue, RedisError, aio::MultiplexedConnection, cmd};
use tokio::time::{sleep, timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::{info, warn};

use super::{
    connector::{CONNECT_PATIENCE, Connector},
    url::Address,
};
use crate::directory::{DirectoryError, Result};

/// How often the server is checked, or tried again.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);

pub struct Connection {
    status: Arc<Status>,
    /// It starts with the first command, which is sure to have a runtime.
    unstarted: Mutex<Option<Keeper>>,
    keeper: Mutex<Option<AbortOnDropHandle<()>>>,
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
        let status = Arc::new(Status {
            current: Mutex::new(Err(DirectoryError("Redis has not answered yet".into()))),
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
        }
    }

    pub async fn run<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        if !self.status.known.is_cancelled() {
            if let Some(keeper) = self.unstarted.lock().take() {
                *self.keeper.lock() = Some(AbortOnDropHandle::new(tokio::spawn(keeper.run())));
            }
            let _ = timeout(CONNECT_PATIENCE, self.status.known.cancelled()).await;
        }
        let mut connection = self.status.current.lock().clone()?;
        let reply = command.query_async(&mut connection).await;
        reply.map_err(|error| DirectoryError(format!("Redis: {error}")))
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
                Err(failure(&master, &error))
            }
        }
    }

    /// Returns once the server has stopped taking writes, or is the master no longer.
    async fn watch(
        &mut self,
        master: &Address,
        mut connection: MultiplexedConnection,
    ) -> DirectoryError {
        let failed = async {
            loop {
                sleep(CHECK_INTERVAL).await;
                if let Err(error) = self.probe.exec_async(&mut connection).await {
                    return failure(master, &error);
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
                    return DirectoryError(format!("Redis is failing over to {named}"));
                }
            }
        };
        tokio::select! {
            biased;
            error = failed => error,
            error = replaced => error,
        }
    }

    fn publish(&self, current: Result<MultiplexedConnection>) {
        *self.status.current.lock() = current;
        self.status.known.cancel();
    }
}

fn failure(server: &Address, error: &RedisError) -> DirectoryError {
    DirectoryError(format!("Redis at {server}: {error}"))
}
