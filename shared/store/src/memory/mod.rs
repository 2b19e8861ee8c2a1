mod names;
mod services;
mod upkeep;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use bytes::Bytes;
use evershard_protocol::{
    ids::{AccountId, CharacterId, Epoch, NodeId, StoreId, WorldId},
    pages::ROW_BYTES,
    proto::store::{
        Account, AccountEntry, CreateAccount, CreateCharacter, GrantLetter, Letter, OpenWorld,
        PluginRule, Script, Section, SectionKey,
    },
};
use futures_util::lock::{Mutex, OwnedMutexGuard};

use super::{
    NameOwner, NameTables, Result, ServiceTables, Store, StoreError, Transaction, UpkeepTables,
    records::*,
};

/// A store that needs no thread and no file, for tests on paused time. Clones share their
/// data, so a dbmgr can be restarted on it. Transactions take turns.
#[derive(Clone)]
pub struct MemoryStore {
    id: StoreId,
    tables: Arc<Mutex<Tables>>,
}

impl MemoryStore {
    /// An empty store with this id.
    pub fn new(id: StoreId) -> Self {
        let tables = Arc::default();
        Self { id, tables }
    }

    /// A backup: it has the same id and data, and shares no later write.
    pub async fn copy(&self) -> Self {
        let tables = Arc::new(Mutex::new(self.tables.lock().await.clone()));
        Self { tables, ..*self }
    }
}

/// Always has the same id, so that a simulation repeats.
impl Default for MemoryStore {
    fn default() -> Self {
        Self::new(StoreId(1))
    }
}

#[derive(Clone, Default)]
struct Tables {
    dbmgrs: BTreeMap<NodeId, ()>,
    counters: BTreeMap<Counter, u64>,
    accounts: BTreeMap<String, Account>,
    account_names: BTreeMap<AccountId, String>,
    external_keys: BTreeMap<String, AccountId>,
    skeletons: BTreeMap<u64, NameOwner>,
    logins: BTreeMap<AccountId, Logins>,
    character_keys: BTreeMap<String, CharacterId>,
    characters: BTreeMap<CharacterId, CharacterRecord>,
    character_sections: BTreeMap<(CharacterId, String), Section>,
    worlds: BTreeMap<WorldId, WorldRecord>,
    entity_sections: BTreeMap<(EntityKey, String), Section>,
    commit_parts: BTreeMap<(WorldId, u32), Bytes>,
    discarded: BTreeMap<InstanceKey, ()>,
    letters: BTreeMap<u64, Letter>,
    account_letters: BTreeMap<(AccountId, u64), Letter>,
    grants: BTreeMap<String, GrantLetter>,
    scores: BTreeMap<ScoreKey, Reached>,
    account_entries: BTreeMap<(AccountId, String), AccountEntry>,
    reservations: BTreeMap<CharacterId, Reservation>,
    plugin_rules: BTreeMap<(RuleScope, String), PluginRule>,
    scripts: BTreeMap<(String, u32), Script>,
    /// With when each was noted or made.
    unused_scripts: BTreeMap<(String, u32), u64>,
    new_guests: BTreeMap<AccountId, u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Counter {
    Characters,
    Worlds,
    Letters,
    RulesRevision,
}

#[async_trait]
impl Store for MemoryStore {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(MemoryTransaction {
            store: self.id,
            tables: self.tables.clone().lock_owned().await,
            undo: Vec::new(),
        }))
    }

    async fn snapshot(&self) -> Result<Box<dyn Transaction>> {
        self.begin().await
    }

    async fn close(&self) {
        drop(self.tables.lock().await);
    }
}

struct MemoryTransaction {
    store: StoreId,
    tables: OwnedMutexGuard<Tables>,
    undo: Vec<Box<dyn FnOnce(&mut Tables) + Send>>,
}

type Table<K, V> = fn(&mut Tables) -> &mut BTreeMap<K, V>;

impl MemoryTransaction {
    /// Writes or deletes a row. Every write comes through here, so every write can be undone.
    fn set<K, V>(&mut self, table: Table<K, V>, key: K, row: Option<V>)
    where
        K: Ord + Clone + Send + 'static,
        V: Send + 'static,
    {
        let swap = move |tables: &mut Tables, key: K, row| match row {
            Some(row) => table(tables).insert(key, row),
            None => table(tables).remove(&key),
        };
        let before = swap(&mut self.tables, key.clone(), row);
        self.undo
            .push(Box::new(move |tables| drop(swap(tables, key, before))));
    }

