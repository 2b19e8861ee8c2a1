//! What a store must do. It holds no rules: it reads, locks and writes rows.

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
};

use async_trait::async_trait;
use bytes::Bytes;
use evershard_protocol::{
    ids::{AccountId, CharacterId, Epoch, NodeId, StoreId, WorldId},
    proto::store::{
        Account, CreateAccount, CreateCharacter, OpenWorld, PluginRule, Script, Section, SectionKey,
    },
};

use crate::{
    NameTables, ServiceTables, UpkeepTables,
    records::{
        Access, CharacterChanges, CharacterFilter, CharacterRecord, EntityChanges, EntityPage,
        InstanceKey, Logins, Ownership, RuleScope, WorldFilter, WorldRecord,
    },
};

/// The store did not do what was asked. If that was to commit, the outcome is unknown.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the store failed: {0}")]
pub struct StoreError(pub String);

/// What a store answers.
pub type Result<T> = std::result::Result<T, StoreError>;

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
///
/// It needs no more than READ COMMITTED, because callers keep to these rules:
/// - Locks are taken on worlds, then on accounts, each in order of id, then on the rules' revision
///   or a discarded instance.
/// - Letters are added only once every lock is taken. Adding one keeps its recipient's row from
///   being deleted, and whoever deletes that row has its account's lock.
/// - A world's lock guards its sections and seats, and of the characters that it holds, their
///   sections, their scores, the taking of their letters, and their accounts' entries.
/// - An account's lock guards which characters it has, and where they are.
/// - What a lock guards is read after the lock is taken.
///
/// A method that takes many rows costs a round trip per batch, and none for no rows. No batch
/// names a row twice.
#[async_trait]
pub trait Transaction: Any + Send {
    /// Makes every write durable.
    async fn commit(self: Box<Self>) -> Result<()>;

    /// The tables of mail, leaderboards, account storage and matches, in this transaction.
    fn services(&mut self) -> &mut dyn ServiceTables;
    /// The rows that say what is to be deleted or counted, in this transaction.
    fn upkeep(&mut self) -> &mut dyn UpkeepTables;

    /// The tables of names, in this transaction.
    fn names(&mut self) -> &mut dyn NameTables;

    /// The id that the store was given when it was made. Its copies have the same.
    async fn store_id(&mut self) -> Result<StoreId>;
    /// Lists a dbmgr, unless it is listed.
    async fn add_dbmgr(&mut self, node: NodeId) -> Result<()>;
    /// Whether a dbmgr is listed.
    async fn has_dbmgr(&mut self, node: NodeId) -> Result<bool>;
    /// Takes a dbmgr off the list.
    async fn remove_dbmgr(&mut self, node: NodeId) -> Result<()>;

    /// Adds an account and returns true, unless its id or its key is taken.
    async fn insert_account(&mut self, id: AccountId, account: &CreateAccount) -> Result<bool>;
    /// The account with this key, or this external key.
    async fn account(&mut self, key: &str) -> Result<Option<Account>>;
    /// Locks those of the accounts that exist, in order, and reads their login numbers.
    async fn lock_accounts(
        &mut self,
        accounts: &BTreeSet<AccountId>,
    ) -> Result<BTreeMap<AccountId, Logins>>;
    /// Writes the login numbers of locked accounts.
    async fn update_logins(&mut self, logins: &[(AccountId, Logins)]) -> Result<()>;
    /// Which logins get in, of an account that exists.
    async fn access(&mut self, account: AccountId) -> Result<Option<Access>>;
    /// Locks an account, and writes why it is banned, or that it is not.
    async fn update_ban(&mut self, account: AccountId, ban: Option<&str>) -> Result<()>;

