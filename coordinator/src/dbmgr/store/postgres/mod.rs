//! The store of a cluster: one PostgreSQL database.

mod connection;
mod pool;
mod refusal;
mod server;
mod session;
mod text;

use std::sync::Arc;

use async_trait::async_trait;
use connection::Purpose;
use evershard_store::{Result, Store, StoreError, Transaction};
use pool::Pool;
use refusal::Refusal;
use server::Server;
use session::PostgresSession;
use sqlx::migrate::MigrateError;

use super::{
    OpenError,
    copy::Database,
    sql::{Session, SqlTransaction, schema, schema::Catalog},
    write_failure::WriteFailure,
};

const WRITERS: u32 = 8;
/// They have connections of their own, so that a storm of logins keeps no commit waiting.
const READERS: u32 = 4;

/// A store in a PostgreSQL database, which any number of dbmgrs can share. It reconnects by
/// itself, and follows the primary.
#[derive(Clone)]
pub struct PostgresStore {
    writers: Arc<Pool>,
    readers: Arc<Pool>,
    write_failure: WriteFailure,
}

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE`, which may name several hosts, and
    /// brings its schema up to date. A server on another machine is verified by the system's
    /// authorities and by those of `?sslrootcert=PATH`.
    pub async fn open(url: &str) -> std::result::Result<Self, OpenError> {
        let servers = Server::parse_all(url)?;
        let pool = Pool::new(&servers, Purpose::Migrate, 1);
        let migrated = migrate(&pool).await;
        pool.close().await;
        migrated?;
        Ok(Self {
            writers: Pool::new(&servers, Purpose::Write, WRITERS),
            readers: Pool::new(&servers, Purpose::Read, READERS),
            write_failure: WriteFailure::default(),
        })
    }

    async fn write(&self) -> Result<Box<dyn Session>> {
        let (checkout, failure) = (self.writers.begin().await?, self.write_failure.clone());
        Ok(Box::new(PostgresSession::new(checkout, failure)))
    }
}

async fn migrate(pool: &Arc<Pool>) -> std::result::Result<(), OpenError> {
    let mut session = Box::new(begin(pool).await?);
    let server = session.server().clone();
    let interrupted = |error: StoreError| Refusal::passing(&server, error.0);
    session.lock_schema().await?;
    let columns = session.columns().await.map_err(interrupted)?;
    if columns.contains_key(schema::UNFINISHED_COPY) {
        return Err(OpenError::UnfinishedCopy(server.to_string()));
    }
    let migrated = session.migrate(schema::VERSION).await;
    migrated.map_err(|error| match error {
        MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
            Refusal::of_error(&server, error).into()
        }
        error => OpenError::of_migration(&server, error),
    })?;
    Ok(session.commit().await.map_err(interrupted)?)
}

/// A session whose failures say nothing of the store's health.
async fn begin(pool: &Arc<Pool>) -> std::result::Result<PostgresSession, Refusal> {
    let checkout = pool.begin().await?;
    Ok(PostgresSession::new(checkout, WriteFailure::default()))
}

impl From<Refusal> for StoreError {
    fn from(refusal: Refusal) -> Self {
        Self(refusal.to_string())
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(SqlTransaction(self.write().await?)))
    }

    async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        let session = begin(&self.readers).await?;
        Ok(Box::new(SqlTransaction(Box::new(session))))
    }

    async fn check_writable(&self) -> Result<()> {
        self.write_failure.check(self.write()).await?;
        self.write().await.map(drop)
    }

    fn readers(&self) -> usize {
        READERS as usize
    }

    async fn close(&self) {
        self.readers.close().await;
        self.writers.close().await;
    }
}

/// One end of a copy.
pub struct PostgresDatabase {
    pool: Arc<Pool>,
    is_target: bool,
}

impl PostgresDatabase {
    pub fn source(url: &str) -> std::result::Result<Self, OpenError> {
        Self::new(url, Purpose::CopyFrom)
    }

    pub fn target(url: &str) -> std::result::Result<Self, OpenError> {
        Self::new(url, Purpose::CopyTo)
    }

    fn new(url: &str, purpose: Purpose) -> std::result::Result<Self, OpenError> {
        Ok(Self {
            pool: Pool::new(&Server::parse_all(url)?, purpose, 1),
            is_target: purpose == Purpose::CopyTo,
        })
    }
}

#[async_trait]
impl Database for PostgresDatabase {
    async fn begin(&self) -> std::result::Result<Box<dyn Catalog>, OpenError> {
        let mut session = begin(&self.pool).await?;
        if self.is_target {
            session.lock_schema().await?;
        }
        Ok(Box::new(session))
    }

    async fn close(&self) {
        self.pool.close().await;
    }
}
