//! The store of a cluster: one PostgreSQL database.

mod connection;
mod errors;
mod pool;
mod server;
mod session;
mod text;

use std::sync::Arc;

use async_trait::async_trait;
pub use connection::Purpose;
use evershard_store::StoreError;
use pool::Pool;
use server::Server;
use session::PostgresSession;
use sqlx::migrate::MigrateError;

use super::{
    errors::{DatabaseError, OpenError},
    schema,
    session::Session,
    sql_store::{Database, SqlStore},
    write_failure::WriteFailure,
};

const WRITERS: u32 = 8;
const READERS: u32 = 4;

/// A store in a PostgreSQL database, which any number of dbmgrs can share. It reconnects by
/// itself, and follows the primary.
pub type PostgresStore = SqlStore<Arc<Pool>>;

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE`, which may name several hosts, and
    /// brings its schema up to date. A server on another machine is verified by the system's
    /// authorities and by those of `?sslrootcert=PATH`.
    pub(super) async fn connect(url: &str) -> Result<Self, OpenError> {
        let servers = Server::parse_all(url)?;
        let pool = Pool::new(&servers, Purpose::Migrate, 1);
        let migrated = migrate(&pool).await;
        pool.close().await;
        migrated?;
        Ok(Self {
            writer: Pool::new(&servers, Purpose::Write, WRITERS),
            reader: Pool::new(&servers, Purpose::Read, READERS),
        })
    }
}

/// One end of a copy.
pub fn for_copy(url: &str, purpose: Purpose) -> Result<Box<dyn Database>, OpenError> {
    Ok(Box::new(Pool::new(&Server::parse_all(url)?, purpose, 1)))
}

async fn migrate(pool: &Arc<Pool>) -> Result<(), OpenError> {
    let mut session = PostgresSession::begin(pool).await?;
    let server = session.server().clone();
    let mut session: Box<dyn Session> = Box::new(session);
    let interrupted = |error: StoreError| DatabaseError::transient(&server, error.0);
    let columns = session.columns().await.map_err(interrupted)?;
    if columns.contains_key(schema::UNFINISHED_COPY) {
        return Err(OpenError::UnfinishedCopy(server.to_string()));
    }
    let migrated = session.migrate(schema::VERSION).await;
    migrated.map_err(|error| match error {
        MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
            errors::classify(&server, error).into()
        }
        error => OpenError::of_migration(&server, error),
    })?;
    Ok(session.commit().await.map_err(interrupted)?)
}

#[async_trait]
impl Database for Arc<Pool> {
    async fn begin(&self) -> Result<Box<dyn Session>, DatabaseError> {
        Ok(Box::new(PostgresSession::begin(self).await?))
    }

    async fn close(&self) {
        self.disconnect().await;
    }

    fn connections(&self) -> u32 {
        self.size
    }

    fn write_failure(&self) -> &WriteFailure {
        &self.write_failure
    }
}
