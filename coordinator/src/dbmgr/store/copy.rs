//! Copies one store into another, table by table.
//!
//! A first transaction leaves the target with nothing but a table that marks it unfinished. A
//! second drops that table, makes the source's schema and adds the rows. So a copy that is cut
//! short leaves nothing that could be taken for a game.

use std::{collections::BTreeMap, fmt};

use evershard_store::StoreError;
use futures_util::TryStreamExt;
use serde::Serialize;

#[cfg(feature = "postgres")]
use super::postgres::{self, Purpose};
use super::{
    errors::{DatabaseError, OpenError},
    open::Location,
    schema::{self, ColumnsByTable, Kind, TABLES, Table, UNFINISHED_COPY},
    session::{ROWS_PER_STATEMENT, Session},
    sql_store::Database,
    sqlite::SqliteDatabase,
    values::{Row, Value},
};

/// Rows are written once this many bytes of them are waiting.
const BATCH_BYTES: usize = 4 << 20;
const MIGRATIONS_TABLE: &str = "_sqlx_migrations";

/// What was copied.
#[derive(Debug, Default, Serialize)]
pub struct CopySummary {
    /// How many rows, by table.
    pub rows: BTreeMap<&'static str, u64>,
}

impl fmt::Display for CopySummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self
            .rows
            .iter()
            .map(|(table, rows)| format!("{rows} {table}"));
        f.write_str(&counts.collect::<Vec<_>>().join(", "))
    }
}

/// Why a store was not copied.
#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    /// One of the two could not be opened.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// The source has no schema to read.
    #[error("the source is not an Evershard store")]
    NotAStore,
    /// The source would restore as an empty game.
    #[error(
        "the source holds no game: it is new, or was left by a `store copy` that did not finish \
         (the source comes first, and the target second)"
    )]
    EmptySource,
    /// A later release has migrated the source.
    #[error(
        "the source has schema version {0}, and this build knows versions up to {ours}: copy it \
         with the release that runs it",
        ours = schema::VERSION
    )]
    NewerSource(u64),
    /// The target has rows in this table.
    #[error("the target is not empty: it has {0}; copy into a new file, folder or database")]
    TargetNotEmpty(&'static str),
    /// The target has tables that this build cannot tell to be an empty store's.
    #[error("the target is not empty: it belongs to another program, or to a later release")]
    ForeignTarget,
    /// Reading or writing failed. The target has all of the copy or none.
    #[error("the copy did not finish, and can be run again: {}", .0.0)]
    Store(StoreError),
}

/// Not `#[from]`, which would have the message printed twice: here, and as the cause.
impl From<StoreError> for CopyError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<DatabaseError> for CopyError {
    fn from(error: DatabaseError) -> Self {
        Self::Open(error.into())
    }
}

/// Copies a store into an empty one: [`CopySource::open`], then [`CopySource::copy_to`].
pub async fn copy_store(from_url: &str, to_url: &str) -> Result<CopySummary, CopyError> {
    CopySource::open(from_url).await?.copy_to(to_url).await
}

/// A store that holds a game, as it is at one moment. It is only read, and may be in use.
pub struct CopySource {
    database: Box<dyn Database>,
    snapshot: Box<dyn Session>,
    version: u64,
}

impl CopySource {
    /// The store is named as for [`super::open_store`], and may be of an earlier release.
    pub async fn open(url: &str) -> Result<Self, CopyError> {
        let database: Box<dyn Database> = match Location::parse(url)? {
            Location::Sqlite(path) => Box::new(SqliteDatabase::source(path)?),
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => postgres::for_copy(url, Purpose::CopyFrom)?,
        };
        match snapshot_of_game(&*database).await {
            Ok((snapshot, version)) => {
                database.keep_private();
                Ok(Self {
                    database,
                    snapshot,
                    version,
                })
            }
            Err(error) => {
                database.close().await;
                Err(error)
            }
        }
    }

    /// Copies it into an empty store, which gets the source's schema version, and never gives out
    /// an id that the source had by then.
    pub async fn copy_to(mut self, url: &str) -> Result<CopySummary, CopyError> {
        let summary = self.copy_and_publish(url).await;
        drop(self.snapshot);
        self.database.close().await;
        summary
    }

    async fn copy_and_publish(&mut self, url: &str) -> Result<CopySummary, CopyError> {
        let target: Box<dyn Database> = match Location::parse(url)? {
            Location::Sqlite(path) => Box::new(SqliteDatabase::target(path)?),
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => postgres::for_copy(url, Purpose::CopyTo)?,
        };
        let summary = async {
            mark_unfinished(&*target).await?;
            target.keep_private();
            self.fill(target.begin().await?).await
        };
        let summary = summary.await;
        target.close().await;
        let summary = summary?;
        target.publish()?;
        Ok(summary)
    }

    async fn fill(&mut self, mut target: Box<dyn Session>) -> Result<CopySummary, CopyError> {
        let unmark = format!("DROP TABLE {UNFINISHED_COPY}");
        target.run(&unmark, &[]).await?;
        let migrated = target.migrate(self.version).await;
        migrated.map_err(|error| OpenError::of_migration("at the target", error))?;
        let made = target.columns().await?;
        let (source, mut summary) = (&mut self.snapshot, CopySummary::default());
        for table in tables_among(&made) {
            if table.is_internal {
                let empty = format!("DELETE FROM {}", table.name);
                target.run(&empty, &[]).await?;
            }
            let mut columns = table.columns.to_vec();
            columns.retain(|(name, _)| made[table.name].contains(*name));
            let rows = copy_rows(source, &mut target, table.name, &columns).await?;
            if !table.is_internal {
                summary.rows.insert(table.name, rows);
            }
            if table.has_ids() {
                let last = source.last_id(table.name).await?;
                if last > target.last_id(table.name).await? {
                    target.set_last_id(table.name, last).await?;
                }
            }
        }
        target.commit().await?;
        Ok(summary)
    }
}

