//! Connections to whichever server is the primary. sqlx's pool knows one host, keeps connections
//! to a server that has become a standby, and hides why it cannot connect.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use sqlx::{Connection as _, Executor};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout},
};

use super::{
    connection::{CONNECT_TIMEOUT, Connection, Purpose},
    server::Server,
};
use crate::dbmgr::store::{errors::DatabaseError, write_failure::WriteFailure};

/// A firewall may have forgotten a connection that was idle for longer.
const IDLE_TIMEOUT: Duration = Duration::from_secs(240);

pub struct Pool {
    servers: Vec<Server>,
    /// Which of them to try first.
    preferred: AtomicUsize,
    pub purpose: Purpose,
    pub size: u32,
    pub write_failure: WriteFailure,
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<(Connection, Instant)>>,
}

/// A connection in a transaction. Dropping it closes the connection.
pub struct Checkout {
    pub connection: Connection,
    pool: Arc<Pool>,
    _permit: OwnedSemaphorePermit,
}

impl Pool {
    pub fn new(servers: &[Server], purpose: Purpose, size: u32) -> Arc<Self> {
        Arc::new(Self {
            servers: servers.to_vec(),
            preferred: AtomicUsize::new(0),
            purpose,
            size,
            write_failure: WriteFailure::default(),
            permits: Arc::new(Semaphore::new(size as usize)),
            idle: Mutex::default(),
        })
    }

    pub async fn check_out(self: &Arc<Self>) -> Result<Checkout, DatabaseError> {
        let permit = timeout(CONNECT_TIMEOUT, self.permits.clone().acquire_owned()).await;
        let Ok(Ok(permit)) = permit else {
            let reason = "no connection to the database came in time";
            return Err(DatabaseError::transient(&self.servers[0], reason));
        };
        let connection = match self.begin_on_idle().await {
            Some(connection) => connection,
            None => self.begin_on_new().await?,
        };
        Ok(Checkout {
            connection,
            pool: self.clone(),
            _permit: permit,
        })
    }

    async fn begin_on_idle(&self) -> Option<Connection> {
        let (connection, _) = {
            let mut idle = self.idle.lock();
            idle.retain(|(_, since)| since.elapsed() < IDLE_TIMEOUT);
            idle.pop()?
        };
        // The others lead to the same server.
        let forget_all = |_: &DatabaseError| self.idle.lock().clear();
        connection.begin().await.inspect_err(forget_all).ok()
    }

    async fn begin_on_new(&self) -> Result<Connection, DatabaseError> {
        let (first, count) = (self.preferred.load(Ordering::Relaxed), self.servers.len());
        let mut errors = Vec::new();
        for index in (first..first + count).map(|index| index % count) {
            // Moved on first, so that a caller who gives up on a silent server tries another next.
            self.preferred.store(index + 1, Ordering::Relaxed);
            let connection = Connection::open(&self.servers[index], self.purpose);
            match async { connection.await?.begin().await }.await {
                Ok(connection) => {
                    self.preferred.store(index, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(error) => errors.push(error),
            }
        }
        // Into the URL's order, so that the same trouble is always reported in the same words.
        errors.rotate_right(first % count);
        let all = errors.into_iter().reduce(DatabaseError::and);
        Err(all.expect("a URL names at least one server"))
    }

    /// Waits for running transactions, and begins no more.
    pub async fn disconnect(&self) {
        let _all = self.permits.acquire_many(self.size).await;
        self.permits.close();
        let idle = std::mem::take(&mut *self.idle.lock());
        for (connection, _) in idle {
            let _ = timeout(CONNECT_TIMEOUT, connection.raw.close()).await;
        }
    }
}

impl Checkout {
    /// Returns a connection whose transaction has ended.
    pub fn release(self) {
        let idle = (self.connection, Instant::now());
        self.pool.idle.lock().push(idle);
    }

    pub async fn roll_back(mut self) {
        let answer = timeout(CONNECT_TIMEOUT, self.connection.raw.execute("ROLLBACK")).await;
        if let Ok(Ok(_)) = answer {
            self.release();
        }
    }
}
