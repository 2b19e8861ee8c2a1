//! The embedded store: one SQLite file.

mod database;
mod files;
mod integrity;
mod session;

use std::path::Path;

pub use database::SqliteDatabase;
use database::{BEGIN_READING, BEGIN_WRITING, refuse_draft, unusable};
use evershard_store::{Store, StoreError};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};

use super::{
    errors::OpenError,
    schema,
    sql_store::{Database, SqlStore},
};

/// Each connection is a thread and a page cache.
const READERS: u32 = 2;
/// SQLite reads a negative cache size as KiB.
const WRITER_CACHE: &str = "-4096";
const READER_CACHE: &str = "-512";
/// The size in bytes that the write-ahead log shrinks back to after a burst.
const LOG_SIZE: &str = "16777216";

/// A store in one SQLite file. A transaction is on disk before its commit returns.
pub type SqliteStore = SqlStore<SqliteDatabase>;

impl SqliteStore {
    /// Opens or creates the file, in a folder that exists, and brings its schema up to date. Only
    /// its owner can then read it. A damaged file is refused, and left as it is.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        let path = path.as_ref();
        refuse_draft(path)?;
        integrity::check(path).await?;
        files::create(path).map_err(|error| unusable(path, error))?;
        files::restrict(path);
        let file = SqliteConnectOptions::new()
            .filename(path)
            .foreign_keys(true);
        let writing = (file.clone().create_if_missing(true))
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("journal_size_limit", LOG_SIZE)
            .pragma("cache_size", WRITER_CACHE);
        let reading = file.read_only(true).pragma("cache_size", READER_CACHE);
        let store = Self {
            // One connection, so that writers queue in order instead of polling for SQLite's lock.
            writer: SqliteDatabase::new(writing, 1, BEGIN_WRITING),
            reader: SqliteDatabase::new(reading, READERS, BEGIN_READING),
        };
        if let Err(error) = store.migrate(path).await {
            store.close().await;
            return Err(error);
        }
        Ok(store)
    }

    /// A new store that ends with this value.
    pub async fn in_memory() -> Result<Self, OpenError> {
        let (writer, reader) = SqliteDatabase::in_memory().await?;
        let store = Self { writer, reader };
        store.migrate(Path::new("in memory")).await?;
        Ok(store)
    }

    async fn migrate(&self, path: &Path) -> Result<(), OpenError> {
        let failed = |error: StoreError| unusable(path, error.0);
        let mut session = self.writer.begin().await?;
        let columns = session.columns().await.map_err(failed)?;
        if columns.contains_key(schema::UNFINISHED_COPY) {
            return Err(OpenError::UnfinishedCopy(path.display().to_string()));
        }
        let migrated = session.migrate(schema::VERSION).await;
        migrated.map_err(|error| OpenError::of_migration(path.display(), error))?;
        // SQLite opens a read-only file without complaint. This finds out, and needs no room.
        let nothing = "DELETE FROM rules_revision WHERE false";
        session.run(nothing, &[]).await.map_err(failed)?;
        Ok(session.commit().await.map_err(failed)?)
    }
}