    fn delete_where<K, V>(&mut self, table: Table<K, V>, doomed: impl Fn(&K, &V) -> bool)
    where
        K: Ord + Clone + Send + 'static,
        V: Send + 'static,
    {
        let rows = table(&mut self.tables).iter();
        let rows = rows.filter(|(key, row)| doomed(key, row));
        for key in rows.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.set(table, key, None);
        }
    }

    fn raise(&mut self, counter: Counter) -> u64 {
        let next = self.tables.counters.get(&counter).unwrap_or(&0) + 1;
        self.set(|t| &mut t.counters, counter, Some(next));
        next
    }

    fn edit_character(&mut self, id: CharacterId, edit: impl FnOnce(&mut CharacterRecord)) {
        if let Some(mut character) = self.tables.characters.get(&id).cloned() {
            edit(&mut character);
            self.set(|t| &mut t.characters, id, Some(character));
        }
    }
}

impl Drop for MemoryTransaction {
    fn drop(&mut self) {
        while let Some(undo) = self.undo.pop() {
            undo(&mut self.tables);
        }
    }
}

#[async_trait]
impl Transaction for MemoryTransaction {
    async fn commit(mut self: Box<Self>) -> Result<()> {
        self.undo.clear();
        Ok(())
    }

    fn services(&mut self) -> &mut dyn ServiceTables {
        self
    }

    fn names(&mut self) -> &mut dyn NameTables {
        self
    }

    fn upkeep(&mut self) -> &mut dyn UpkeepTables {
        self
    }

    async fn store_id(&mut self) -> Result<StoreId> {
        Ok(self.store)
    }

    async fn add_dbmgr(&mut self, node: NodeId) -> Result<()> {
        self.set(|t| &mut t.dbmgrs, node, Some(()));
        Ok(())
    }

    async fn has_dbmgr(&mut self, node: NodeId) -> Result<bool> {
        Ok(self.tables.dbmgrs.contains_key(&node))
    }

    async fn remove_dbmgr(&mut self, node: NodeId) -> Result<()> {
        self.set(|t| &mut t.dbmgrs, node, None);
        Ok(())
    }

    async fn insert_account(&mut self, id: AccountId, new: &CreateAccount) -> Result<bool> {
        if self.tables.accounts.contains_key(&new.key) || self.tables.logins.contains_key(&id) {
            return Ok(false);
        }
        let account = Account {
            id: id.0,
            password_hash: new.password_hash.clone(),
            ban: None,
        };
        self.set(|t| &mut t.accounts, new.key.clone(), Some(account));
        self.set(|t| &mut t.account_names, id, Some(new.name.clone()));
        self.set(|t| &mut t.logins, id, Some(Logins::default()));
        Ok(true)
    }

    async fn account(&mut self, key: &str) -> Result<Option<Account>> {
        let accounts = &self.tables.accounts;
        let found = match self.tables.external_keys.get(key) {
            Some(id) => accounts.values().find(|account| account.id == id.0),
            None => accounts.get(key),
        };
        Ok(found.cloned())
    }

    async fn lock_accounts(
        &mut self,
        accounts: &BTreeSet<AccountId>,
    ) -> Result<BTreeMap<AccountId, Logins>> {
        let read = |id: &AccountId| Some((*id, *self.tables.logins.get(id)?));
        Ok(accounts.iter().filter_map(read).collect())
    }

    async fn update_logins(&mut self, logins: &[(AccountId, Logins)]) -> Result<()> {
        for &(id, logins) in logins {
            self.set(|t| &mut t.logins, id, Some(logins));
        }
        Ok(())
    }

    async fn access(&mut self, id: AccountId) -> Result<Option<Access>> {
        let account = self.tables.accounts.values().find(|any| any.id == id.0);
        let both = account.zip(self.tables.logins.get(&id));
        Ok(both.map(|(account, logins)| Access {
            entered_login: logins.entered,
            ban: account.ban.clone(),
        }))
    }

    async fn update_ban(&mut self, id: AccountId, ban: Option<&str>) -> Result<()> {
        if let Some((key, account)) = self.tables.accounts.iter().find(|(_, any)| any.id == id.0) {
            let (key, mut account) = (key.clone(), account.clone());
            account.ban = ban.map(str::to_owned);
            self.set(|t| &mut t.accounts, key, Some(account));
        }
        Ok(())
    }

    async fn character_with_key(&mut self, key: &str) -> Result<Option<CharacterRecord>> {
        let id = self.tables.character_keys.get(key);
        Ok(id.and_then(|id| self.tables.characters.get(id)).cloned())
    }

