//! A file as one end of a copy.

use std::{
    fs,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use sqlx::{
    ConnectOptions, SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteSynchronous},
};

use super::{BEGIN_WRITING, SqliteSession, files, pool};
use crate::dbmgr::store::{
    OpenError, copy::Database, damage, sql::schema::Catalog, write_failure::WriteFailure,
};

/// It keeps the file's journal mode. So a new backup is one file, with no write-ahead log, and can
/// be restored from a read-only disk.
pub struct SqliteDatabase {
    path: PathBuf,
    pool: SqlitePool,
    begin: &'static str,
    /// The name that `path` gets when it is whole, if it is a draft.
    final_path: Option<PathBuf>,
}

impl SqliteDatabase {
    pub fn source(path: &Path) -> Result<Self, OpenError> {
        if !path.exists() && files::draft(path).exists() {
            return Err(OpenError::UnfinishedCopy(path.display().to_string()));
        }
        Self::open(path, "BEGIN")
    }

    /// A file that exists is written in place, since a process may have it open.
    pub fn target(path: &Path) -> Result<Self, OpenError> {
        if path.exists() {
            return Self::open(path, BEGIN_WRITING);
        }
        // SQLite would play it over the copy.
        if let Some(log) = files::log_with_data(path) {
            let reason = format!("{} is left of another store; move it away", log.display());
            return Err(OpenError::unusable(path.display(), reason));
        }
        let draft = files::draft(path);
        files::create(&draft).map_err(|error| OpenError::unusable(path.display(), error))?;
        Ok(Self {
            final_path: Some(path.to_owned()),
            ..Self::open(&draft, BEGIN_WRITING)?
        })
    }

    fn open(path: &Path, begin: &'static str) -> Result<Self, OpenError> {
        let file = fs::metadata(path).map_err(|it| OpenError::unusable(path.display(), it))?;
        if !file.is_file() {
            return Err(OpenError::unusable(path.display(), "it is not a file"));
        }
        damage::check_length(path)?;
        // Every statement of a copy would be reported as slow.
        let options = SqliteConnectOptions::new().disable_statement_logging();
        let options = options.filename(path);
        Ok(Self {
            path: path.to_owned(),
            pool: pool(1).connect_lazy_with(options.synchronous(SqliteSynchronous::Extra)),
            begin,
            final_path: None,
        })
    }
}

#[async_trait]
impl Database for SqliteDatabase {
    async fn begin(&self) -> Result<Box<dyn Catalog>, OpenError> {
        let session = SqliteSession::begin(&self.pool, self.begin, WriteFailure::default()).await;
        let session = session.map_err(|error| OpenError::unusable(self.path.display(), error.0))?;
        Ok(Box::new(session))
    }

    async fn close(&self) {
        // After a full disk, SQLite gives the room back only as the next transaction begins.
        if files::beside(&self.path, "-journal").exists() {
            let _ = self.begin().await;
        }
        self.pool.close().await;
    }

    fn keep_private(&self) {
        files::restrict(&self.path);
    }

    fn is_draft(&self) -> bool {
        self.final_path.is_some()
    }

    fn publish(&self) -> Result<(), OpenError> {
        let Some(path) = &self.final_path else {
            return Ok(());
        };
        files::publish_draft(path).map_err(|error| OpenError::unusable(path.display(), error))
    }
}
