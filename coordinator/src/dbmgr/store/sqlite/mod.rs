//! The embedded store: one SQLite file.

mod batch;
mod rows;
mod transaction;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use sqlx::{
    SqlStr, SqlitePool,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};
use transaction::SqliteTransaction;

use super::{Result, Store, StoreError, Transaction};

/// Numbered from 1. One that was released never changes.
const MIGRATIONS: [(&str, &str); 1] = [(
    "initial",
    include_str!("../../../../migrations/sqlite/0001_initial.sql"),
)];

/// Each connection is a thread and a page cache.
const READERS: u32 = 2;
/// SQLite reads a negative cache size as KiB.
const WRITER_CACHE: &str = "-4096";
const READER_CACHE: &str = "-512";
/// The size in bytes that the write-ahead log shrinks back to after a burst.
const LOG_SIZE: &str = "16777216";

/// Why a store could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// A later release has migrated it.
    #[error(
        "{} was written by a newer Evershard: it has schema version {version}, and this build \
         knows versions up to {}", path.display(), MIGRATIONS.len()
    )]
    NewerSchema {
        /// The file.
        path: PathBuf,
        /// The first of its versions that this build does not know.
        version: i64,
    },
    /// It is out of reach, damaged, or not a store.
    #[error("cannot open the store {}: {reason}", path.display())]
    Unusable {
        /// The file.
        path: PathBuf,
        /// What SQLite said.
        reason: String,
    },
}

/// A store in one SQLite file. A transaction is on disk before its commit returns.
#[derive(Clone)]
pub struct SqliteStore {
    /// One connection, so that writers queue in order instead of polling for SQLite's lock.
    writer: SqlitePool,
    readers: SqlitePool,
}

impl SqliteStore {
    /// Opens or creates the file, in a folder that exists, and brings its schema up to date.
    pub async fn open(path: impl AsRef<Path>) -> std::result::Result<Self, OpenError> {
        let path = path.as_ref().to_owned();
        let file = SqliteConnectOptions::new()
            .filename(&path)
            .foreign_keys(true);
        let writing = file
            .clone()
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("journal_size_limit", LOG_SIZE)
            .pragma("cache_size", WRITER_CACHE);
        let reading = file.read_only(true).pragma("cache_size", READER_CACHE);
        let unusable = |reason: String| OpenError::Unusable {
            path: path.clone(),
            reason,
        };
        let writer = pool(1).connect_with(writing).await;
        let writer = writer.map_err(|error| unusable(error.to_string()))?;
        if let Err(error) = migrator().run(&writer).await {
            writer.close().await;
            return Err(match error {
                MigrateError::VersionMissing(version) => OpenError::NewerSchema { path, version },
                error => unusable(error.to_string()),
            });
        }
        let readers = pool(READERS).connect_lazy_with(reading);
        Ok(Self { writer, readers })
    }
}

fn pool(connections: u32) -> SqlitePoolOptions {
    SqlitePoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
}

fn migrator() -> Migrator {
    let migrations = (1..).zip(MIGRATIONS).map(|(version, (name, sql))| {
        let sql = SqlStr::from_static(sql);
        Migration::new(version, name.into(), MigrationType::Simple, sql, false)
    });
    Migrator::with_migrations(migrations.collect())
}

#[async_trait]
impl Store for SqliteStore {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        // This locks the whole file, which stands for every row lock.
        let transaction = self.writer.begin_with("BEGIN IMMEDIATE").await?;
        Ok(Box::new(SqliteTransaction(transaction)))
    }

    async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(SqliteTransaction(self.readers.begin().await?)))
    }

    async fn close(&self) {
        // The last connection to close folds the log into the file, so it has to be the writer.
        self.readers.close().await;
        self.writer.close().await;
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self(error.to_string())
    }
}
