//! The stores of simulated hosts and successors.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use async_trait::async_trait;
use bytes::Bytes;
use evershard_store::{MemoryStore, MemoryTransaction, Redo, Result, Store, Tables, Transaction};
use parking_lot::Mutex;

use super::history::{History, Version};
use crate::{
    sim::infrastructure::store::read_changes,
    succession::{Dump, Loader, LoggedStore},
};

/// About the size of a small game's real dump, so that sending it takes a few round trips.
const DUMP_BYTES: usize = 40_000;

/// The copies that hosts have made. A store in memory has no encoding, so a dump only names one.
#[derive(Clone, Default)]
pub struct Dumps(Arc<Mutex<Vec<Option<WatchedStore>>>>);

/// A store in memory that keeps track of what it holds.
pub struct WatchedStore {
    tables: MemoryStore,
    dumps: Dumps,
    /// The versions that are not confirmed yet. The last is the present one.
    versions: Arc<Mutex<VecDeque<Version>>>,
    /// The number of the host whose store it is or was copied from.
    pub host: Mutex<Option<usize>>,
}

impl WatchedStore {
    pub fn new(dumps: &Dumps) -> Self {
        Self {
            tables: MemoryStore::default(),
            dumps: dumps.clone(),
            versions: Arc::new(Mutex::new([Version::default()].into())),
            host: Mutex::default(),
        }
    }

    pub fn version(&self) -> Version {
        latest(&self.versions)
    }

    /// Takes the versions up to this one, but for the present, of which it leaves a copy.
    pub fn take_versions(&self, number: u64) -> Vec<Version> {
        let versions = &mut *self.versions.lock();
        let count = versions.partition_point(|version| version.number <= number);
        let taken = Vec::from_iter(versions.drain(..count));
        if versions.is_empty() {
            versions.extend(taken.last().cloned());
        }
        taken
    }
}

fn latest(versions: &Mutex<VecDeque<Version>>) -> Version {
    versions.lock().back().expect("one is kept").clone()
}

#[async_trait]
impl Store for WatchedStore {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        let (inner, versions) = (self.tables.transaction().await, self.versions.clone());
        Ok(Box::new(Watched { inner, versions }))
    }

    async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        self.tables.snapshot().await
    }

    async fn close(&self) {}
}

#[async_trait]
impl Dump for WatchedStore {
    async fn dump(&self, _: usize) -> Result<Bytes> {
        let tables = self.tables.copy().await;
        let copy = Self {
            tables,
            dumps: self.dumps.clone(),
            versions: Arc::new(Mutex::new([self.version()].into())),
            host: Mutex::new(*self.host.lock()),
        };
        let dumps = &mut *self.dumps.0.lock();
        let mut dump = dumps.len().to_le_bytes().to_vec();
        dump.resize(DUMP_BYTES, 0);
        dumps.push(Some(copy));
        Ok(dump.into())
    }
}

#[async_trait]
impl Loader for Dumps {
    type Store = WatchedStore;

    async fn load(&self, dump: Bytes) -> anyhow::Result<WatchedStore> {
        let index = usize::from_le_bytes(*dump.first_chunk().expect("a dump is longer"));
        Ok(self.0.lock()[index].take().expect("a dump is sent once"))
    }
}

impl Dumps {
    /// Frees the copies that were never loaded, each of which refers to this list.
    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

struct Watched {
    inner: MemoryTransaction,
    versions: Arc<Mutex<VecDeque<Version>>>,
}

#[async_trait]
impl Transaction for Watched {
    fn tables(&mut self) -> &mut dyn Tables {
        self.inner.tables()
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        let before = latest(&self.versions);
        let version = Version {
            number: before.number + 1,
            saved: Arc::new(read_changes(&mut self.inner, &before.saved).await?),
        };
        self.versions.lock().push_back(version);
        Box::new(self.inner).commit().await
    }
}

/// What a host's dbmgr is given. It shows the history each version once its commit has returned.
pub struct ConfirmingStore {
    pub logged: LoggedStore,
    pub shown: Confirmations,
}

#[derive(Clone)]
pub struct Confirmations {
    pub store: Arc<WatchedStore>,
    pub history: Arc<History>,
    pub has_begun: Arc<AtomicBool>,
}

#[async_trait]
impl Store for ConfirmingStore {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        let inner = self.logged.begin().await?;
        Ok(Box::new(Confirming(inner, self.shown.clone())))
    }

    async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        self.logged.snapshot().await
    }

    async fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    async fn close(&self) {}
}

struct Confirming(Box<dyn Transaction>, Confirmations);

#[async_trait]
impl Transaction for Confirming {
    fn tables(&mut self) -> &mut dyn Tables {
        self.0.tables()
    }

    fn redo_log(&mut self) -> Option<&mut Vec<Redo>> {
        self.0.redo_log()
    }

    async fn commit(self: Box<Self>) -> Result<()> {
        let Self(inner, shown) = *self;
        let number = shown.store.version().number + 1;
        inner.commit().await?;
        shown.has_begun.store(true, Ordering::Relaxed);
        let versions = shown.store.take_versions(number).into_iter();
        versions.for_each(|version| shown.history.confirm(version));
        Ok(())
    }
}
