//! Keeps one kind of call from taking all of the store's connections.

use std::{sync::Arc, time::Duration};

use evershard_cluster::calls::Failure;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Clones share their turns.
#[derive(Clone)]
pub struct Turns {
    free: Arc<Semaphore>,
    timeout: Option<Duration>,
}

impl Turns {
    pub fn new(at_once: usize, timeout: Option<Duration>) -> Self {
        let free = Arc::new(Semaphore::new(at_once));
        Self { free, timeout }
    }

    /// The turn lasts until the permit is dropped.
    pub async fn take(&self) -> Result<SemaphorePermit<'_>, Failure> {
        let turn = self.free.acquire();
        let Some(timeout) = self.timeout else {
            return Ok(turn.await?);
        };
        let busy = |_| Failure("too many such calls are waiting for the store".into());
        Ok(tokio::time::timeout(timeout, turn).await.map_err(busy)??)
    }
}
