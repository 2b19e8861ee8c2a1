//! The store in memory, made slow and unreliable, and read by the checkers at each commit.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use evershard_protocol::{
    ids::{AccountId, CharacterId, Epoch, NodeId, StoreId, WorldId},
    proto::store::{
        Account, CreateAccount, CreateCharacter, OpenWorld, PluginRule, Script, Section, SectionKey,
    },
};
use evershard_store::{
    MemoryStore, NameTables, ServiceTables, Store, StoreError, Transaction, UpkeepTables,
    records::*,
};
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
            inner: self.tables.begin().await?,
            store: self.clone(),
            touched: Touched::default(),
        }))
    }

    async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        self.travel(self.machine, Machine::Store).await?;
        self.tables.snapshot().await
    }

    async fn close(&self) {}
}

struct Watched {
    inner: Box<dyn Transaction>,
    store: FaultyStore,
    touched: Touched,
}

/// What has to be read again, so that a commit does not cost a copy of the whole store.
#[derive(Default)]
struct Touched {
    characters: BTreeSet<CharacterId>,
    instances: BTreeSet<InstanceKey>,
}

impl Watched {
    async fn commit_foreign(mut self) -> Result<()> {
        let worlds = self.inner.open_worlds(WorldFilter::All).await?;
        if !worlds.is_empty() || !self.touched.characters.is_empty() {
            (self.store.checks).observe(Observation::UsedOtherStore(self.store.machine));
        }
        self.inner.commit().await
    }

    async fn read_changes(&mut self) -> Result<Saved> {
        let (tx, touched) = (&mut self.inner, std::mem::take(&mut self.touched));
        let mut saved = Saved::clone(&self.store.checks.saved());
        saved.worlds = tx.open_worlds(WorldFilter::All).await?;
        let owners = tx.ownership(&touched.characters).await?;
        let accounts = owners.values().map(|owner| owner.account).collect();
        let mut records = tx
            .characters(CharacterFilter::OfAccounts(&accounts))
            .await?;
        let mut sections = tx.character_sections(&touched.characters).await?;
        for id in touched.characters {
            let sections = sections.remove(&id).unwrap_or_default();
            match records.remove(&id) {
                Some(record) => {
                    (saved.characters).insert(id, Arc::new(SavedCharacter { record, sections }))
                }
                None => saved.characters.remove(&id),
            };
        }
        let everyone = saved.characters.keys().copied().collect();
        saved.letters = tx.services().letters_to(&everyone).await?;
        for key in touched.instances {
            let entities = tx.entity_sections(&key).await?;
            saved.entities.insert(key, Arc::new(entities));
        }
        Ok(saved)
    }
}

/// After `=>` comes what a write touches.
macro_rules! pass_on {
    ($(
        $method:ident($($argument:ident: $kind:ty),*) -> $answer:ty $(, $set:ident => $touched:expr)?;
    )*) => {
        #[async_trait]
        impl Transaction for Watched {
            async fn commit(mut self: Box<Self>) -> Result<()> {
                if self.store.is_foreign {
                    return self.commit_foreign().await;
                }
                let saved = self.read_changes().await?;
                let Self { inner, store, .. } = *self;
                inner.commit().await?;
                store.checks.stored(saved);
                store.travel(Machine::Store, store.machine).await?;
                if store.faults.has(&Fault::LostStoreAnswers) && store.faults.happens(0.5) {
                    return Err(StoreError("the connection broke".into()));
                }
                Ok(())
            }

            fn services(&mut self) -> &mut dyn ServiceTables {
                self.inner.services()
            }

            fn names(&mut self) -> &mut dyn NameTables {
                self.inner.names()
            }

            fn upkeep(&mut self) -> &mut dyn UpkeepTables {
                self.inner.upkeep()
            }

            async fn insert_character(
                &mut self,
                new: &CreateCharacter,
            ) -> Result<Option<CharacterId>> {
                let id = self.inner.insert_character(new).await?;
                self.touched.characters.extend(id);
                Ok(id)
            }

            $(async fn $method(&mut self, $($argument: $kind),*) -> Result<$answer> {
                $(self.touched.$set.extend($touched);)?
                self.inner.$method($($argument),*).await
            })*

            async fn characters(
                &mut self,
                filter: CharacterFilter<'_>,
            ) -> Result<BTreeMap<CharacterId, CharacterRecord>> {
                self.inner.characters(filter).await
            }

            async fn open_worlds(
                &mut self,
                filter: WorldFilter<'_>,
            ) -> Result<BTreeMap<WorldId, WorldRecord>> {
                self.inner.open_worlds(filter).await
            }
        }
    };
}

