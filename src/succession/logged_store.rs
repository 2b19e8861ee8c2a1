//! A host's store as its dbmgr sees it: a transaction is committed once the first successor has it.
//! Durable messages wait for commits, so they wait for that too.

use std::sync::Arc;

use async_trait::async_trait;
use evershard_protocol::{
    calls::{Call, Method},
    proto::{
        accounts::{PutResetCode, SetPassword},
        operators::{AddOperator, RemoveOperator, WriteAudit},
    },
};
use evershard_store::{Redo, Result, Store, Tables, Transaction};
use tokio::sync::OwnedMutexGuard;

use super::leader::Leader;

/// No successor is sent these. They write only what a dump leaves out.
const PRIVATE_CALLS: [Method; 5] = [
    AddOperator::METHOD,
    RemoveOperator::METHOD,
    WriteAudit::METHOD,
    PutResetCode::METHOD,
    SetPassword::METHOD,
];

pub struct LoggedStore(pub Arc<Leader>);

#[async_trait]
impl Store for LoggedStore {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        let writer = self.0.lock_writer().await;
        Ok(Box::new(Logged {
            inner: self.0.store.begin().await?,
            log: Vec::new(),
            leader: self.0.clone(),
            writer,
        }))
    }

    async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        self.0.store.snapshot().await
    }

    async fn check_writable(&self) -> Result<()> {
        self.0.store.check_writable().await
    }

    fn readers(&self) -> usize {
        self.0.store.readers()
    }

    async fn close(&self) {
        self.0.store.close().await;
    }
}

struct Logged {
    inner: Box<dyn Transaction>,
    log: Vec<Redo>,
    leader: Arc<Leader>,
    writer: OwnedMutexGuard<()>,
}

#[async_trait]
impl Transaction for Logged {
    fn tables(&mut self) -> &mut dyn Tables {
        self.inner.tables()
    }

    fn redo_log(&mut self) -> Option<&mut Vec<Redo>> {
        Some(&mut self.log)
    }

    async fn commit(self: Box<Self>) -> Result<()> {
        let Self {
            writer,
            inner,
            mut log,
            leader,
        } = *self;
        // A commit that fails or is cancelled may have landed all the same.
        let discard = scopeguard::guard(&leader, |leader| leader.discard_copies());
        inner.commit().await?;
        // So may one whose writer did not say what it did.
        if log.is_empty() {
            return Ok(());
        }
        scopeguard::ScopeGuard::into_inner(discard);
        log.retain(|redo| !PRIVATE_CALLS.into_iter().any(|method| redo.is(method)));
        if !log.is_empty() {
            let position = leader.append(log);
            drop(writer);
            leader.confirm(position).await;
        }
        Ok(())
    }
}