/// A snapshot and its schema version.
async fn snapshot_of_game(source: &dyn Database) -> Result<(Box<dyn Session>, u64), CopyError> {
    let mut snapshot = source.begin().await?;
    let found = snapshot.columns().await?;
    if found.is_empty() || found.contains_key(UNFINISHED_COPY) {
        return Err(CopyError::EmptySource);
    }
    let version = schema_version(&mut snapshot, &found).await?;
    let version = version.ok_or(CopyError::NotAStore)?;
    if version > schema::VERSION {
        return Err(CopyError::NewerSource(version));
    }
    match first_with_rows(&mut snapshot, &found).await? {
        Some(_) => Ok((snapshot, version)),
        None => Err(CopyError::EmptySource),
    }
}

/// Replaces the tables of an empty store, which may be of another version, with the mark.
async fn mark_unfinished(database: &dyn Database) -> Result<(), CopyError> {
    let mut target = database.begin().await?;
    let found = target.columns().await?;
    let mut tables = schema::created_tables();
    tables.retain(|table| found.contains_key(*table));
    if !tables.is_empty() || found.contains_key(MIGRATIONS_TABLE) {
        let version = schema_version(&mut target, &found).await?;
        if version.is_none_or(|version| version > schema::VERSION) {
            return Err(CopyError::ForeignTarget);
        }
        if !database.is_draft() {
            // Asked before the locks too, so that naming a live game by mistake does not stall it.
            ensure_empty(&mut target, &found).await?;
            for table in &tables {
                target.lock_table(table).await?;
            }
            ensure_empty(&mut target, &found).await?;
        }
        for table in tables.into_iter().rev().chain([MIGRATIONS_TABLE]) {
            target.run(&format!("DROP TABLE {table}"), &[]).await?;
        }
    }
    let mark = format!("CREATE TABLE IF NOT EXISTS {UNFINISHED_COPY} (mark INTEGER)");
    target.run(&mark, &[]).await?;
    Ok(target.commit().await?)
}

async fn ensure_empty(
    target: &mut Box<dyn Session>,
    found: &ColumnsByTable,
) -> Result<(), CopyError> {
    match first_with_rows(target, found).await? {
        Some(table) => Err(CopyError::TargetNotEmpty(table)),
        None => Ok(()),
    }
}

/// None for a database that is not a store, though another program may have migrated it.
async fn schema_version(
    session: &mut Box<dyn Session>,
    found: &ColumnsByTable,
) -> Result<Option<u64>, StoreError> {
    if !found.contains_key(MIGRATIONS_TABLE) || !found.contains_key("entity_sections") {
        return Ok(None);
    }
    let newest = format!("SELECT max(version) AS version FROM {MIGRATIONS_TABLE}");
    session.number(&newest, &[], "version").await.map(Some)
}

/// The first table that has something of a game.
async fn first_with_rows(
    session: &mut Box<dyn Session>,
    found: &ColumnsByTable,
) -> Result<Option<&'static str>, StoreError> {
    for table in tables_among(found) {
        let any = format!("SELECT 1 FROM {} LIMIT 1", table.name);
        if !table.is_internal && session.any(&any, &[]).await? {
            return Ok(Some(table.name));
        }
    }
    Ok(None)
}

/// The store's tables that a database has. An earlier version has fewer.
fn tables_among(found: &ColumnsByTable) -> std::vec::IntoIter<&'static Table> {
    let present = TABLES.iter().filter(|table| found.contains_key(table.name));
    present.collect::<Vec<_>>().into_iter()
}

async fn copy_rows(
    source: &mut Box<dyn Session>,
    target: &mut Box<dyn Session>,
    table: &str,
    columns: &[(&'static str, Kind)],
) -> Result<u64, StoreError> {
    let names: Vec<_> = columns.iter().map(|column| column.0).collect();
    let names = names.join(", ");
    let insert = format!("INSERT INTO {table} ({names}) {{rows}}");
    let mut rows = source.stream(format!("SELECT {names} FROM {table}"));
    let (mut copied, mut more) = (0, true);
    while more {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < ROWS_PER_STATEMENT && bytes < BATCH_BYTES {
            let Some(row) = rows.try_next().await? else {
                more = false;
                break;
            };
            bytes += values(columns, &row)?.iter().map(size).sum::<usize>();
            batch.push(row);
        }
        let all = batch.iter().map(|row| values(columns, row));
        let all: Vec<_> = all.collect::<Result<_, _>>()?;
        target.batch(&insert, all).await?;
        copied += batch.len() as u64;
    }
    Ok(copied)
}

fn values<'a>(columns: &[(&str, Kind)], row: &'a Row) -> Result<Vec<Value<'a>>, StoreError> {
    let columns = columns.iter();
    columns.map(|&(name, kind)| row.value(name, kind)).collect()
}

fn size(value: &Value<'_>) -> usize {
    match value {
        Value::Text(Some(text)) => text.len(),
        Value::Bytes(Some(bytes)) => bytes.len(),
        _ => size_of::<u64>(),
    }
}
