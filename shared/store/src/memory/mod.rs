//! The store in memory, for tests, the simulation and hosts that save nothing.

mod accounts;
mod actors;
mod characters;
mod identity;
mod mail;
mod matches;
mod operators;
mod personal_data;
mod plugins;
pub(crate) mod rows;
pub(crate) mod service_tables;
mod storage;
pub(crate) mod table;
mod worlds;

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use evershard_protocol::ids::StoreId;
use futures_util::lock::{Mutex, OwnedMutexGuard};
use rows::Rows;

use crate::{Result, Store, Tables, Transaction, records::*};

/// A store that needs no thread and no file. Clones share their data, so a dbmgr can be restarted
/// on it. Only one transaction is open at a time.
#[derive(Clone)]
pub struct MemoryStore(Arc<Mutex<Rows>>);

impl MemoryStore {
    /// An empty store with this id.
    pub fn new(id: StoreId) -> Self {
        Self(Arc::new(Mutex::new(Rows::new(id))))
    }

    /// A backup: it has the same id and data, and shares no later write.
    pub async fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(self.0.lock().await.clone())))
    }

    /// Like [`Store::begin`], for a caller that wants to know what the transaction changes.
    pub async fn transaction(&self) -> MemoryTransaction {
        MemoryTransaction(self.0.clone().lock_owned().await)
    }
}

/// Always has the same id, so that a simulation repeats.
impl Default for MemoryStore {
    fn default() -> Self {
        Self::new(StoreId(1))
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(self.transaction().await))
    }

    async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        self.begin().await
    }

    async fn close(&self) {
        drop(self.0.lock().await);
    }
}

/// A transaction of a [`MemoryStore`].
pub struct MemoryTransaction(OwnedMutexGuard<Rows>);

impl MemoryTransaction {
    /// The characters whose rows or sections it has written or deleted.
    pub fn changed_characters(&self) -> CharacterIds {
        let with_sections = self.0.character_sections.changed().map(|(id, _)| id);
        let changed = self.0.characters.changed().chain(with_sections);
        changed.copied().collect()
    }

    /// The instances whose entities' sections it has written or deleted.
    pub fn changed_instances(&self) -> BTreeSet<InstanceKey> {
        let changed = self.0.entity_sections.changed();
        changed.map(|((key, _), _)| key.clone()).collect()
    }
}

impl Tables for Rows {}

#[async_trait]
impl Transaction for MemoryTransaction {
    fn tables(&mut self) -> &mut dyn Tables {
        &mut *self.0
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        self.0.commit();
        Ok(())
    }
}

impl Drop for MemoryTransaction {
    fn drop(&mut self) {
        self.0.roll_back();
    }
}
