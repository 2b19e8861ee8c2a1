//! The stores that speak SQL. `sql` has the statements, and `sqlite` and `postgres` run them.

/// The values of a statement, or of one row of a batch.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::dbmgr::store::values::Value::from($value)),*] };
}

mod copy;
#[cfg(test)]
mod costs;
mod dump;
mod errors;
mod open;
#[cfg(feature = "postgres")]
mod postgres;
mod schema;
mod session;
mod sql;
mod sql_store;
mod sqlite;
mod values;
mod write_failure;

pub use copy::{CopyError, CopySource, CopySummary, copy_store};
pub use errors::OpenError;
pub use open::open_store;
pub use sqlite::SqliteStore;
