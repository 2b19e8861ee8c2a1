//! The stores that speak SQL.

mod copy;
#[cfg(test)]
mod costs;
mod damage;
mod open;
#[cfg(feature = "postgres")]
mod postgres;
mod sql;
mod sqlite;
mod write_failure;

pub use copy::{CopyError, CopySource, CopySummary, copy_store};
pub use open::{OpenError, open_store};
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
pub use sqlite::SqliteStore;
