use std::{fmt::Write, sync::Arc, time::Duration};

use async_trait::async_trait;
use evershard_store::{Result, StoreError};
use futures_util::{StreamExt, stream::BoxStream};
use sqlx::{
    AssertSqlSafe, Executor, PgConnection, Postgres, migrate::MigrateError, postgres::PgRow,
};
use tokio::{runtime::Handle, time::timeout};

use super::{
    connection::{Connection, Purpose},
    errors::classify,
    pool::{Checkout, Pool},
    server::Server,
    text,
};
use crate::dbmgr::store::{
    errors::{DatabaseError, explain},
    schema,
    session::Session,
    values::{self, Row, Value},
    write_failure::WriteFailure,
};

/// How long a statement may take. It ends the wait for a server that is frozen or cut off.
const TIMEOUT: Duration = Duration::from_secs(20);
/// Alone, `COMMIT` rolls a failed transaction back and reports no error. `SELECT` reports one.
const COMMIT: &str = "SELECT; COMMIT";
/// The stronger `FOR UPDATE` would also block the checks of foreign keys, out of lock order.
const ROW_LOCK: &str = "FOR NO KEY UPDATE";
/// Ends with its transaction, so that a dbmgr that freezes while migrating loses it.
const SCHEMA_LOCK: &str = "SELECT pg_advisory_xact_lock(hashtext('evershard migrations'))";

pub struct PostgresSession {
    /// Taken when the transaction ends.
    checkout: Option<Checkout>,
    /// The server may still be at work on a statement, so the connection cannot be used again.
    unanswered: bool,
    write_failure: WriteFailure,
}

impl PostgresSession {
    /// A session that may change the schema first keeps every other from doing so.
    pub async fn begin(pool: &Arc<Pool>) -> std::result::Result<Self, DatabaseError> {
        let mut session = Self {
            checkout: Some(pool.check_out().await?),
            unanswered: false,
            write_failure: pool.write_failure.clone(),
        };
        if matches!(pool.purpose, Purpose::Migrate | Purpose::CopyTo) {
            let locked = session.connection().raw.execute(SCHEMA_LOCK).await;
            locked.map_err(|error| classify(session.server(), error))?;
        }
        Ok(session)
    }

    pub fn server(&mut self) -> &Server {
        &self.connection().server
    }

    fn connection(&mut self) -> &mut Connection {
        let checkout = self.checkout.as_mut();
        &mut checkout.expect("the transaction is open").connection
    }

    async fn in_time<'a, T, F>(
        &'a mut self,
        ask: impl FnOnce(&'a mut PgConnection) -> F,
    ) -> Result<T>
    where
        F: Future<Output = sqlx::Result<T>>,
    {
        let checkout = self.checkout.as_mut().expect("the transaction is open");
        self.unanswered = true;
        let Ok(answer) = timeout(TIMEOUT, ask(&mut checkout.connection.raw)).await else {
            let error = StoreError(format!("PostgreSQL did not answer in {TIMEOUT:?}"));
            // Such as when it waits for a synchronous standby that is gone.
            self.write_failure.record(&error);
            return Err(error);
        };
        self.unanswered = !matches!(answer, Ok(_) | Err(sqlx::Error::Database(_)));
        answer.map_err(|error| self.write_failure.observe(error))
    }
}

impl Drop for PostgresSession {
    fn drop(&mut self) {
        if let Some(checkout) = self.checkout.take().filter(|_| !self.unanswered)
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(checkout.roll_back());
        }
    }
}

#[async_trait]
impl Session for PostgresSession {
    async fn fetch(&mut self, text: &str, values: &[Value<'_>], cache: bool) -> Result<Vec<Row>> {
        let values: Vec<_> = values.iter().map(text::escape).collect();
        let text = number_parameters(&text.replace("{lock}", ROW_LOCK));
        let cache = cache && self.connection().keeps_statements;
        let query = values::query::<Postgres>(text, &values).persistent(cache);
        let rows = self.in_time(|raw| raw.fetch_all(query)).await?;
        Ok(rows.into_iter().map(row).collect())
    }

    fn stream(&mut self, text: String) -> BoxStream<'_, Result<Row>> {
        let query = sqlx::query(AssertSqlSafe(text)).persistent(false);
        let rows = query.fetch(&mut self.connection().raw);
        rows.map(|found| found.map(row).map_err(explain)).boxed()
    }

    /// Sequences ignore snapshots, so this may be later than the rows, and never earlier.
    async fn last_id(&mut self, table: &str) -> Result<u64> {
        let text = format!("SELECT last_value - (NOT is_called)::int AS id FROM {table}_id_seq");
        <dyn Session>::number(self, &text, &[], "id").await
    }

    async fn set_last_id(&mut self, table: &str, id: u64) -> Result<()> {
        let text = format!("SELECT setval('{table}_id_seq', ?)");
        self.fetch(&text, &[id.into()], true).await.map(drop)
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        self.in_time(|raw| raw.execute(COMMIT)).await?;
        if let Some(checkout) = self.checkout.take() {
            checkout.release();
        }
        Ok(())
    }

    fn columns_statement(&self) -> &'static str {
        "SELECT relname::text AS owner, attname::text AS name
         FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
         WHERE relkind IN ('r', 'p') AND pg_table_is_visible(pg_class.oid)
           AND relnamespace <> 'pg_catalog'::regnamespace AND attnum > 0 AND NOT attisdropped"
    }

    async fn lock_table(&mut self, table: &str) -> Result<()> {
        let lock = format!("LOCK TABLE {table} IN ACCESS EXCLUSIVE MODE");
        self.fetch(&lock, &[], true).await.map(drop)
    }

    async fn migrate(&mut self, version: u64) -> std::result::Result<(), MigrateError> {
        let mut migrator = schema::migrator(schema::POSTGRES);
        migrator.set_locking(false);
        let raw = &mut self.connection().raw;
        // The future of `run` is not `Send` when it is given a connection.
        migrator.run_direct(Some(version as i64), raw, false).await
    }
}

fn row(row: PgRow) -> Row {
    Row::new(row, text::unescape)
}

/// Turns each `?` into `$1`, `$2` and so on.
fn number_parameters(text: &str) -> String {
    let mut pieces = text.split('?');
    let mut numbered = pieces.next().unwrap_or_default().to_owned();
    for (number, piece) in (1..).zip(pieces) {
        let _ = write!(numbered, "${number}{piece}");
    }
    numbered
}
