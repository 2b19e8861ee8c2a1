use async_trait::async_trait;
use evershard_store::{Result, StoreError};
use futures_util::{StreamExt, stream::BoxStream};
use sqlx::{AssertSqlSafe, Sqlite, migrate::MigrateError, sqlite::SqliteRow};

use crate::dbmgr::store::{
    errors::explain,
    schema,
    session::Session,
    values::{self, Row, Value},
    write_failure::WriteFailure,
};

pub struct SqliteSession {
    pub transaction: sqlx::Transaction<'static, Sqlite>,
    /// A failed statement ends the session, as on PostgreSQL. SQLite may have rolled back by
    /// itself, and would then commit each later statement alone.
    pub failure: Option<StoreError>,
    pub write_failure: WriteFailure,
}

impl SqliteSession {
    fn ensure_unfailed(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }
}

#[async_trait]
impl Session for SqliteSession {
    async fn fetch(&mut self, text: &str, values: &[Value<'_>], cache: bool) -> Result<Vec<Row>> {
        self.ensure_unfailed()?;
        let query = values::query::<Sqlite>(text.replace("{lock}", ""), values).persistent(cache);
        match query.fetch_all(&mut *self.transaction).await {
            Ok(rows) => Ok(rows.into_iter().map(row).collect()),
            Err(error) => {
                let error = self.write_failure.observe(error);
                Err(self.failure.insert(error).clone())
            }
        }
    }

    fn stream(&mut self, text: String) -> BoxStream<'_, Result<Row>> {
        let rows = sqlx::query(AssertSqlSafe(text)).fetch(&mut *self.transaction);
        rows.map(|found| found.map(row).map_err(explain)).boxed()
    }

    async fn last_id(&mut self, table: &str) -> Result<u64> {
        let text = "SELECT coalesce(max(seq), 0) AS id FROM sqlite_sequence WHERE name = ?";
        <dyn Session>::number(self, text, &[table.into()], "id").await
    }

    async fn set_last_id(&mut self, table: &str, id: u64) -> Result<()> {
        let forget = "DELETE FROM sqlite_sequence WHERE name = ?";
        self.fetch(forget, &[table.into()], true).await?;
        let set = "INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)";
        self.fetch(set, &[table.into(), id.into()], true)
            .await
            .map(drop)
    }

    async fn commit(self: Box<Self>) -> Result<()> {
        self.ensure_unfailed()?;
        let committed = self.transaction.commit().await;
        committed.map_err(|error| self.write_failure.observe(error))
    }

    fn columns_statement(&self) -> &'static str {
        "SELECT t.name AS owner, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
         WHERE t.type = 'table'"
    }

    /// A transaction that writes has locked the whole file.
    async fn lock_table(&mut self, _: &str) -> Result<()> {
        Ok(())
    }

    async fn migrate(&mut self, version: u64) -> std::result::Result<(), MigrateError> {
        let migrator = schema::migrator(schema::SQLITE);
        // The future of `run` is not `Send` when it is given a connection.
        let migrated = migrator.run_direct(Some(version as i64), &mut *self.transaction, false);
        migrated.await
    }
}

fn row(row: SqliteRow) -> Row {
    Row::new(row, |text| text.into())
}
