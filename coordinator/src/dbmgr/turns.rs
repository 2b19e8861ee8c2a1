//! Keeps one kind of call from taking all of the store's connections.

use std::{sync::Arc, time::Duration};

use evershard_shared::calls::Failure;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

/// Clones share their turns.
#[derive(Clone)]
pub struct Turns {
    free: Arc<Semaphore>,
    patience: Option<Duration>,
}

impl Turns {
    pub fn new(at_once: usize, patience: Option<Duration>) -> Self {
        let free = Arc::new(Semaphore::new(at_once));
        Self { free, patience }
    }

    /// The turn lasts until the permit is dropped.
    pub async fn take(&self) -> Result<SemaphorePermit<'_>, Failure> {
        let turn = self.free.acquire();
        let Some(patience) = self.patience else {
            return Ok(turn.await?);
        };
        let busy = |_| Failure("too many such calls are waiting for the store".into());
        Ok(timeout(patience, turn).await.map_err(busy)??)
    }
}