pass_on! {
    store_id() -> StoreId;
    add_dbmgr(node: NodeId) -> ();
    has_dbmgr(node: NodeId) -> bool;
    remove_dbmgr(node: NodeId) -> ();
    insert_account(id: AccountId, account: &CreateAccount) -> bool;
    account(key: &str) -> Option<Account>;
    lock_accounts(accounts: &BTreeSet<AccountId>) -> BTreeMap<AccountId, Logins>;
    update_logins(logins: &[(AccountId, Logins)]) -> ();
    access(account: AccountId) -> Option<Access>;
    update_ban(account: AccountId, ban: Option<&str>) -> ();
    character_with_key(key: &str) -> Option<CharacterRecord>;
    delete_character(character: CharacterId) -> (), characters => [character];
    ownership(characters: &BTreeSet<CharacterId>) -> BTreeMap<CharacterId, Ownership>;
    update_places(moved: &[&CharacterRecord]) -> (), characters => moved.iter().map(|it| it.id);
    character_sections(characters: &BTreeSet<CharacterId>) -> BTreeMap<CharacterId, Vec<Section>>;
    character_weights(characters: &BTreeSet<CharacterId>) -> BTreeMap<CharacterId, u64>;
    change_characters(changes: &CharacterChanges) -> (), characters => characters_in(changes);
    insert_world(world: &OpenWorld) -> ();
    lock_world(world: WorldId) -> Option<WorldRecord>;
    advance_world(world: WorldId, epoch: Epoch, seq: u64) -> Option<WorldRecord>;
    update_world(world: &WorldRecord) -> ();
    held_counts(worlds: &BTreeSet<WorldId>) -> BTreeMap<WorldId, u32>;
    entity_page(key: &InstanceKey, after: Option<&SectionKey>, bytes: u64) -> EntityPage;
    change_entities(changes: &EntityChanges) -> (), instances => instances_in(changes);
    delete_entities(key: &InstanceKey, limit: usize) -> bool, instances => [key.clone()];
    insert_commit_part(world: WorldId, index: u32, part: &Bytes) -> ();
    commit_part(world: WorldId, index: u32) -> Option<Bytes>;
    delete_commit_parts(world: WorldId) -> ();
    rules_revision() -> u64;
    raise_rules_revision() -> ();
    plugin_rules(scope: &RuleScope) -> Vec<PluginRule>;
    all_plugin_rules() -> Vec<(RuleScope, PluginRule)>;
    delete_plugin_rules(scope: &RuleScope, name: Option<&str>) -> ();
    delete_problem_rules(world: &WorldRecord) -> ();
    inherit_plugin_rules(world: &WorldRecord) -> ();
    insert_plugin_rule(scope: &RuleScope, rule: &PluginRule) -> ();
    latest_script_versions() -> BTreeMap<String, u32>;
    script_versions(name: &str) -> Vec<u32>;
    script(name: &str, version: Option<u32>) -> Option<Script>;
    insert_script(name: &str, script: &Script) -> ();
}

fn characters_in(changes: &CharacterChanges) -> impl Iterator<Item = CharacterId> {
    let written = changes.sections.keys().map(|(character, _)| character);
    let all = written
        .chain(changes.summaries.keys())
        .chain(&changes.settled);
    all.copied()
}

fn instances_in(changes: &EntityChanges) -> impl Iterator<Item = InstanceKey> {
    let written = changes.sections.keys().map(|(entity, _)| entity);
    written
        .chain(&changes.despawned)
        .map(|(key, _)| key.clone())
}
