//! A store's rows as bytes, for a player who may become the host. It holds no SQL, so loading a
//! stranger's dump can do nothing but add rows.

use bytes::Bytes;
use evershard_store::{Result, StoreError};
use futures_util::TryStreamExt;
use prost::Message;

use super::{
    schema::{COMMIT_PARTS, Kind, TABLES, Table},
    sql_store::Database,
    sqlite::SqliteStore,
    values::Value,
};

/// They are about the host's operators, and not the game.
const PRIVATE_TABLES: [&str; 2] = ["operators", "audit_log"];
/// Columns that are left out, and what is selected in their place.
const PRIVATE_COLUMNS: [(&str, &str); 2] = [
    ("password_hash", "'' AS password_hash"),
    ("reset_code", "NULL AS reset_code"),
];

#[derive(Message)]
struct Dump {
    #[prost(message, repeated, tag = "1")]
    tables: Vec<Rows>,
}

#[derive(Message)]
struct Rows {
    /// The table's name and its columns.
    #[prost(string, tag = "1")]
    heading: String,
    #[prost(uint64, tag = "2")]
    last_id: u64,
    /// Row by row.
    #[prost(message, repeated, tag = "3")]
    cells: Vec<Cell>,
}

/// With neither field, it is NULL.
#[derive(Message)]
struct Cell {
    #[prost(uint64, optional, tag = "1")]
    number: Option<u64>,
    #[prost(bytes = "bytes", optional, tag = "2")]
    bytes: Option<Bytes>,
}

impl SqliteStore {
    /// The game as it is now, without password hashes, reset codes, operators and the audit log.
    /// It gives up once it has more than `max_bytes`.
    pub async fn dump(&self, max_bytes: usize) -> Result<Bytes> {
        let mut session = self.reader.begin().await?;
        let (mut dump, mut bytes) = (Dump::default(), 0);
        for table in tables() {
            let mut rows = Rows {
                heading: heading(table),
                ..Rows::default()
            };
            if table.has_ids() {
                rows.last_id = session.last_id(table.name).await?;
            }
            let mut selected = session.stream(select(table));
            while let Some(row) = selected.try_next().await? {
                for &(name, kind) in table.columns {
                    let cell = rows.cells.push_mut(Cell::of(row.value(name, kind)?));
                    bytes += prost::encoding::message::encoded_len(3, cell);
                }
                if bytes > max_bytes {
                    let limit = max_bytes >> 20;
                    return Err(StoreError(format!("it holds more than {limit} MiB")));
                }
            }
            dump.tables.push(rows);
        }
        Ok(dump.encode_to_vec().into())
    }

    /// Fills a new store from a [dump](Self::dump), whose identity it takes.
    pub async fn load(&self, dump: Bytes) -> Result<()> {
        let dump = Dump::decode(dump).map_err(|error| StoreError(error.to_string()))?;
        let headings = dump.tables.iter().map(|rows| rows.heading.clone());
        if !headings.eq(tables().map(heading)) {
            return Err(StoreError("the dump is of another schema".into()));
        }
        let mut session = self.writer.begin().await?;
        for (table, rows) in tables().zip(&dump.tables) {
            if table.is_internal {
                let empty = format!("DELETE FROM {}", table.name);
                session.execute(&empty, &[]).await?;
            }
            let mut values = Vec::new();
            for row in rows.cells.chunks_exact(table.columns.len()) {
                let cells = row.iter().zip(table.columns);
                let row = cells.map(|(cell, column)| cell.value(column.1));
                values.push(row.collect::<Vec<_>>());
            }
            let insert = format!("INSERT INTO {} {{rows}}", heading(table));
            session.batch(&insert, values).await?;
            if rows.last_id > 0 {
                session.set_last_id(table.name, rows.last_id).await?;
            }
        }
        session.commit().await
    }
}

/// Unlike a backup, a dump has staged parts: the commit that they belong to follows it.
fn tables() -> std::vec::IntoIter<&'static Table> {
    let mut all = Vec::from_iter(TABLES.iter().chain([&COMMIT_PARTS]));
    all.retain(|table| !PRIVATE_TABLES.contains(&table.name));
    all.into_iter()
}

fn heading(table: &Table) -> String {
    format!("{} ({})", table.name, table.column_list())
}

fn select(table: &Table) -> String {
    let hide = |columns: String, (name, blank)| columns.replace(name, blank);
    let columns = PRIVATE_COLUMNS.into_iter().fold(table.column_list(), hide);
    format!("SELECT {columns} FROM {}", table.name)
}

impl Cell {
    fn of(value: Value<'_>) -> Self {
        let (number, bytes) = match value {
            Value::Number(number) => (number, None),
            Value::Flag(flag) => (Some(flag.into()), None),
            Value::Text(text) => (None, text.map(|text| text.into_owned().into())),
            Value::Bytes(bytes) => (None, bytes.map(Bytes::copy_from_slice)),
        };
        Self { number, bytes }
    }

    fn value(&self, kind: Kind) -> Value<'_> {
        let bytes = self.bytes.as_deref();
        match kind {
            Kind::Number => Value::Number(self.number),
            Kind::Flag => Value::Flag(self.number == Some(1)),
            Kind::Text => Value::Text(bytes.map(String::from_utf8_lossy)),
            Kind::Bytes => Value::Bytes(bytes),
        }
    }
}
