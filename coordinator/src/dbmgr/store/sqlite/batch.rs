use sqlx::{QueryBuilder, Sqlite, SqliteConnection, query_builder::Separated, sqlite::SqliteRow};

use super::Result;

/// Keeps a statement well under SQLite's limit of 32,766 parameters.
const ROWS_PER_STATEMENT: usize = 500;

/// Runs `sql` with its `{rows}` replaced by a `VALUES` list of `items`, in as few statements as
/// fit, and returns what they select.
pub async fn run<T: Sync>(
    connection: &mut SqliteConnection,
    sql: &'static str,
    items: Vec<T>,
    bind: fn(&mut Separated<'_, Sqlite, &'static str>, &T),
) -> Result<Vec<SqliteRow>> {
    let (before, after) = sql.split_once("{rows}").expect("a batch has rows");
    let mut selected = Vec::new();
    for chunk in items.chunks(ROWS_PER_STATEMENT) {
        let mut query = QueryBuilder::new(before);
        query.push_values(chunk, |mut row, item| bind(&mut row, item));
        // Every length is a statement of its own, so only the two common ones are cached.
        let cached = matches!(chunk.len(), 1 | ROWS_PER_STATEMENT);
        let query = query.push(after).build().persistent(cached);
        selected.extend(query.fetch_all(&mut *connection).await?);
    }
    Ok(selected)
}

/// [`run`], for a list of ids.
pub async fn for_ids(
    connection: &mut SqliteConnection,
    sql: &'static str,
    ids: Vec<u64>,
) -> Result<Vec<SqliteRow>> {
    run(connection, sql, ids, |row, &id| {
        row.push_bind(id as i64);
    })
    .await
}
