//! What the databases' errors mean for an operator. None of these shows a password.

use std::fmt::Display;

use evershard_store::StoreError;
use sqlx::migrate::MigrateError;

use super::schema;

const FULL: &str = "the disk is full or cannot be written; what was saved is safe, and saving goes \
                    on once there is room";
const READ_ONLY: &str = "the database is read-only, or this user may not write to it";
pub const DAMAGED: &str = "the database is damaged; keep its files, and restore a backup";

/// Why a store could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The URL names no store.
    #[error("the database URL {0}")]
    BadUrl(&'static str),
    /// Its database cannot be used.
    #[error(transparent)]
    Database(#[from] DatabaseError),
    /// A later release has migrated it.
    #[error(
        "{store} was written by a newer Evershard: it has schema version {version}, and this \
         build knows versions up to {}",
        schema::VERSION
    )]
    NewerSchema {
        /// Where it is.
        store: String,
        /// One of its versions that this build does not know.
        version: i64,
    },
    /// It is the target of a copy that is under way, or was cut short.
    #[error("a `store copy` into {0} has not finished; if it has stopped, run it again")]
    UnfinishedCopy(String),
}

impl OpenError {
    /// Whether trying again later may succeed.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Database(error) => error.is_transient,
            other => matches!(other, Self::UnfinishedCopy(_)),
        }
    }

    pub(super) fn of_migration(store: impl Display, error: MigrateError) -> Self {
        let reason = match error {
            MigrateError::VersionMissing(version) => {
                let store = store.to_string();
                return Self::NewerSchema { store, version };
            }
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
                explain(error).0
            }
            error => error.to_string(),
        };
        DatabaseError::permanent(store, reason).into()
    }
}

/// Why a database cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {reason}", match is_transient {
    true => format!("the store {store} is not reachable yet"),
    false => format!("cannot open the store {store}"),
})]
pub struct DatabaseError {
    store: String,
    reason: String,
    is_transient: bool,
}

impl DatabaseError {
    pub(super) fn new(store: impl Display, reason: impl Display, is_transient: bool) -> Self {
        Self {
            store: store.to_string(),
            reason: reason.to_string(),
            is_transient,
        }
    }

    /// The database is missing, damaged or not a store, or it refuses us.
    pub(super) fn permanent(store: impl Display, reason: impl Display) -> Self {
        Self::new(store, reason, false)
    }

    /// The server is down, starting or busy.
    #[cfg(feature = "postgres")]
    pub(super) fn transient(store: impl Display, reason: impl Display) -> Self {
        Self::new(store, reason, true)
    }

    /// The errors of two servers as one, which is transient if either is.
    #[cfg(feature = "postgres")]
    pub(super) fn and(self, other: Self) -> Self {
        let reason = format!("{}; {}: {}", self.reason, other.store, other.reason);
        Self::new(self.store, reason, self.is_transient || other.is_transient)
    }
}

impl From<DatabaseError> for StoreError {
    fn from(error: DatabaseError) -> Self {
        Self(format!("{}: {}", error.store, error.reason))
    }
}

/// What a driver's error means for an operator, followed by the database's own words.
pub fn explain(error: sqlx::Error) -> StoreError {
    StoreError(match (meaning(&error), error) {
        (_, sqlx::Error::PoolTimedOut) => "no connection to the database came in time".into(),
        (Some(meaning), error) => format!("{meaning} ({error})"),
        (None, error) => error.to_string(),
    })
}

/// Whether the disk or the database's mode caused the error, so that other writes will fail too.
pub fn stops_writes(error: &sqlx::Error) -> bool {
    matches!(meaning(error), Some(FULL | READ_ONLY))
}

pub fn meaning(error: &sqlx::Error) -> Option<&'static str> {
    match &*error.as_database_error()?.code()? {
        // SQLite's FULL, IOERR_WRITE, IOERR_FSYNC and IOERR_SHMSIZE; PostgreSQL's disk_full and
        // io_error.
        "13" | "778" | "1034" | "4874" | "53100" | "58030" => Some(FULL),
        // READONLY, READONLY_DBMOVED and READONLY_DIRECTORY; read_only_sql_transaction and
        // insufficient_privilege.
        "8" | "1032" | "1544" | "25006" | "42501" => Some(READ_ONLY),
        // CORRUPT, NOTADB, CORRUPT_SEQUENCE and CORRUPT_INDEX; data_corrupted and index_corrupted.
        "11" | "26" | "523" | "779" | "XX001" | "XX002" => Some(DAMAGED),
        _ => None,
    }
}
