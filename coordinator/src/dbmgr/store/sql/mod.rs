//! What the SQL stores have in common: the statements, over a [`Session`] that each supplies.

/// The values of a statement, or of one row of a batch.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$(Value::from($value)),*] };
}

mod mailboxes;
mod names;
mod pages;
mod ranks;
mod rows;
pub mod schema;
mod services;
mod transaction;
mod upkeep;
mod values;

use async_trait::async_trait;
use evershard_store::{Result, StoreError};
use futures_util::stream::BoxStream;
pub use transaction::SqlTransaction;
#[cfg(feature = "postgres")]
pub use values::Columns;
pub use values::{Kind, Row, Value, query};

/// Keeps a statement well under SQLite's limit of 32,766 parameters.
pub const ROWS_PER_STATEMENT: usize = 500;

/// An open transaction of one database, rolled back if it is dropped. Statements are made of
/// this crate's constants alone, with `?` for each value.
#[async_trait]
pub trait Session: Send {
    /// What makes a `SELECT` lock its rows.
    fn row_lock(&self) -> &'static str;
    /// Runs a statement, and keeps it prepared if `cache`.
    async fn fetch(&mut self, text: &str, values: &[Value<'_>], cache: bool) -> Result<Vec<Row>>;
    /// Reads any number of rows, a few at a time.
    fn stream(&mut self, text: String) -> BoxStream<'_, Result<Row>>;
    /// The highest id that `table` ever gave out, or 0.
    async fn last_id(&mut self, table: &str) -> Result<u64>;
    /// Makes the next id of `table` follow `id`, which is not 0.
    async fn set_last_id(&mut self, table: &str, id: u64) -> Result<()>;
    async fn commit(self: Box<Self>) -> Result<()>;

    async fn run(&mut self, text: &str, values: &[Value<'_>]) -> Result<Vec<Row>> {
        self.fetch(text, values, true).await
    }

    /// A column of the one row that a statement selects.
    async fn number(&mut self, text: &str, values: &[Value<'_>], column: &str) -> Result<u64> {
        let row = self.run(text, values).await?.pop();
        row.ok_or(sqlx::Error::RowNotFound)
            .map_err(failed)?
            .number(column)
    }

    /// Runs `text` with its `{rows}` replaced by a `VALUES` list of rows of `width` values, in
    /// as few statements as fit, and returns what they select. `IN ({rows})` takes a width of 1.
    async fn batch(&mut self, text: &str, width: usize, values: &[Value<'_>]) -> Result<Vec<Row>> {
        let mut selected = Vec::new();
        for values in values.chunks(width * ROWS_PER_STATEMENT) {
            let row = format!("({})", vec!["?"; width].join(","));
            let rows = vec![row.as_str(); values.len() / width];
            // PostgreSQL joins with `VALUES`, and may then scan a table that was empty at its last
            // `ANALYZE`. It looks a plain list up in the index.
            let text = (text.replace("IN ({rows})", &format!("IN ({})", rows.join(","))))
                .replace("{rows}", &format!("VALUES {}", rows.join(",")));
            // Every length is a statement of its own, so only the two common ones are cached.
            let cache = matches!(rows.len(), 1 | ROWS_PER_STATEMENT);
            selected.extend(self.fetch(&text, values, cache).await?);
        }
        Ok(selected)
    }
}

/// Says what the driver's error means for an operator.
pub fn failed(error: sqlx::Error) -> StoreError {
    StoreError(match error {
        sqlx::Error::PoolTimedOut => "no connection to the database came in time".into(),
        error => super::damage::explain(&error),
    })
}