    async fn insert_character(&mut self, new: &CreateCharacter) -> Result<Option<CharacterId>> {
        if self.tables.character_keys.contains_key(&new.key) {
            return Ok(None);
        }
        let id = CharacterId(self.raise(Counter::Characters));
        let character = CharacterRecord {
            id,
            account: AccountId(new.account),
            name: new.name.clone(),
            summary: Bytes::new(),
            creation: Some(new.creation.clone()),
            place: Place::default(),
        };
        self.set(|t| &mut t.character_keys, new.key.clone(), Some(id));
        self.set(|t| &mut t.characters, id, Some(character));
        Ok(Some(id))
    }

    async fn delete_character(&mut self, id: CharacterId) -> Result<()> {
        if self.tables.letters.values().any(|it| it.recipient == id.0) {
            return Err(StoreError("the character has a letter".into()));
        }
        self.set(|t| &mut t.characters, id, None);
        self.set(|t| &mut t.reservations, id, None);
        self.delete_where(|t| &mut t.scores, |key, _| key.0 == id);
        self.delete_where(
            |t| &mut t.skeletons,
            |_, it| *it == NameOwner::Character(id),
        );
        self.delete_where(|t| &mut t.character_keys, |_, owner| *owner == id);
        self.delete_where(|t| &mut t.character_sections, |key, _| key.0 == id);
        Ok(())
    }

    async fn characters(
        &mut self,
        filter: CharacterFilter<'_>,
    ) -> Result<BTreeMap<CharacterId, CharacterRecord>> {
        let all = self.tables.characters.values();
        let matching = all.filter(|character| match filter {
            CharacterFilter::OfAccounts(accounts) => accounts.contains(&character.account),
            CharacterFilter::HeldBy(world) => character.place.holder == Some(world),
            CharacterFilter::Among(characters) => characters.contains(&character.id),
        });
        Ok(matching.map(|found| (found.id, found.clone())).collect())
    }

