//! From a URL to a store.

use std::{fmt::Display, path::Path, sync::Arc};

use evershard_store::Store;
use sqlx::migrate::MigrateError;

#[cfg(feature = "postgres")]
use super::PostgresStore;
use super::{SqliteStore, damage, sql::schema};

/// Why a store could not be opened. None of these shows a password.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The URL names no store.
    #[error("the database URL {0}")]
    BadUrl(&'static str),
    /// Its server is down, starting or busy. This may pass by itself.
    #[error("the store {store} is not reachable yet: {reason}")]
    Unreachable {
        /// Where it is.
        store: String,
        /// What happened.
        reason: String,
    },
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
    /// It is missing, damaged or not a store, or it refuses us.
    #[error("cannot open the store {store}: {reason}")]
    Unusable {
        /// Where it is.
        store: String,
        /// What the database said.
        reason: String,
    },
}

impl OpenError {
    /// Whether trying again later may succeed.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::UnfinishedCopy(_))
    }

    pub(super) fn unusable(store: impl Display, reason: impl Display) -> Self {
        Self::Unusable {
            store: store.to_string(),
            reason: reason.to_string(),
        }
    }

    pub(super) fn of_migration(store: impl Display, error: MigrateError) -> Self {
        match error {
            MigrateError::VersionMissing(version) => Self::NewerSchema {
                store: store.to_string(),
                version,
            },
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
                Self::unusable(store, damage::explain(&error))
            }
            error => Self::unusable(store, error),
        }
    }
}

/// Opens `postgres://...`, `sqlite:PATH` or a plain path, and brings its schema up to date. A
/// missing SQLite file is created; a PostgreSQL database must exist.
pub async fn open_store(url: &str) -> Result<Arc<dyn Store>, OpenError> {
    Ok(match Location::parse(url)? {
        Location::Sqlite(path) => Arc::new(SqliteStore::open(path).await?),
        #[cfg(feature = "postgres")]
        Location::Postgres(url) => Arc::new(PostgresStore::open(url).await?),
    })
}

pub enum Location<'a> {
    Sqlite(&'a Path),
    #[cfg(feature = "postgres")]
    Postgres(&'a str),
}

impl<'a> Location<'a> {
    pub fn parse(url: &'a str) -> Result<Self, OpenError> {
        let path = match url.split_once(':') {
            #[cfg(feature = "postgres")]
            Some(("postgres" | "postgresql", _)) => return Ok(Self::Postgres(url)),
            #[cfg(not(feature = "postgres"))]
            Some(("postgres" | "postgresql", _)) => {
                return Err(OpenError::BadUrl("needs a build with the postgres feature"));
            }
            Some(("sqlite", path)) => path.strip_prefix("//").unwrap_or(path),
            _ => url,
        };
        // A mistyped URL must not become a file's name, with its password in it.
        let has_credentials = path.contains(':') && path.contains('@');
        if path.is_empty() || path.contains("://") || path.contains("password=") || has_credentials
        {
            return Err(OpenError::BadUrl(
                "must be postgres://USER:PASSWORD@HOST/DATABASE, sqlite:PATH or a path",
            ));
        }
        Ok(Self::Sqlite(Path::new(path)))
    }
}
