//! From a URL to a store.

use std::{path::Path, sync::Arc};

use evershard_store::Store;

#[cfg(feature = "postgres")]
use super::postgres::PostgresStore;
use super::{errors::OpenError, sqlite::SqliteStore};

/// Opens `postgres://...`, `sqlite:PATH` or a plain path, and brings its schema up to date. A
/// missing SQLite file is created; a PostgreSQL database must exist.
pub async fn open_store(url: &str) -> Result<Arc<dyn Store>, OpenError> {
    Ok(match Location::parse(url)? {
        Location::Sqlite(path) => Arc::new(SqliteStore::open(path).await?),
        #[cfg(feature = "postgres")]
        Location::Postgres(url) => Arc::new(PostgresStore::connect(url).await?),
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
