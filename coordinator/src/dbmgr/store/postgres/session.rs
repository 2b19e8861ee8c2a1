use std::{fmt::Write, time::Duration};

use async_trait::async_trait;
use futures_util::{StreamExt, stream::BoxStream};
use sqlx::{AssertSqlSafe, PgPool, Postgres};
use tokio::time::timeout;

use crate::dbmgr::store::{
    Result, StoreError,
    sql::{self, Row, Session, Value},
};

/// How long a statement may take. It ends the wait for a server that is frozen or cut off.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct PostgresSession(sqlx::Transaction<'static, Postgres>);

impl PostgresSession {
    pub async fn begin(pool: &PgPool, begin: String) -> Result<Box<dyn Session>> {
        let transaction = in_time(pool.begin_with(AssertSqlSafe(begin))).await?;
        Ok(Box::new(Self(transaction)))
    }
}

#[async_trait]
impl Session for PostgresSession {
    /// The stronger `FOR UPDATE` would also block the checks of foreign keys, out of lock order.
    fn row_lock(&self) -> &'static str {
        "FOR NO KEY UPDATE"
    }

    async fn fetch(&mut self, text: &str, values: &[Value<'_>], cache: bool) -> Result<Vec<Row>> {
        let query = sql::query::<Postgres>(number_parameters(text), values).persistent(cache);
        let rows = in_time(query.fetch_all(&mut *self.0)).await?;
        Ok(rows.into_iter().map(Row::new).collect())
    }

    fn stream(&mut self, text: String) -> BoxStream<'_, Result<Row>> {
        let rows = sqlx::query(AssertSqlSafe(text)).fetch(&mut *self.0);
        rows.map(|row| Ok(Row::new(row?))).boxed()
    }

    /// Sequences ignore snapshots, so this may be later than the rows, and never earlier.
    async fn last_id(&mut self, table: &str) -> Result<u64> {
        let text = format!("SELECT last_value - (NOT is_called)::int AS id FROM {table}_id_seq");
        self.number(&text, &[], "id").await
    }

    async fn set_last_id(&mut self, table: &str, id: u64) -> Result<()> {
        let text = format!("SELECT setval('{table}_id_seq', ?)");
        self.run(&text, &[id.into()]).await.map(drop)
    }

    async fn commit(self: Box<Self>) -> Result<()> {
        in_time(self.0.commit()).await
    }
}

async fn in_time<T>(answer: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    let silent = |_| StoreError(format!("PostgreSQL did not answer in {PATIENCE:?}"));
    Ok(timeout(PATIENCE, answer).await.map_err(silent)??)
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
