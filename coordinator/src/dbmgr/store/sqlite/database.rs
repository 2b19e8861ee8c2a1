//! The connections to one file.

use std::{
    fs,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use sqlx::{
    ConnectOptions, SqliteConnection, SqlitePool,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous},
};

use super::{files, integrity, session::SqliteSession};
use crate::dbmgr::store::{
    errors::{DatabaseError, OpenError},
    session::Session,
    sql_store::Database,
    write_failure::WriteFailure,
};

pub const BEGIN_READING: &str = "BEGIN";
/// Locks the whole file, which stands for every row lock.
pub const BEGIN_WRITING: &str = "BEGIN IMMEDIATE";

/// Connects when it is first used.
pub struct SqliteDatabase {
    path: PathBuf,
    pub(in crate::dbmgr::store) pool: SqlitePool,
    begin: &'static str,
    write_failure: WriteFailure,
    /// The name that `path` gets when it is whole, if it is a draft.
    final_path: Option<PathBuf>,
    /// A database in memory ends with its last connection, and the pool may replace its own.
    _keeper: Option<Mutex<SqliteConnection>>,
}

impl SqliteDatabase {
    pub fn new(options: SqliteConnectOptions, connections: u32, begin: &'static str) -> Self {
        let pool = SqlitePoolOptions::new()
            .max_connections(connections)
            .test_before_acquire(false)
            .idle_timeout(None)
            .max_lifetime(None);
        Self {
            path: options.get_filename().to_owned(),
            pool: pool.connect_lazy_with(options),
            begin,
            write_failure: WriteFailure::default(),
            final_path: None,
            _keeper: None,
        }
    }

    /// A new database in memory, for writing and for reading. The two share one connection.
    pub async fn in_memory() -> Result<(Self, Self), DatabaseError> {
        let failed = |error| DatabaseError::permanent("in memory", error);
        let options: SqliteConnectOptions = "sqlite::memory:".parse().map_err(failed)?;
        let keeper = options.connect().await.map_err(failed)?;
        let writer = Self::new(options.clone(), 1, BEGIN_WRITING);
        let reader = Self {
            pool: writer.pool.clone(),
            _keeper: Some(Mutex::new(keeper)),
            ..Self::new(options, 1, BEGIN_READING)
        };
        Ok((writer, reader))
    }

    /// The source of a copy.
    pub fn source(path: &Path) -> Result<Self, OpenError> {
        refuse_draft(path)?;
        Ok(Self::for_copy(path, BEGIN_READING)?)
    }

    /// The target of a copy. A file that exists is written in place, since a process may have it
    /// open.
    pub fn target(path: &Path) -> Result<Self, DatabaseError> {
        if path.exists() {
            return Self::for_copy(path, BEGIN_WRITING);
        }
        // SQLite would replay such a log over the copy.
        if let Some(log) = files::log_with_data(path) {
            let reason = format!("{} is left of another store; move it away", log.display());
            return Err(unusable(path, reason));
        }
        let draft = files::draft(path);
        files::create(&draft).map_err(|error| unusable(path, error))?;
        Ok(Self {
            final_path: Some(path.to_owned()),
            ..Self::for_copy(&draft, BEGIN_WRITING)?
        })
    }

    /// It keeps the file's journal mode. So a new backup is one file, with no write-ahead log, and
    /// can be restored from a read-only disk.
    fn for_copy(path: &Path, begin: &'static str) -> Result<Self, DatabaseError> {
        let file = fs::metadata(path).map_err(|error| unusable(path, error))?;
        if !file.is_file() {
            return Err(unusable(path, "it is not a file"));
        }
        integrity::check_length(path)?;
        // Every statement of a copy would be reported as slow.
        let options = SqliteConnectOptions::new().disable_statement_logging();
        let options = options.filename(path).synchronous(SqliteSynchronous::Extra);
        Ok(Self::new(options, 1, begin))
    }
}

pub fn unusable(path: &Path, reason: impl std::fmt::Display) -> DatabaseError {
    DatabaseError::permanent(path.display(), reason)
}

/// Fails if there is only an unfinished copy of the file.
pub fn refuse_draft(path: &Path) -> Result<(), OpenError> {
    if !path.exists() && files::draft(path).exists() {
        return Err(OpenError::UnfinishedCopy(path.display().to_string()));
    }
    Ok(())
}

#[async_trait]
impl Database for SqliteDatabase {
    async fn begin(&self) -> Result<Box<dyn Session>, DatabaseError> {
        let failed = |error| unusable(&self.path, self.write_failure.observe(error).0);
        Ok(Box::new(SqliteSession {
            transaction: self.pool.begin_with(self.begin).await.map_err(failed)?,
            failure: None,
            write_failure: self.write_failure.clone(),
        }))
    }

    async fn close(&self) {
        // After a full disk, SQLite gives the room back only as the next transaction begins.
        if files::beside(&self.path, "-journal").exists() {
            let _ = self.begin().await;
        }
        self.pool.close().await;
    }

    fn connections(&self) -> u32 {
        self.pool.options().get_max_connections()
    }

    fn write_failure(&self) -> &WriteFailure {
        &self.write_failure
    }

    fn keep_private(&self) {
        files::restrict(&self.path);
    }

    fn is_draft(&self) -> bool {
        self.final_path.is_some()
    }

    fn publish(&self) -> Result<(), DatabaseError> {
        let Some(path) = &self.final_path else {
            return Ok(());
        };
        files::publish_draft(path).map_err(|error| unusable(path, error))
    }
}
