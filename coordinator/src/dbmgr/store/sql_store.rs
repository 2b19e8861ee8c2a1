//! A store on either database.

use async_trait::async_trait;
use evershard_store::{Result, Store, Transaction};

use super::{errors::DatabaseError, session::Session, write_failure::WriteFailure};

/// The connections to a database that serve one purpose: reading, writing, or one end of a copy.
#[async_trait]
pub trait Database: Send + Sync {
    async fn begin(&self) -> std::result::Result<Box<dyn Session>, DatabaseError>;
    /// Waits for running transactions, and begins no more.
    async fn close(&self);
    /// How many transactions can be open at once.
    fn connections(&self) -> u32;
    fn write_failure(&self) -> &WriteFailure;

    /// Keeps other users out of its files. A copy calls this once they are known to be a store's.
    fn keep_private(&self) {}
    /// Whether it is a copy's target under a temporary name, so that its rows may be overwritten.
    fn is_draft(&self) -> bool {
        false
    }
    /// Called on a closed target that has the whole copy.
    fn publish(&self) -> std::result::Result<(), DatabaseError> {
        Ok(())
    }
}

/// Readers have connections of their own, so that a burst of logins keeps no commit waiting.
pub struct SqlStore<D> {
    pub(super) writer: D,
    pub(super) reader: D,
}

#[async_trait]
impl<D: Database> Store for SqlStore<D> {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(self.writer.begin().await?))
    }

    async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(self.reader.begin().await?))
    }

    async fn check_writable(&self) -> Result<()> {
        let session = async { Ok(self.writer.begin().await?) };
        self.writer.write_failure().check(session).await?;
        match self.writer.connections() {
            // A large commit may hold the only writer for long.
            1 => self.snapshot().await.map(drop),
            _ => self.begin().await.map(drop),
        }
    }

    fn readers(&self) -> usize {
        // Those of a store in memory take turns on one connection.
        self.reader.connections().max(2) as usize
    }

    async fn close(&self) {
        // SQLite's last connection folds the log into the file, so it has to be the writer.
        self.reader.close().await;
        self.writer.close().await;
    }
}