    /// The character with this key.
    async fn character_with_key(&mut self, key: &str) -> Result<Option<CharacterRecord>>;
    /// Adds a character, unless its key is taken.
    async fn insert_character(&mut self, new: &CreateCharacter) -> Result<Option<CharacterId>>;
    /// Deletes a character, with its sections, scores and reservation. Fails if it has a letter.
    async fn delete_character(&mut self, character: CharacterId) -> Result<()>;
    /// The characters that match.
    async fn characters(
        &mut self,
        filter: CharacterFilter<'_>,
    ) -> Result<BTreeMap<CharacterId, CharacterRecord>>;
    /// The account and the holder of each character that exists.
    async fn ownership(
        &mut self,
        characters: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, Ownership>>;
    /// Writes each character's `place`. Fails if an account would have two held characters.
    async fn update_places(&mut self, characters: &[&CharacterRecord]) -> Result<()>;
    /// The sections of each character that has any, by name.
    async fn character_sections(
        &mut self,
        characters: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, Vec<Section>>>;
    /// What each character that exists weighs in a page: its sections and its account's entries.
    async fn character_weights(
        &mut self,
        characters: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, u64>>;
    /// Writes characters' sections and summaries.
    async fn change_characters(&mut self, changes: &CharacterChanges) -> Result<()>;

    /// Adds an open world at epoch 0, unless one is open with its map and instance.
    async fn insert_world(&mut self, world: &OpenWorld) -> Result<()>;
    /// The open worlds that match.
    async fn open_worlds(
        &mut self,
        filter: WorldFilter<'_>,
    ) -> Result<BTreeMap<WorldId, WorldRecord>>;
    /// Locks and reads a world, open or closed.
    async fn lock_world(&mut self, world: WorldId) -> Result<Option<WorldRecord>>;
    /// In one conditional update: if the world is open at `epoch` and `seq - 1`, locks it, sets
    /// `seq`, empties its verdicts and returns it.
    async fn advance_world(
        &mut self,
        world: WorldId,
        epoch: Epoch,
        seq: u64,
    ) -> Result<Option<WorldRecord>>;
    /// Writes a locked world's `open`, `space`, `epoch`, `seq`, `verdicts`, `terms` and `map_hash`.
    async fn update_world(&mut self, world: &WorldRecord) -> Result<()>;
    /// How many characters each world holds, if any.
    async fn held_counts(&mut self, worlds: &BTreeSet<WorldId>) -> Result<BTreeMap<WorldId, u32>>;
    /// An instance's first sections, or those that follow `after`, up to the one with which they
    /// weigh `bytes`. The order of entities is the store's own, and each one's are by name.
    async fn entity_page(
        &mut self,
        key: &InstanceKey,
        after: Option<&SectionKey>,
        bytes: u64,
    ) -> Result<EntityPage>;
    /// The sections of each entity of an instance, by name, however many there are.
    async fn entity_sections(&mut self, key: &InstanceKey) -> Result<BTreeMap<u64, Vec<Section>>> {
        Ok(self.entity_page(key, None, u64::MAX).await?.sections)
    }
    /// Deletes the despawned entities' sections, then writes the others.
    async fn change_entities(&mut self, changes: &EntityChanges) -> Result<()>;
    /// Deletes about `limit` sections of an instance. True if there were no more than that.
    async fn delete_entities(&mut self, key: &InstanceKey, limit: usize) -> Result<bool>;
    /// Keeps a part of a locked world's next commit, unless it has one of this index.
    async fn insert_commit_part(&mut self, world: WorldId, index: u32, part: &Bytes) -> Result<()>;
    /// A part of a world's next commit.
    async fn commit_part(&mut self, world: WorldId, index: u32) -> Result<Option<Bytes>>;
    /// Deletes the parts of a locked world's next commit.
    async fn delete_commit_parts(&mut self, world: WorldId) -> Result<()>;

    /// The revision of the plugin rules.
    async fn rules_revision(&mut self) -> Result<u64>;
    /// Locks the revision, and with it the rules and the scripts, and adds one to it.
    async fn raise_rules_revision(&mut self) -> Result<()>;
    /// The rules of `scope` and of the scopes that contain it, widest first, with their scripts.
    async fn plugin_rules(&mut self, scope: &RuleScope) -> Result<Vec<PluginRule>>;
    /// Every rule, in the order of their scopes. Their scripts have no source.
    async fn all_plugin_rules(&mut self) -> Result<Vec<(RuleScope, PluginRule)>>;
    /// Deletes one plugin's rules, or every plugin's, in `scope` and the scopes within it.
    async fn delete_plugin_rules(&mut self, scope: &RuleScope, name: Option<&str>) -> Result<()>;
    /// Deletes those of a world's own rules that have a `problem`.
    async fn delete_problem_rules(&mut self, world: &WorldRecord) -> Result<()>;
    /// Gives a world the rules of the closed worlds with its key.
    async fn inherit_plugin_rules(&mut self, world: &WorldRecord) -> Result<()>;
    /// Adds a rule. Its script, if it has one, is stored already, and is no longer noted as unused.
    async fn insert_plugin_rule(&mut self, scope: &RuleScope, rule: &PluginRule) -> Result<()>;
    /// Each script's latest version, by name.
    async fn latest_script_versions(&mut self) -> Result<BTreeMap<String, u32>>;
    /// The numbers of a script's versions, oldest first.
    async fn script_versions(&mut self, name: &str) -> Result<Vec<u32>>;
    /// One version of a script, or the latest.
    async fn script(&mut self, name: &str, version: Option<u32>) -> Result<Option<Script>>;
    /// Adds a version of a script.
    async fn insert_script(&mut self, name: &str, script: &Script) -> Result<()>;
}
