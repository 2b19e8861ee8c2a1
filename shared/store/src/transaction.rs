//! What a store must do. It holds no rules: it reads, locks and writes rows.

use async_trait::async_trait;

use crate::{Redo, Result, Tables};

/// Where accounts, characters and worlds are kept. Several dbmgrs may share one.
#[async_trait]
pub trait Store: Send + Sync {
    /// Begins a transaction that may lock and write.
    async fn begin(&self) -> Result<Box<dyn Transaction>>;
    /// Begins a transaction that only reads, and sees the store as of one moment.
    async fn snapshot(&self) -> Result<Box<dyn Transaction>>;
    /// Fails, with the cause, while the store cannot take writes: it is away, read-only or out
    /// of space. It is cheap enough for every readiness probe.
    async fn check_writable(&self) -> Result<()> {
        self.begin().await.map(drop)
    }
    /// How many snapshots can be open at once, which is at least two.
    fn readers(&self) -> usize {
        2
    }
    /// Waits for running transactions, and lets go of connections and files.
    async fn close(&self);
}

/// One transaction, rolled back if it is dropped.
#[async_trait]
pub trait Transaction: Send {
    /// Its reads and writes.
    fn tables(&mut self) -> &mut dyn Tables;
    /// If copies follow this store: where a writer puts its [`Redo`] before it
    /// commits.
    fn redo_log(&mut self) -> Option<&mut Vec<Redo>> {
        None
    }
    /// Makes every write durable.
    async fn commit(self: Box<Self>) -> Result<()>;
}
