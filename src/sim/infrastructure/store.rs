//! The store in memory, made slow and unreliable, and read by the checkers at each commit.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use evershard_protocol::{
    proto::{actors::DueActor, store::Transfer},
    regions::TRANSFERS_PREFIX,
};
use evershard_store::{
    MemoryStore, MemoryTransaction, Store, StoreError, Tables, Transaction, records::*,
    tables::LetterFilter,
};
use prost::Message;
use tokio::time::sleep;

use super::active_faults::ActiveFaults;
use crate::sim::{
    Fault, Machine, Saved, SavedCharacter,
    checks::{Checks, Observation},
};

type Result<T> = std::result::Result<T, StoreError>;

const LATENCY: Duration = Duration::from_millis(1);
const TIMEOUT: Duration = Duration::from_secs(2);

/// One dbmgr's connection.
#[derive(Clone)]
pub struct FaultyStore {
    pub tables: MemoryStore,
    /// Whether they are another cluster's.
    pub is_foreign: bool,
    pub machine: Machine,
    pub faults: Arc<ActiveFaults>,
    pub checks: Arc<Checks>,
}

impl FaultyStore {
    async fn travel(&self, from: Machine, to: Machine) -> Result<()> {
        let faults = &self.faults;
        if faults.has(&Fault::Crash(Machine::Store)) {
            return Err(StoreError("it is down".into()));
        }
        if faults.has(&Fault::Freeze(Machine::Store)) || faults.is_cut(from, to) {
            sleep(TIMEOUT).await;
            return Err(StoreError("it did not answer".into()));
        }
        let slowness = faults.find(|fault| match fault {
            Fault::SlowStore(delay) => Some(faults.up_to(*delay)),
            _ => None,
        });
        sleep(LATENCY + faults.lateness(from, to) + slowness.unwrap_or_default()).await;
        Ok(())
    }
}

#[async_trait]
impl Store for FaultyStore {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        self.travel(self.machine, Machine::Store).await?;
        Ok(Box::new(Watched {
            inner: self.tables.transaction().await,
            store: self.clone(),
        }))
    }

    async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        self.travel(self.machine, Machine::Store).await?;
        self.tables.snapshot().await
    }

    async fn close(&self) {}
}

struct Watched {
    inner: MemoryTransaction,
    store: FaultyStore,
}

impl Watched {
    async fn commit_foreign(mut self) -> Result<()> {
        let worlds = self.tables().open_worlds(WorldFilter::All).await?;
        if !worlds.is_empty() || !self.inner.changed_characters().is_empty() {
            (self.store.checks).observe(Observation::UsedOtherStore(self.store.machine));
        }
        Box::new(self.inner).commit().await
    }
}

/// Reads only what has changed, so that a commit does not cost a copy of the whole store.
pub async fn read_changes(transaction: &mut MemoryTransaction, before: &Saved) -> Result<Saved> {
    let characters = transaction.changed_characters();
    let (instances, tx) = (transaction.changed_instances(), transaction.tables());
    let mut saved = before.clone();
    saved.worlds = tx.open_worlds(WorldFilter::All).await?;
    let owners = tx.ownership(&characters).await?;
    let accounts = owners.values().map(|owner| owner.account).collect();
    let mut records = tx
        .characters(CharacterFilter::OfAccounts(&accounts))
        .await?;
    let mut sections = tx.character_sections(&characters).await?;
    for id in characters {
        let sections = sections.remove(&id).unwrap_or_default();
        match records.remove(&id) {
            Some(record) => {
                (saved.characters).insert(id, Arc::new(SavedCharacter { record, sections }))
            }
            None => saved.characters.remove(&id),
        };
    }
    let everyone = saved.characters.keys().copied().collect();
    saved.letters = tx.letters_to(&everyone).await?;
    saved.actor_letters = tx.actor_letters(LetterFilter::All).await?;
    let dead = tx.dead_letters(0, usize::MAX).await?.into_iter();
    saved.dead_letters = dead.filter_map(|it| it.letter).collect();
    saved.due_actors = (tx.due_actors(u64::MAX, &DueActor::default(), usize::MAX)).await?;
    for key in instances {
        let mut entities = tx.entity_sections(&key).await?;
        if key.instance.starts_with(TRANSFERS_PREFIX) {
            let sections = entities.into_values().flatten();
            let transfers =
                sections.map(|it| Transfer::decode(it.data).expect("the store wrote it"));
            let all = transfers.flat_map(|it| it.entities);
            entities = all.map(|it| (it.entity, it.sections)).collect();
        }
        saved.entities.insert(key, Arc::new(entities));
    }
    Ok(saved)
}

#[async_trait]
impl Transaction for Watched {
    fn tables(&mut self) -> &mut dyn Tables {
        self.inner.tables()
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        if self.store.is_foreign {
            return self.commit_foreign().await;
        }
        let saved = read_changes(&mut self.inner, &self.store.checks.saved()).await?;
        let Self { inner, store, .. } = *self;
        Box::new(inner).commit().await?;
        store.checks.stored(saved);
        store.travel(Machine::Store, store.machine).await?;
        if store.faults.has(&Fault::LostStoreAnswers) && store.faults.happens(0.5) {
            return Err(StoreError("the connection broke".into()));
        }
        Ok(())
    }
}
