//! Copies one store into another, table by table.

use std::{collections::BTreeMap, fmt, sync::Arc};

use futures_util::TryStreamExt;
use serde::Serialize;

use super::{
    OpenError, SqliteStore, Store, StoreError,
    open::Location,
    sql::{
        ROWS_PER_STATEMENT, Row, Session, Value,
        schema::{self, TABLES, Table},
    },
    sqlite,
};
#[cfg(feature = "postgres")]
use super::{PostgresStore, postgres};

/// Rows are written once this many bytes of them are waiting.
const BATCH_BYTES: usize = 4 << 20;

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
    #[error("the source is not an Evershard store ({0})")]
    NotAStore(StoreError),
    /// The source belongs to another release.
    #[error(
        "the source has schema version {0}, and this build has {ours}: copy it with the release \
         that runs it",
        ours = schema::VERSION
    )]
    OtherSchema(u64),
    /// The target has rows in this table.
    #[error("the target is not empty: it has {0}")]
    TargetNotEmpty(&'static str),
    /// Reading or writing failed. The target has all of the copy or none.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Copies a store, as it is at one moment, into an empty one, in one transaction. The source is
/// only read, and may be in use. The target never gives out an id that the source had by then.
/// Both are named as for [`super::open_store`].
pub async fn copy_store(from_url: &str, to_url: &str) -> Result<CopySummary, CopyError> {
    let (from, to) = (Location::parse(from_url)?, Location::parse(to_url)?);
    let mut source = match from {
        Location::Sqlite(path) => sqlite::read_as_it_is(path).await?,
        #[cfg(feature = "postgres")]
        Location::Postgres(url) => postgres::read_as_it_is(url).await?,
    };
    let newest = "SELECT max(version) AS version FROM _sqlx_migrations";
    let version = source.number(newest, &[], "version").await;
    match version.map_err(CopyError::NotAStore)? {
        schema::VERSION => {}
        version => return Err(CopyError::OtherSchema(version)),
    }
    let (target, store): (_, Arc<dyn Store>) = match to {
        Location::Sqlite(path) => {
            let store = SqliteStore::open(path).await?;
            (store.exclusive().await?, Arc::new(store))
        }
        #[cfg(feature = "postgres")]
        Location::Postgres(url) => {
            let store = PostgresStore::open(url).await?;
            (store.exclusive().await?, Arc::new(store))
        }
    };
    let summary = copy_tables(source, target).await;
    store.close().await;
    summary
}

async fn copy_tables(
    mut source: Box<dyn Session>,
    mut target: Box<dyn Session>,
) -> Result<CopySummary, CopyError> {
    for table in TABLES {
        if table.is_internal {
            let empty = format!("DELETE FROM {}", table.name);
            target.run(&empty, &[]).await?;
        }
        let any = format!("SELECT 1 FROM {} LIMIT 1", table.name);
        if !target.run(&any, &[]).await?.is_empty() {
            return Err(CopyError::TargetNotEmpty(table.name));
        }
    }
    let mut summary = CopySummary::default();
    for table in TABLES {
        let rows = copy_rows(&mut *source, &mut *target, table).await?;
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

async fn copy_rows(
    source: &mut dyn Session,
    target: &mut dyn Session,
    table: &Table,
) -> Result<u64, StoreError> {
    let (name, columns) = (table.name, table.column_list());
    let insert = format!("INSERT INTO {name} ({columns}) {{rows}}");
    let mut rows = source.stream(format!("SELECT {columns} FROM {name}"));
    let (mut copied, mut more) = (0, true);
    while more {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < ROWS_PER_STATEMENT && bytes < BATCH_BYTES {
            let Some(row) = rows.try_next().await? else {
                more = false;
                break;
            };
            bytes += values(table, &row)?.iter().map(size).sum::<usize>();
            batch.push(row);
        }
        let mut all = Vec::new();
        for row in &batch {
            all.extend(values(table, row)?);
        }
        target.batch(&insert, table.columns.len(), &all).await?;
        copied += batch.len() as u64;
    }
    Ok(copied)
}

fn values<'a>(table: &Table, row: &'a Row) -> Result<Vec<Value<'a>>, StoreError> {
    let columns = table.columns.iter();
    columns.map(|&(name, kind)| row.value(name, kind)).collect()
}

fn size(value: &Value<'_>) -> usize {
    match value {
        Value::Text(Some(text)) => text.len(),
        Value::Bytes(Some(bytes)) => bytes.len(),
        _ => size_of::<u64>(),
    }
}
