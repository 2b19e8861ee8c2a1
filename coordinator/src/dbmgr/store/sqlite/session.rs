use async_trait::async_trait;
use evershard_store::{Result, StoreError};
use futures_util::{StreamExt, stream::BoxStream};
use sqlx::{AssertSqlSafe, Sqlite, SqlitePool, migrate::MigrateError};

use crate::dbmgr::store::{
    sql,
    sql::{Row, Session, Value, failed, schema, schema::Catalog},
    write_failure::WriteFailure,
};

pub struct SqliteSession {
    transaction: sqlx::Transaction<'static, Sqlite>,
    /// A failed statement ends the session, as on PostgreSQL. SQLite may have rolled back by
    /// itself, and would then commit each later statement alone.
    failure: Option<StoreError>,
    write_failure: WriteFailure,
}

impl SqliteSession {
    pub async fn begin(
        pool: &SqlitePool,
        statement: &'static str,
        write_failure: WriteFailure,
    ) -> Result<Self> {
        let transaction = pool.begin_with(statement).await;
        Ok(Self {
            transaction: transaction.map_err(|error| write_failure.observe(error))?,
            failure: None,
            write_failure,
        })
    }

    fn ensure_unfailed(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }
}

#[async_trait]
impl Session for SqliteSession {
    fn row_lock(&self) -> &'static str {
        ""
    }

    async fn fetch(&mut self, text: &str, values: &[Value<'_>], cache: bool) -> Result<Vec<Row>> {
        self.ensure_unfailed()?;
        let query = sql::query::<Sqlite>(text.to_owned(), values).persistent(cache);
        match query.fetch_all(&mut *self.transaction).await {
            Ok(rows) => Ok(rows.into_iter().map(Row::new).collect()),
            Err(error) => {
                let error = self.write_failure.observe(error);
                Err(self.failure.insert(error).clone())
            }
        }
    }

    fn stream(&mut self, text: String) -> BoxStream<'_, Result<Row>> {
        let rows = sqlx::query(AssertSqlSafe(text)).fetch(&mut *self.transaction);
        rows.map(|row| Ok(Row::new(row.map_err(failed)?))).boxed()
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
        self.ensure_unfailed()?;
        let committed = self.transaction.commit().await;
        committed.map_err(|error| self.write_failure.observe(error))
    }
}

#[async_trait]
impl Catalog for SqliteSession {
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