    async fn ownership(
        &mut self,
        characters: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, Ownership>> {
        let read = |id: &CharacterId| {
            let character = self.tables.characters.get(id)?;
            let (account, holder) = (character.account, character.place.holder);
            Some((*id, Ownership { account, holder }))
        };
        Ok(characters.iter().filter_map(read).collect())
    }

    async fn update_places(&mut self, characters: &[&CharacterRecord]) -> Result<()> {
        for moved in characters {
            self.edit_character(moved.id, |stored| stored.place = moved.place.clone());
        }
        let accounts: BTreeSet<_> = characters.iter().map(|moved| moved.account).collect();
        let mut holding = BTreeSet::new();
        let all = self.tables.characters.values();
        let mut held = all.filter(|c| c.place.holder.is_some() && accounts.contains(&c.account));
        if held.all(|character| holding.insert(character.account)) {
            return Ok(());
        }
        Err(StoreError("an account has two held characters".into()))
    }

    async fn character_sections(
        &mut self,
        characters: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, Vec<Section>>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for &id in characters {
            let onwards = self.tables.character_sections.range((id, String::new())..);
            for (_, section) in onwards.take_while(|(key, _)| key.0 == id) {
                found.entry(id).or_default().push(section.clone());
            }
        }
        Ok(found)
    }

    async fn character_weights(
        &mut self,
        characters: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, u64>> {
        let owners = self.ownership(characters).await?;
        let accounts = owners.values().map(|owner| owner.account).collect();
        let entries = self.account_entries(&accounts).await?;
        let sections = self.character_sections(characters).await?;
        let weights = owners.into_iter().map(|(id, owner)| {
            let sections = sections.get(&id).into_iter().flatten().map(|it| &it.data);
            let entries = entries.get(&owner.account).into_iter().flatten();
            let rows = sections.chain(entries.map(|it| &it.data));
            (id, rows.map(|data| data.len() as u64 + ROW_BYTES).sum())
        });
        Ok(weights.collect())
    }

    async fn change_characters(&mut self, changes: &CharacterChanges) -> Result<()> {
        for (key, section) in &changes.sections {
            self.set(|t| &mut t.character_sections, key.clone(), section.clone());
        }
        for (&id, summary) in &changes.summaries {
            self.edit_character(id, |character| character.summary = summary.clone());
        }
        for &id in &changes.settled {
            self.edit_character(id, |character| {
                character.creation = None;
                character.place.arrival.clear();
            });
        }
        Ok(())
    }

    async fn insert_world(&mut self, new: &OpenWorld) -> Result<()> {
        let key = InstanceKey {
            map: new.map.clone(),
            instance: new.instance.clone(),
        };
        if self.tables.worlds.values().any(|w| w.open && w.key == key) {
            return Ok(());
        }
        let world = WorldRecord {
            id: WorldId(self.raise(Counter::Worlds)),
            key,
            dungeon: new.dungeon,
            open: true,
            space: NodeId(new.space),
            epoch: Epoch(0),
            seq: 0,
            terms: new.terms.clone(),
            map_hash: new.map_hash,
            verdicts: Bytes::new(),
        };
        self.update_world(&world).await
    }

    async fn open_worlds(
        &mut self,
        filter: WorldFilter<'_>,
    ) -> Result<BTreeMap<WorldId, WorldRecord>> {
        let open = self.tables.worlds.values().filter(|world| world.open);
        let matching = open.filter(|world| match filter {
            WorldFilter::All => true,
            WorldFilter::OfMap(map) => world.key.map == map,
            WorldFilter::OfInstance(instance) => world.key.instance == instance,
            WorldFilter::WithKey(key) => world.key == *key,
            WorldFilter::Among(worlds) => worlds.contains(&world.id),
        });
        Ok(matching.map(|world| (world.id, world.clone())).collect())
    }

    async fn lock_world(&mut self, world: WorldId) -> Result<Option<WorldRecord>> {
        Ok(self.tables.worlds.get(&world).cloned())
    }

    async fn advance_world(
        &mut self,
        world: WorldId,
        epoch: Epoch,
        seq: u64,
    ) -> Result<Option<WorldRecord>> {
        let world = self.tables.worlds.get(&world);
        let Some(world) = world.filter(|w| w.open && w.epoch == epoch && w.seq + 1 == seq) else {
            return Ok(None);
        };
        let world = WorldRecord {
            seq,
            verdicts: Bytes::new(),
            ..world.clone()
        };
        self.update_world(&world).await?;
        Ok(Some(world))
    }

    async fn update_world(&mut self, world: &WorldRecord) -> Result<()> {
        self.set(|t| &mut t.worlds, world.id, Some(world.clone()));
        Ok(())
    }

    async fn held_counts(&mut self, worlds: &BTreeSet<WorldId>) -> Result<BTreeMap<WorldId, u32>> {
        let mut counts = BTreeMap::new();
        let characters = self.tables.characters.values();
        let holders = characters.filter_map(|character| character.place.holder);
        for holder in holders.filter(|holder| worlds.contains(holder)) {
            *counts.entry(holder).or_default() += 1;
        }
        Ok(counts)
    }

    async fn entity_page(
        &mut self,
        key: &InstanceKey,
        after: Option<&SectionKey>,
        bytes: u64,
    ) -> Result<EntityPage> {
        let start = after.cloned().unwrap_or_default();
        let start = ((key.clone(), start.entity), start.name);
        let onwards = self.tables.entity_sections.range(&start..);
        let onwards = onwards.skip_while(|(place, _)| after.is_some() && **place == start);
        let mut onwards = (onwards.take_while(|(place, _)| place.0.0 == *key)).peekable();
        let (mut page, mut weight) = (EntityPage::default(), 0);
        while let Some((((_, entity), name), section)) = onwards.next() {
            let sections = page.sections.entry(*entity).or_default();
            sections.push(section.clone());
            weight += section.data.len() as u64 + ROW_BYTES;
            if weight >= bytes && onwards.peek().is_some() {
                let (entity, name) = (*entity, name.clone());
                page.more_after = Some(SectionKey { entity, name });
                break;
            }
        }
        Ok(page)
    }

    async fn change_entities(&mut self, changes: &EntityChanges) -> Result<()> {
        if !changes.despawned.is_empty() {
            self.delete_where(
                |t| &mut t.entity_sections,
                |(entity, _), _| changes.despawned.contains(entity),
            );
        }
        for (key, section) in &changes.sections {
            self.set(|t| &mut t.entity_sections, key.clone(), section.clone());
        }
        Ok(())
    }

    async fn delete_entities(&mut self, key: &InstanceKey, limit: usize) -> Result<bool> {
        let onwards = (self.tables.entity_sections).range(((key.clone(), 0), String::new())..);
        let places = onwards.map(|(place, _)| place.clone());
        let places = places.take_while(|place| place.0.0 == *key);
        let places: Vec<_> = places.take(limit + 1).collect();
        let were_all = places.len() <= limit;
        for place in places {
            self.set(|t| &mut t.entity_sections, place, None);
        }
        Ok(were_all)
    }

    async fn insert_commit_part(&mut self, world: WorldId, index: u32, part: &Bytes) -> Result<()> {
        if !self.tables.commit_parts.contains_key(&(world, index)) {
            self.set(|t| &mut t.commit_parts, (world, index), Some(part.clone()));
        }
        Ok(())
    }

    async fn commit_part(&mut self, world: WorldId, index: u32) -> Result<Option<Bytes>> {
        Ok(self.tables.commit_parts.get(&(world, index)).cloned())
    }

    async fn delete_commit_parts(&mut self, world: WorldId) -> Result<()> {
        self.delete_where(|t| &mut t.commit_parts, |key, _| key.0 == world);
        Ok(())
    }

    async fn rules_revision(&mut self) -> Result<u64> {
        let revision = self.tables.counters.get(&Counter::RulesRevision);
        Ok(revision.copied().unwrap_or(0))
    }

    async fn raise_rules_revision(&mut self) -> Result<()> {
        self.raise(Counter::RulesRevision);
        Ok(())
    }

    async fn plugin_rules(&mut self, scope: &RuleScope) -> Result<Vec<PluginRule>> {
        let all = self.tables.plugin_rules.iter();
        let applying = all.filter(|((wider, _), _)| wider.contains(scope));
        Ok(applying.map(|(_, rule)| rule.clone()).collect())
    }

    async fn all_plugin_rules(&mut self) -> Result<Vec<(RuleScope, PluginRule)>> {
        let all = self.tables.plugin_rules.iter().map(|((scope, _), rule)| {
            let mut rule = rule.clone();
            rule.script.iter_mut().for_each(|it| it.source.clear());
            (scope.clone(), rule)
        });
        Ok(all.collect())
    }

    async fn delete_plugin_rules(&mut self, scope: &RuleScope, name: Option<&str>) -> Result<()> {
        self.delete_where(
            |t| &mut t.plugin_rules,
            |(within, plugin), _| scope.contains(within) && name.is_none_or(|name| name == plugin),
        );
        Ok(())
    }

    async fn delete_problem_rules(&mut self, world: &WorldRecord) -> Result<()> {
        self.delete_where(
            |t| &mut t.plugin_rules,
            |(scope, _), rule| scope.world == Some(world.id) && !rule.problem.is_empty(),
        );
        Ok(())
    }

    async fn inherit_plugin_rules(&mut self, world: &WorldRecord) -> Result<()> {
        for (key, rule) in self.tables.plugin_rules.clone() {
            let owner = key.0.world.and_then(|id| self.tables.worlds.get(&id));
            if owner.is_some_and(|owner| !owner.open && owner.key == world.key) {
                self.set(|t| &mut t.plugin_rules, key, None);
                (self.insert_plugin_rule(&RuleScope::of_world(world), &rule)).await?;
            }
        }
        Ok(())
    }

    async fn insert_plugin_rule(&mut self, scope: &RuleScope, rule: &PluginRule) -> Result<()> {
        let key = (scope.clone(), rule.name.clone());
        self.set(|t| &mut t.plugin_rules, key, Some(rule.clone()));
        if let Some(script) = &rule.script {
            let key = (rule.name.clone(), script.version);
            self.set(|t| &mut t.unused_scripts, key, None);
        }
        Ok(())
    }

    async fn latest_script_versions(&mut self) -> Result<BTreeMap<String, u32>> {
        let mut latest = BTreeMap::new();
        latest.extend(self.tables.scripts.keys().cloned());
        Ok(latest)
    }

    async fn script_versions(&mut self, name: &str) -> Result<Vec<u32>> {
        let versions = (name.to_owned(), 0)..=(name.to_owned(), u32::MAX);
        let scripts = self.tables.scripts.range(versions);
        Ok(scripts.map(|(_, script)| script.version).collect())
    }

    async fn script(&mut self, name: &str, version: Option<u32>) -> Result<Option<Script>> {
        let version = version.or(self.script_versions(name).await?.pop());
        let key = version.map(|version| (name.to_owned(), version));
        Ok(key.and_then(|key| self.tables.scripts.get(&key)).cloned())
    }

    async fn insert_script(&mut self, name: &str, script: &Script) -> Result<()> {
        let key = (name.to_owned(), script.version);
        self.set(|t| &mut t.scripts, key, Some(script.clone()));
        Ok(())
    }
}
