//! The embedded store: one SQLite file.

use std::path::Path;

use async_trait::async_trait;
use futures_util::{StreamExt, stream::BoxStream};
use sqlx::{
    AssertSqlSafe, Sqlite, SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use super::{
    OpenError, Result, Store, Transaction, damage,
    sql::{self, Row, Session, SqlTransaction, Value, schema},
};

/// Each connection is a thread and a page cache.
const READERS: u32 = 2;
/// SQLite reads a negative cache size as KiB.
const WRITER_CACHE: &str = "-4096";
const READER_CACHE: &str = "-512";
/// The size in bytes that the write-ahead log shrinks back to after a burst.
const LOG_SIZE: &str = "16777216";

/// A store in one SQLite file. A transaction is on disk before its commit returns.
#[derive(Clone)]
pub struct SqliteStore {
    /// One connection, so that writers queue in order instead of polling for SQLite's lock.
    writer: SqlitePool,
    readers: SqlitePool,
}

impl SqliteStore {
    /// Opens or creates the file, in a folder that exists, and brings its schema up to date. A
    /// damaged file is refused, and left as it is.
    pub async fn open(path: impl AsRef<Path>) -> std::result::Result<Self, OpenError> {
        let path = path.as_ref();
        damage::check(path).await?;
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
        let writer = pool(1).connect_with(writing).await;
        let writer =
            writer.map_err(|error| OpenError::unusable(path.display(), damage::explain(&error)))?;
        if let Err(error) = schema::migrator(schema::SQLITE).run(&writer).await {
            writer.close().await;
            return Err(OpenError::of_migration(path.display(), error));
        }
        let readers = pool(READERS).connect_lazy_with(reading);
        Ok(Self { writer, readers })
    }

    /// A session that locks the whole file, which stands for every row lock.
    pub(super) async fn exclusive(&self) -> Result<Box<dyn Session>> {
        let transaction = self.writer.begin_with("BEGIN IMMEDIATE").await?;
        Ok(Box::new(SqliteSession(transaction)))
    }
}

/// A snapshot of a file, which is neither created nor migrated.
pub async fn read_as_it_is(path: &Path) -> std::result::Result<Box<dyn Session>, OpenError> {
    let file = pool(1).connect_lazy_with(SqliteConnectOptions::new().filename(path));
    match file.begin().await {
        Ok(transaction) => Ok(Box::new(SqliteSession(transaction))),
        Err(error) => Err(OpenError::unusable(path.display(), error)),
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
        let session = SqliteSession(self.readers.begin().await?);
        Ok(Box::new(SqlTransaction(Box::new(session))))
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

struct SqliteSession(sqlx::Transaction<'static, Sqlite>);

#[async_trait]
impl Session for SqliteSession {
    fn row_lock(&self) -> &'static str {
        ""
    }

    async fn fetch(&mut self, text: &str, values: &[Value<'_>], cache: bool) -> Result<Vec<Row>> {
        let query = sql::query::<Sqlite>(text.to_owned(), values).persistent(cache);
        let rows = query.fetch_all(&mut *self.0).await?;
        Ok(rows.into_iter().map(Row::new).collect())
    }

    fn stream(&mut self, text: String) -> BoxStream<'_, Result<Row>> {
        let rows = sqlx::query(AssertSqlSafe(text)).fetch(&mut *self.0);
        rows.map(|row| Ok(Row::new(row?))).boxed()
    }

    async fn last_id(&mut self, table: &str) -> Result<u64> {
        let text = "SELECT coalesce(max(seq), 0) AS id FROM sqlite_sequence WHERE name = ?";
        self.number(text, &[table.into()], "id").await
    }

    async fn set_last_id(&mut self, table: &str, id: u64) -> Result<()> {
        let forget = "DELETE FROM sqlite_sequence WHERE name = ?";
        self.run(forget, &[table.into()]).await?;
        let set = "INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)";
        self.run(set, &[table.into(), id.into()]).await.map(drop)
    }

    async fn commit(self: Box<Self>) -> Result<()> {
        Ok(self.0.commit().await?)
    }
}
