//! The statements, in SQL that both databases speak. None selects `*`: a prepared statement
//! must outlive a column that a newer dbmgr adds.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use bytes::Bytes;
use evershard_protocol::{
    ids::{AccountId, CharacterId, Epoch, NodeId, StoreId, WorldId},
    proto::store::{
        Account, CreateAccount, CreateCharacter, OpenWorld, PluginRule, Script, Section, SectionKey,
    },
};
use evershard_store::{NameTables, Result, ServiceTables, Transaction, UpkeepTables, records::*};
use prost::Message;

use super::{
    Row, Session, Value, pages, rows,
    schema::{CHARACTERS, WORLDS},
};

const NO_BYTES: Value<'static> = Value::Bytes(Some(&[]));

pub struct SqlTransaction(pub Box<dyn Session>);

impl SqlTransaction {
    pub(super) async fn one<T>(
        &mut self,
        sql: &str,
        values: &[Value<'_>],
        read: fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.0.run(sql, values).await?.first().map(read).transpose()
    }

    /// One column of each row that a statement selects.
    pub(super) async fn numbers(
        &mut self,
        sql: &str,
        values: &[Value<'_>],
        column: &str,
    ) -> Result<Vec<u64>> {
        let found = self.0.run(sql, values).await?;
        found.iter().map(|row| row.number(column)).collect()
    }

    pub(super) async fn execute(&mut self, sql: &str, values: &[Value<'_>]) -> Result<()> {
        self.0.run(sql, values).await.map(drop)
    }

    /// Runs a statement that has `{rows}`, with a row for each item.
    pub(super) fn batch<'a, T, const N: usize>(
        &mut self,
        sql: &str,
        items: impl IntoIterator<Item = T>,
        row: fn(T) -> [Value<'a>; N],
    ) -> impl Future<Output = Result<Vec<Row>>> {
        let values: Vec<_> = items.into_iter().flat_map(row).collect();
        async move { self.0.batch(sql, N, &values).await }
    }
}

#[async_trait]
impl Transaction for SqlTransaction {
    async fn commit(self: Box<Self>) -> Result<()> {
        self.0.commit().await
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
        let sql = "SELECT store_id FROM store_identity";
        self.0.number(sql, &[], "store_id").await.map(StoreId)
    }

    async fn add_dbmgr(&mut self, node: NodeId) -> Result<()> {
        let sql = "INSERT INTO dbmgrs (node) VALUES (?) ON CONFLICT DO NOTHING";
        self.execute(sql, &values![node.0]).await
    }

    async fn has_dbmgr(&mut self, node: NodeId) -> Result<bool> {
        let sql = "SELECT node FROM dbmgrs WHERE node = ?";
        Ok(!self.0.run(sql, &values![node.0]).await?.is_empty())
    }

    async fn remove_dbmgr(&mut self, node: NodeId) -> Result<()> {
        let sql = "DELETE FROM dbmgrs WHERE node = ?";
        self.execute(sql, &values![node.0]).await
    }

    async fn insert_account(&mut self, id: AccountId, new: &CreateAccount) -> Result<bool> {
        let sql = "INSERT INTO accounts (id, name_key, name, password_hash) VALUES (?, ?, ?, ?)
                   ON CONFLICT DO NOTHING RETURNING id";
        let values = values![id.0, &new.key, &new.name, &new.password_hash];
        Ok(!self.0.run(sql, &values).await?.is_empty())
    }

    async fn account(&mut self, key: &str) -> Result<Option<Account>> {
        let sql = "SELECT id, password_hash, ban FROM accounts WHERE name_key = ?
                   UNION ALL SELECT id, password_hash, ban FROM accounts WHERE external_key = ?";
        self.one(sql, &values![key, key], rows::account).await
    }

    async fn lock_accounts(
        &mut self,
        accounts: &BTreeSet<AccountId>,
    ) -> Result<BTreeMap<AccountId, Logins>> {
        let sql = "SELECT id, issued_login, entered_login, ended_login FROM accounts
                   WHERE id IN ({rows}) ORDER BY id";
        let sql = format!("{sql} {}", self.0.row_lock());
        let found = self.batch(&sql, accounts, |id| values![id.0]).await?;
        rows::by_id(&found, AccountId, rows::logins)
    }

    async fn update_logins(&mut self, logins: &[(AccountId, Logins)]) -> Result<()> {
        let sql = "UPDATE accounts
                   SET issued_login = column2, entered_login = column3, ended_login = column4
                   FROM ({rows}) AS batch WHERE id = column1";
        self.batch(sql, logins, |(id, new)| {
            values![id.0, new.issued, new.entered, new.ended]
        })
        .await?;
        Ok(())
    }

    async fn access(&mut self, account: AccountId) -> Result<Option<Access>> {
        let sql = "SELECT entered_login, ban FROM accounts WHERE id = ?";
        self.one(sql, &values![account.0], rows::access).await
    }

    async fn update_ban(&mut self, account: AccountId, ban: Option<&str>) -> Result<()> {
        let sql = "UPDATE accounts SET ban = ? WHERE id = ?";
        (self.execute(sql, &[Value::Text(ban), account.0.into()])).await
    }

    async fn character_with_key(&mut self, key: &str) -> Result<Option<CharacterRecord>> {
        let columns = CHARACTERS.column_list();
        let sql = format!("SELECT {columns} FROM characters WHERE name_key = ?");
        self.one(&sql, &values![key], rows::character).await
    }

    async fn insert_character(&mut self, new: &CreateCharacter) -> Result<Option<CharacterId>> {
        let sql = "INSERT INTO characters (account, name_key, name, creation) VALUES (?, ?, ?, ?)
                   ON CONFLICT DO NOTHING RETURNING id";
        let values = values![new.account, &new.key, &new.name, &new.creation];
        let id = self.one(sql, &values, |row| row.number("id")).await?;
        Ok(id.map(CharacterId))
    }

    async fn delete_character(&mut self, character: CharacterId) -> Result<()> {
        let sql = "DELETE FROM characters WHERE id = ?";
        self.execute(sql, &values![character.0]).await
    }

    async fn characters(
        &mut self,
        filter: CharacterFilter<'_>,
    ) -> Result<BTreeMap<CharacterId, CharacterRecord>> {
        let (column, ids) = match filter {
            CharacterFilter::OfAccounts(ids) => ("account", ids.iter().map(|id| id.0).collect()),
            CharacterFilter::HeldBy(world) => ("holder", vec![world.0]),
            CharacterFilter::Among(ids) => ("id", ids.iter().map(|id| id.0).collect()),
        };
        let columns = CHARACTERS.column_list();
        let sql = format!("SELECT {columns} FROM characters WHERE {column} IN ({{rows}})");
        let found = self.batch(&sql, ids, |id| values![id]).await?;
        rows::by_id(&found, CharacterId, rows::character)
    }

    async fn ownership(
        &mut self,
        characters: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, Ownership>> {
        let sql = "SELECT id, account, holder FROM characters WHERE id IN ({rows})";
        let found = self.batch(sql, characters, |id| values![id.0]).await?;
        rows::by_id(&found, CharacterId, rows::ownership)
    }

    async fn update_places(&mut self, characters: &[&CharacterRecord]) -> Result<()> {
        let sql = "UPDATE characters SET holder = column2, destination = column3,
                       last_dungeon = column4, last_public_map = column5, arrival = column6
                   FROM ({rows}) AS batch WHERE id = column1";
        // The unique index is checked row by row, so the released go first.
        let characters = characters.iter().copied();
        let (released, held): (Vec<_>, _) = characters.partition(|c| c.place.holder.is_none());
        for characters in [released, held] {
            self.batch(sql, characters, |CharacterRecord { id, place, .. }| {
                values![
                    id.0,
                    place.holder.map(|world| world.0),
                    place.destination.map(|world| world.0),
                    place.last_dungeon.map(|world| world.0),
                    &place.last_public_map,
                    &place.arrival,
                ]
            })
            .await?;
        }
        Ok(())
    }

    async fn character_sections(
        &mut self,
        characters: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, Vec<Section>>> {
        let sql = "SELECT character_id AS owner, name, version, data FROM character_sections
                   WHERE character_id IN ({rows}) ORDER BY character_id, name";
        let found = self.batch(sql, characters, |id| values![id.0]).await?;
        rows::sections(&found, CharacterId)
    }

    async fn character_weights(
        &mut self,
        characters: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, u64>> {
        pages::character_weights(self, characters).await
    }

    async fn change_characters(&mut self, changes: &CharacterChanges) -> Result<()> {
        let (written, removed) = split(&changes.sections);
        let sql = "INSERT INTO character_sections (character_id, name, version, data) {rows}
                   ON CONFLICT (character_id, name)
                   DO UPDATE SET version = excluded.version, data = excluded.data";
        self.batch(sql, written, |(id, new)| {
            values![id.0, &new.name, new.version, &new.data]
        })
        .await?;

        let sql = "DELETE FROM character_sections
                   WHERE (character_id, name) IN (SELECT * FROM ({rows}) AS batch)";
        self.batch(sql, removed, |(id, name)| values![id.0, name])
            .await?;

        let sql = "UPDATE characters SET summary = column2
                   FROM ({rows}) AS batch WHERE id = column1";
        self.batch(sql, &changes.summaries, |(id, new)| values![id.0, new])
            .await?;

        let sql = "UPDATE characters SET creation = NULL, arrival = column2
                   FROM ({rows}) AS batch WHERE id = column1";
        self.batch(sql, &changes.settled, |id| values![id.0, NO_BYTES])
            .await?;
        Ok(())
    }

    async fn insert_world(&mut self, new: &OpenWorld) -> Result<()> {
        let sql = "INSERT INTO worlds (map, instance, dungeon, space, terms, map_hash)
                   VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
        let terms = new.terms.as_ref().map(Message::encode_to_vec);
        let terms = Value::Bytes(terms.as_deref());
        let (map, instance) = (&new.map, &new.instance);
        let values = values![map, instance, new.dungeon, new.space, terms, new.map_hash];
        self.execute(sql, &values).await
    }

    async fn open_worlds(
        &mut self,
        filter: WorldFilter<'_>,
    ) -> Result<BTreeMap<WorldId, WorldRecord>> {
        let open = format!("SELECT {} FROM worlds WHERE open", WORLDS.column_list());
        let found = match filter {
            WorldFilter::All => self.0.run(&open, &[]).await?,
            WorldFilter::OfMap(map) => self.0.run(&(open + " AND map = ?"), &values![map]).await?,
            WorldFilter::OfInstance(instance) => {
                let sql = open + " AND instance = ?";
                self.0.run(&sql, &values![instance]).await?
            }
            WorldFilter::WithKey(key) => {
                let sql = open + " AND map = ? AND instance = ?";
                self.0.run(&sql, &values![&key.map, &key.instance]).await?
            }
            WorldFilter::Among(worlds) => {
                let sql = open + " AND id IN ({rows})";
                self.batch(&sql, worlds, |id| values![id.0]).await?
            }
        };
        rows::by_id(&found, WorldId, rows::world)
    }

    async fn lock_world(&mut self, world: WorldId) -> Result<Option<WorldRecord>> {
        let (columns, lock) = (WORLDS.column_list(), self.0.row_lock());
        let sql = format!("SELECT {columns} FROM worlds WHERE id = ? {lock}");
        self.one(&sql, &values![world.0], rows::world).await
    }

    async fn advance_world(
        &mut self,
        world: WorldId,
        epoch: Epoch,
        seq: u64,
    ) -> Result<Option<WorldRecord>> {
        let sql = "UPDATE worlds SET seq = seq + 1, verdicts = ?
                   WHERE id = ? AND open AND epoch = ? AND seq + 1 = ?";
        let sql = format!("{sql} RETURNING {}", WORLDS.column_list());
        let values = values![NO_BYTES, world.0, epoch.0, seq];
        self.one(&sql, &values, rows::world).await
    }

    async fn update_world(&mut self, world: &WorldRecord) -> Result<()> {
        let sql = "UPDATE worlds
                   SET open = ?, space = ?, epoch = ?, seq = ?, verdicts = ?, terms = ?, map_hash = ?
                   WHERE id = ?";
        let (id, space, epoch) = (world.id.0, world.space.0, world.epoch.0);
        let terms = world.terms.as_ref().map(Message::encode_to_vec);
        let (verdicts, terms) = (&world.verdicts, Value::Bytes(terms.as_deref()));
        let (seq, map_hash) = (world.seq, world.map_hash);
        let values = values![world.open, space, epoch, seq, verdicts, terms, map_hash, id];
        self.execute(sql, &values).await
    }

    async fn held_counts(&mut self, worlds: &BTreeSet<WorldId>) -> Result<BTreeMap<WorldId, u32>> {
        let sql = "SELECT holder AS id, count(*) AS held FROM characters
                   WHERE holder IN ({rows}) GROUP BY holder";
        let found = self.batch(sql, worlds, |id| values![id.0]).await?;
        rows::by_id(&found, WorldId, |row| Ok(row.number("held")? as u32))
    }

    async fn entity_page(
        &mut self,
        key: &InstanceKey,
        after: Option<&SectionKey>,
        bytes: u64,
    ) -> Result<EntityPage> {
        pages::entities(self, key, after, bytes).await
    }

    async fn change_entities(&mut self, changes: &EntityChanges) -> Result<()> {
        let sql = "DELETE FROM entity_sections
                   WHERE (map, instance, entity) IN (SELECT * FROM ({rows}) AS batch)";
        self.batch(sql, &changes.despawned, |(key, id)| {
            values![&key.map, &key.instance, *id]
        })
        .await?;

        let (written, removed) = split(&changes.sections);
        let sql = "INSERT INTO entity_sections (map, instance, entity, name, version, data) {rows}
                   ON CONFLICT (map, instance, entity, name)
                   DO UPDATE SET version = excluded.version, data = excluded.data";
        self.batch(
            sql,
            written,
            |((InstanceKey { map, instance }, id), new)| {
                values![map, instance, *id, &new.name, new.version, &new.data]
            },
        )
        .await?;

        let sql = "DELETE FROM entity_sections
                   WHERE (map, instance, entity, name) IN (SELECT * FROM ({rows}) AS batch)";
        self.batch(sql, removed, |((key, id), name)| {
            values![&key.map, &key.instance, *id, name]
        })
        .await?;
        Ok(())
    }

    async fn delete_entities(&mut self, key: &InstanceKey, limit: usize) -> Result<bool> {
        pages::delete_entities(self, key, limit).await
    }

    async fn insert_commit_part(&mut self, world: WorldId, index: u32, part: &Bytes) -> Result<()> {
        let sql = "INSERT INTO commit_parts (world, part, data) VALUES (?, ?, ?)
                   ON CONFLICT DO NOTHING";
        self.execute(sql, &values![world.0, index, part]).await
    }

    async fn commit_part(&mut self, world: WorldId, index: u32) -> Result<Option<Bytes>> {
        let sql = "SELECT data FROM commit_parts WHERE world = ? AND part = ?";
        (self.one(sql, &values![world.0, index], |row| row.bytes("data"))).await
    }

    async fn delete_commit_parts(&mut self, world: WorldId) -> Result<()> {
        let sql = "DELETE FROM commit_parts WHERE world = ?";
        self.execute(sql, &values![world.0]).await
    }

    async fn rules_revision(&mut self) -> Result<u64> {
        let sql = "SELECT revision FROM rules_revision";
        self.0.number(sql, &[], "revision").await
    }

    async fn raise_rules_revision(&mut self) -> Result<()> {
        let sql = "UPDATE rules_revision SET revision = revision + 1";
        self.execute(sql, &[]).await
    }

    async fn plugin_rules(&mut self, scope: &RuleScope) -> Result<Vec<PluginRule>> {
        let sql = "SELECT rule.name, enabled, problem, version, source FROM plugin_rules AS rule
                   LEFT JOIN scripts ON scripts.name = rule.name AND version = script_version
                   WHERE map IN ('', ?) AND world IN (0, ?) ORDER BY map, world";
        let values = values![&scope.map, world_column(scope)];
        let found = self.0.run(sql, &values).await?;
        found.iter().map(rows::plugin_rule).collect()
    }

    async fn all_plugin_rules(&mut self) -> Result<Vec<(RuleScope, PluginRule)>> {
        let sql = "SELECT map, world, name, enabled, problem, script_version AS version,
                   CAST('' AS TEXT) AS source FROM plugin_rules ORDER BY map, world, name";
        let entry = |row: &Row| {
            let (map, world) = (row.text("map")?, WorldId::from_field(row.number("world")?));
            Ok((RuleScope { map, world }, rows::plugin_rule(row)?))
        };
        self.0.run(sql, &[]).await?.iter().map(entry).collect()
    }

    async fn delete_plugin_rules(&mut self, scope: &RuleScope, name: Option<&str>) -> Result<()> {
        let sql = "DELETE FROM plugin_rules
                   WHERE ? IN ('', map) AND ? IN (0, world) AND name = coalesce(?, name)";
        let values = values![&scope.map, world_column(scope), Value::Text(name)];
        self.execute(sql, &values).await
    }

    async fn delete_problem_rules(&mut self, world: &WorldRecord) -> Result<()> {
        let sql = "DELETE FROM plugin_rules WHERE map = ? AND world = ? AND problem <> ''";
        (self.execute(sql, &values![&world.key.map, world.id.0])).await
    }

    async fn inherit_plugin_rules(&mut self, world: &WorldRecord) -> Result<()> {
        let sql = "UPDATE plugin_rules SET world = ? WHERE map = ?
                   AND world IN (SELECT id FROM worlds WHERE NOT open AND map = ? AND instance = ?)";
        let InstanceKey { map, instance } = &world.key;
        (self.execute(sql, &values![world.id.0, map, map, instance])).await
    }

    async fn insert_plugin_rule(&mut self, scope: &RuleScope, rule: &PluginRule) -> Result<()> {
        let sql = "INSERT INTO plugin_rules (map, world, name, enabled, script_version, problem)
                   VALUES (?, ?, ?, ?, ?, ?)";
        let (map, world) = (&scope.map, world_column(scope));
        let version = rule.script.as_ref().map(|script| u64::from(script.version));
        let values = values![map, world, &rule.name, rule.enabled, version, &rule.problem];
        self.execute(sql, &values).await?;
        let sql = "DELETE FROM unused_scripts WHERE name = ? AND version = ?";
        self.execute(sql, &values![&rule.name, version]).await
    }

    async fn latest_script_versions(&mut self) -> Result<BTreeMap<String, u32>> {
        let sql = "SELECT name, max(version) AS version FROM scripts GROUP BY name";
        let entry = |row: &Row| Ok((row.text("name")?, row.number("version")? as u32));
        self.0.run(sql, &[]).await?.iter().map(entry).collect()
    }

    async fn script_versions(&mut self, name: &str) -> Result<Vec<u32>> {
        let sql = "SELECT version FROM scripts WHERE name = ? ORDER BY version";
        let found = self.0.run(sql, &values![name]).await?;
        let version = |row: &Row| Ok(row.number("version")? as u32);
        found.iter().map(version).collect()
    }

    async fn script(&mut self, name: &str, version: Option<u32>) -> Result<Option<Script>> {
        let sql = "SELECT version, source FROM scripts WHERE name = ?
                   AND version = coalesce(?, (SELECT max(version) FROM scripts WHERE name = ?))";
        let values = values![name, version.map(u64::from), name];
        self.one(sql, &values, rows::script).await
    }

    async fn insert_script(&mut self, name: &str, script: &Script) -> Result<()> {
        let sql = "INSERT INTO scripts (name, version, source) VALUES (?, ?, ?)";
        let values = values![name, script.version, &script.source];
        self.execute(sql, &values).await
    }
}

fn world_column(scope: &RuleScope) -> u64 {
    scope.world.map_or(0, |id| id.0)
}

/// The sections to write, and the keys of those to delete.
fn split<O>(changes: &SectionChanges<O>) -> (Vec<(&O, &Section)>, Vec<&(O, String)>) {
    let (mut written, mut removed) = (Vec::new(), Vec::new());
    for (key, section) in changes {
        match section {
            Some(section) => written.push((&key.0, section)),
            None => removed.push(key),
        }
    }
    (written, removed)
}
