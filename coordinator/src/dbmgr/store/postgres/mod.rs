//! The store of a cluster: one PostgreSQL database.

mod server;
mod session;

use std::time::Duration;

use async_trait::async_trait;
use server::Server;
use session::PostgresSession;
use sqlx::{ConnectOptions, Connection, PgConnection, PgPool, postgres::PgPoolOptions};
use tokio::time::timeout;

use super::{
    OpenError, Result, Store, Transaction,
    sql::{Session, SqlTransaction, schema},
};

const WRITERS: u32 = 8;
/// They have connections of their own, so that a storm of logins keeps no commit waiting.
const READERS: u32 = 4;
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);

/// Stated, because a database can have another default.
const BEGIN_WRITING: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
const BEGIN_READING: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// One end of a copy waits for the other, for as long as a table takes.
const UNHURRIED: &str = "SET LOCAL idle_in_transaction_session_timeout = 0;
                         SET LOCAL statement_timeout = 0; SET LOCAL tcp_user_timeout = 0";
/// Ends with its transaction, so that a dbmgr that freezes while migrating loses it.
const MIGRATION_LOCK: &str = "SELECT pg_advisory_xact_lock(hashtext('evershard migrations'))";

/// A store in a PostgreSQL database, which any number of dbmgrs can share. It reconnects by
/// itself.
#[derive(Clone)]
pub struct PostgresStore {
    writers: PgPool,
    readers: PgPool,
}

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE` and brings its schema up to
    /// date. `?sslmode=verify-full` demands TLS, verified by the system's authorities and by those
    /// of `&sslrootcert=PATH`.
    pub async fn open(url: &str) -> std::result::Result<Self, OpenError> {
        let server = Server::parse(url)?;
        let mut connection = connect(&server).await?;
        let migrated = migrate(&mut connection).await;
        let _ = connection.close().await;
        migrated.map_err(|error| server.migration_failure(error))?;
        Ok(Self {
            writers: pool(&server, WRITERS),
            readers: pool(&server, READERS),
        })
    }

    /// A session that keeps every other from writing.
    pub(super) async fn exclusive(&self) -> Result<Box<dyn Session>> {
        let begin = format!("{BEGIN_WRITING}; {UNHURRIED}");
        let mut session = PostgresSession::begin(&self.writers, begin).await?;
        for table in schema::TABLES {
            let lock = format!("LOCK TABLE {} IN EXCLUSIVE MODE", table.name);
            session.run(&lock, &[]).await?;
        }
        Ok(session)
    }
}

/// A snapshot of a database, which is not migrated.
pub async fn read_as_it_is(url: &str) -> std::result::Result<Box<dyn Session>, OpenError> {
    let server = Server::parse(url)?;
    // A pool would retry, and hide why it cannot connect.
    let _ = connect(&server).await?.close().await;
    let begin = format!("{BEGIN_READING}; {UNHURRIED}");
    let session = PostgresSession::begin(&pool(&server, 1), begin).await;
    session.map_err(|error| OpenError::unusable(&server, error.0))
}

async fn connect(server: &Server) -> std::result::Result<PgConnection, OpenError> {
    let answer = timeout(CONNECT_PATIENCE, server.0.connect()).await;
    let answer = answer.map_err(|_| server.silence(CONNECT_PATIENCE))?;
    answer.map_err(|error| server.failure(error))
}

async fn migrate(
    connection: &mut PgConnection,
) -> std::result::Result<(), sqlx::migrate::MigrateError> {
    let mut transaction = connection.begin_with(BEGIN_WRITING).await?;
    // Or every start would log that the table of migrations exists.
    let quiet = "SET LOCAL client_min_messages = warning";
    for statement in [quiet, MIGRATION_LOCK] {
        sqlx::query(statement).execute(&mut *transaction).await?;
    }
    let mut migrator = schema::migrator(schema::POSTGRES);
    migrator.set_locking(false);
    // The future of `run` is not `Send` when it is given a connection.
    migrator.run_direct(None, &mut *transaction, false).await?;
    Ok(transaction.commit().await?)
}

fn pool(server: &Server, connections: u32) -> PgPool {
    PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(CONNECT_PATIENCE)
        // The pool's own check has no time limit, so a silent server would keep the place for good.
        .after_release(|connection, _| {
            Box::pin(async move {
                let answer = timeout(CONNECT_PATIENCE, connection.ping()).await;
                answer.map_err(std::io::Error::from)??;
                Ok(true)
            })
        })
        .connect_lazy_with(server.0.clone())
}

#[async_trait]
impl Store for PostgresStore {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        let session = PostgresSession::begin(&self.writers, BEGIN_WRITING.into()).await?;
        Ok(Box::new(SqlTransaction(session)))
    }

    async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        let session = PostgresSession::begin(&self.readers, BEGIN_READING.into()).await?;
        Ok(Box::new(SqlTransaction(session)))
    }

    fn readers(&self) -> usize {
        READERS as usize
    }

    async fn close(&self) {
        self.readers.close().await;
        self.writers.close().await;
    }
}
