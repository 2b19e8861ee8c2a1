//! One open transaction of either database, and the ways to run a statement in it.

use async_trait::async_trait;
use evershard_store::Result;
use futures_util::{future::BoxFuture, stream::BoxStream};
use sqlx::migrate::MigrateError;

use super::{
    errors::explain,
    schema::ColumnsByTable,
    values::{Row, Value},
};

/// Keeps a statement well under SQLite's limit of 32,766 parameters.
pub const ROWS_PER_STATEMENT: usize = 500;

/// It is rolled back if it is dropped. Statements are made of this crate's constants alone, with
/// `?` for each value, and `{lock}` at the end of a `SELECT` that locks its rows.
#[async_trait]
pub trait Session: Send {
    /// Runs a statement, and keeps it prepared if `cache`.
    async fn fetch(&mut self, sql: &str, values: &[Value<'_>], cache: bool) -> Result<Vec<Row>>;
    /// Reads any number of rows, a few at a time.
    fn stream(&mut self, sql: String) -> BoxStream<'_, Result<Row>>;
    async fn commit(self: Box<Self>) -> Result<()>;

    /// The highest id that `table` ever gave out, or 0.
    async fn last_id(&mut self, table: &str) -> Result<u64>;
    /// Makes the next id of `table` follow `id`, which is not 0.
    async fn set_last_id(&mut self, table: &str, id: u64) -> Result<()>;
    /// Selects the `name` of every column, with its table as `owner`.
    fn columns_statement(&self) -> &'static str;
    /// Keeps every other session out of a table.
    async fn lock_table(&mut self, table: &str) -> Result<()>;
    /// Applies the migrations that are missing, up to `version`.
    async fn migrate(&mut self, version: u64) -> std::result::Result<(), MigrateError>;
}

impl dyn Session {
    pub async fn run(&mut self, sql: &str, values: &[Value<'_>]) -> Result<Vec<Row>> {
        self.fetch(sql, values, true).await
    }

    pub async fn execute(&mut self, sql: &str, values: &[Value<'_>]) -> Result<()> {
        self.run(sql, values).await.map(drop)
    }

    /// Whether a statement returns any row.
    pub async fn any(&mut self, sql: &str, values: &[Value<'_>]) -> Result<bool> {
        Ok(!self.run(sql, values).await?.is_empty())
    }

    pub async fn first(&mut self, sql: &str, values: &[Value<'_>]) -> Result<Option<Row>> {
        Ok(self.run(sql, values).await?.into_iter().next())
    }

    /// A column of the one row that a statement selects.
    pub async fn number(&mut self, sql: &str, values: &[Value<'_>], column: &str) -> Result<u64> {
        let row = self.first(sql, values).await?;
        (row.ok_or_else(|| explain(sqlx::Error::RowNotFound))?).number(column)
    }

    /// The `id` of each row that a statement selects.
    pub async fn ids(&mut self, sql: &str, values: &[Value<'_>]) -> Result<Vec<u64>> {
        let found = self.run(sql, values).await?;
        found.iter().map(|row| row.number("id")).collect()
    }

    /// Runs a statement with its `IN ({rows})` replaced by a list of the keys.
    pub fn among<'a>(
        &'a mut self,
        sql: &'a str,
        keys: impl IntoIterator<Item: Into<Value<'a>>>,
    ) -> BoxFuture<'a, Result<Vec<Row>>> {
        self.batch(sql, keys.into_iter().map(|key| [key.into()]))
    }

    /// Runs a statement with its `{rows}` replaced by a `VALUES` list, in as few parts as fit, and
    /// returns what they select.
    pub fn batch<'a>(
        &'a mut self,
        sql: &'a str,
        rows: impl IntoIterator<Item: IntoIterator<Item = Value<'a>>>,
    ) -> BoxFuture<'a, Result<Vec<Row>>> {
        let mut count = 0;
        let rows = rows.into_iter().inspect(|_| count += 1);
        let values: Vec<_> = rows.flatten().collect();
        let width = values.len().checked_div(count).unwrap_or(1);
        Box::pin(async move {
            let mut selected = Vec::new();
            for values in values.chunks(width * ROWS_PER_STATEMENT) {
                let row = format!("({})", vec!["?"; width].join(","));
                let rows = vec![row.as_str(); values.len() / width];
                // PostgreSQL joins with `VALUES`, and may then scan a table that was empty at its
                // last `ANALYZE`. It looks a plain list up in the index.
                let sql = (sql.replace("IN ({rows})", &format!("IN ({})", rows.join(","))))
                    .replace("{rows}", &format!("VALUES {}", rows.join(",")));
                // Every length is a statement of its own, so only the two common ones are cached.
                let cache = matches!(rows.len(), 1 | ROWS_PER_STATEMENT);
                selected.extend(self.fetch(&sql, values, cache).await?);
            }
            Ok(selected)
        })
    }

    /// The columns that the database has now.
    pub async fn columns(&mut self) -> Result<ColumnsByTable> {
        let (statement, mut found) = (self.columns_statement(), ColumnsByTable::new());
        for row in self.fetch(statement, &[], false).await? {
            let columns = found.entry(row.text("owner")?).or_default();
            columns.insert(row.text("name")?);
        }
        Ok(found)
    }
}
