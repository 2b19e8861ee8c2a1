//! The embedded store: one SQLite file.

mod database;
pub mod files;
mod session;

use std::path::Path;

use async_trait::async_trait;
pub use database::SqliteDatabase;
use evershard_store::{Result, Store, StoreError, Transaction};
use session::SqliteSession;
use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use super::{
    OpenError, damage,
    sql::{Session, SqlTransaction, schema, schema::Catalog},
    write_failure::WriteFailure,
};

/// Each connection is a thread and a page cache.
const READERS: u32 = 2;
/// SQLite reads a negative cache size as KiB.
const WRITER_CACHE: &str = "-4096";
const READER_CACHE: &str = "-512";
/// The size in bytes that the write-ahead log shrinks back to after a burst.
const LOG_SIZE: &str = "16777216";
/// Locks the whole file, which stands for every row lock.
const BEGIN_WRITING: &str = "BEGIN IMMEDIATE";

/// A store in one SQLite file. A transaction is on disk before its commit returns.
#[derive(Clone)]
pub struct SqliteStore {
    /// One connection, so that writers queue in order instead of polling for SQLite's lock.
    pub(super) writer: SqlitePool,
    readers: SqlitePool,
    write_failure: WriteFailure,
}

impl SqliteStore {
    /// Opens or creates the file, in a folder that exists, and brings its schema up to date. Only
    /// its owner can then read it. A damaged file is refused, and left as it is.
    pub async fn open(path: impl AsRef<Path>) -> std::result::Result<Self, OpenError> {
        let path = path.as_ref();
        if !path.exists() && files::draft(path).exists() {
            return Err(OpenError::UnfinishedCopy(path.display().to_string()));
        }
        damage::check(path).await?;
        files::create(path).map_err(|error| OpenError::unusable(path.display(), error))?;
        files::restrict(path);
        let file = SqliteConnectOptions::new()
            .filename(path)
            .foreign_keys(true);
        let writing = file
            .clone()
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("journal_size_limit", LOG_SIZE)
            .pragma("cache_size", WRITER_CACHE);
        let reading = file.read_only(true).pragma("cache_size", READER_CACHE);
        let store = Self {
            writer: pool(1).connect_lazy_with(writing),
            readers: pool(READERS).connect_lazy_with(reading),
            write_failure: WriteFailure::default(),
        };
        if let Err(error) = store.migrate(path).await {
            store.close().await;
            return Err(error);
        }
        Ok(store)
    }

    async fn migrate(&self, path: &Path) -> std::result::Result<(), OpenError> {
        let unusable = |error: StoreError| OpenError::unusable(path.display(), error.0);
        let mut session = self.exclusive().await.map_err(unusable)?;
        let columns = session.columns().await.map_err(unusable)?;
        if columns.contains_key(schema::UNFINISHED_COPY) {
            return Err(OpenError::UnfinishedCopy(path.display().to_string()));
        }
        let migrated = session.migrate(schema::VERSION).await;
        migrated.map_err(|error| OpenError::of_migration(path.display(), error))?;
        // SQLite opens a read-only file without complaint. This finds out, and needs no room.
        let nothing = "DELETE FROM rules_revision WHERE false";
        session.run(nothing, &[]).await.map_err(unusable)?;
        session.commit().await.map_err(unusable)
    }

    pub(super) async fn exclusive(&self) -> Result<Box<dyn Catalog>> {
        let session = SqliteSession::begin(&self.writer, BEGIN_WRITING, self.write_failure.clone());
        Ok(Box::new(session.await?))
    }
}

fn pool(connections: u32) -> SqlitePoolOptions {
    SqlitePoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
}

#[async_trait]
impl Store for SqliteStore {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(SqlTransaction(self.exclusive().await?)))
    }

    async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        let session = SqliteSession::begin(&self.readers, "BEGIN", WriteFailure::default()).await?;
        Ok(Box::new(SqlTransaction(Box::new(session))))
    }

    /// While all is well this does not queue for the writer, which a large commit may hold.
    async fn check_writable(&self) -> Result<()> {
        let session = async { Ok(self.exclusive().await? as Box<dyn Session>) };
        self.write_failure.check(session).await?;
        self.snapshot().await.map(drop)
    }

    fn readers(&self) -> usize {
        READERS as usize
    }

    async fn close(&self) {
        // The last connection to close folds the log into the file, so it has to be the writer.
        self.readers.close().await;
        self.writer.close().await;
    }
}
