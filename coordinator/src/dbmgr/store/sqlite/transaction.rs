use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use evershard_shared::{
    ids::{AccountId, CharacterId, Epoch, WorldId},
    proto::store::{
        Account, CreateAccount, CreateCharacter, OpenWorld, PluginRule, Script, Section,
    },
};
use sqlx::{Row, Sqlite, query, query_as, query_scalar};

use super::{batch, rows};
use crate::dbmgr::store::{Result, Transaction, records::*};

pub struct SqliteTransaction(pub sqlx::Transaction<'static, Sqlite>);

#[async_trait]
impl Transaction for SqliteTransaction {
    async fn commit(self: Box<Self>) -> Result<()> {
        Ok(self.0.commit().await?)
    }

    async fn insert_account(&mut self, new: &CreateAccount) -> Result<Option<AccountId>> {
        let sql = "INSERT INTO accounts (name_key, name, password_hash) VALUES (?, ?, ?)
                   ON CONFLICT DO NOTHING RETURNING id";
        let insert = query_scalar(sql).bind(&new.key).bind(&new.name);
        let insert = insert.bind(&new.password_hash);
        Ok(insert.fetch_optional(&mut *self.0).await?.map(AccountId))
    }

    async fn account(&mut self, key: &str) -> Result<Option<Account>> {
        let select = query_as("SELECT id, password_hash FROM accounts WHERE name_key = ?");
        let row = select.bind(key).fetch_optional(&mut *self.0).await?;
        Ok(row.map(|(id, password_hash)| Account { id, password_hash }))
    }

    async fn lock_accounts(
        &mut self,
        accounts: &BTreeSet<AccountId>,
    ) -> Result<BTreeMap<AccountId, Logins>> {
        let sql = "SELECT id, issued_login, entered_login FROM accounts WHERE id IN ({rows})";
        let ids = accounts.iter().map(|id| id.0).collect();
        let found = batch::for_ids(&mut self.0, sql, ids).await?;
        rows::by_id(&found, AccountId, rows::logins)
    }

    async fn update_logins(&mut self, logins: &[(AccountId, Logins)]) -> Result<()> {
        let sql = "UPDATE accounts SET issued_login = column2, entered_login = column3
                   FROM ({rows}) WHERE id = column1";
        batch::run(&mut self.0, sql, logins.to_vec(), |row, (id, logins)| {
            row.push_bind(id.0 as i64)
                .push_bind(logins.issued as i64)
                .push_bind(logins.entered as i64);
        })
        .await?;
        Ok(())
    }

    async fn insert_character(&mut self, new: &CreateCharacter) -> Result<Option<CharacterId>> {
        let sql = "INSERT INTO characters (account, name_key, name, creation) VALUES (?, ?, ?, ?)
                   ON CONFLICT DO NOTHING RETURNING id";
        let insert = query_scalar(sql).bind(new.account as i64).bind(&new.key);
        let insert = insert.bind(&new.name).bind(&new.creation[..]);
        Ok(insert.fetch_optional(&mut *self.0).await?.map(CharacterId))
    }

    async fn delete_character(&mut self, character: CharacterId) -> Result<()> {
        let delete = query("DELETE FROM characters WHERE id = ?").bind(character.0 as i64);
        delete.execute(&mut *self.0).await?;
        Ok(())
    }

    async fn characters(
        &mut self,
        filter: CharacterFilter<'_>,
    ) -> Result<BTreeMap<CharacterId, CharacterRecord>> {
        let (sql, ids) = match filter {
            CharacterFilter::OfAccounts(accounts) => (
                "SELECT * FROM characters WHERE account IN ({rows})",
                accounts.iter().map(|id| id.0).collect(),
            ),
            CharacterFilter::HeldBy(world) => (
                "SELECT * FROM characters WHERE holder IN ({rows})",
                vec![world.0],
            ),
        };
        let found = batch::for_ids(&mut self.0, sql, ids).await?;
        rows::by_id(&found, CharacterId, rows::character)
    }

    async fn ownership(
        &mut self,
        characters: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, Ownership>> {
        let sql = "SELECT id, account, holder FROM characters WHERE id IN ({rows})";
        let ids = characters.iter().map(|id| id.0).collect();
        let found = batch::for_ids(&mut self.0, sql, ids).await?;
        rows::by_id(&found, CharacterId, rows::ownership)
    }

    async fn update_places(&mut self, characters: &[&CharacterRecord]) -> Result<()> {
        let sql = "UPDATE characters SET holder = column2, destination = column3,
                       last_dungeon = column4, last_public_map = column5, arrival = column6
                   FROM ({rows}) WHERE id = column1";
        // The unique index is checked row by row, so the released go first.
        let characters = characters.iter().copied();
        let (released, held): (Vec<_>, _) = characters.partition(|c| c.place.holder.is_none());
        for characters in [released, held] {
            batch::run(&mut self.0, sql, characters, |row, character| {
                let place = &character.place;
                row.push_bind(character.id.0 as i64);
                for world in [place.holder, place.destination, place.last_dungeon] {
                    row.push_bind(world.map(|id| id.0 as i64));
                }
                row.push_bind(&place.last_public_map)
                    .push_bind(&place.arrival[..]);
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
        let ids = characters.iter().map(|id| id.0).collect();
        rows::sections(&batch::for_ids(&mut self.0, sql, ids).await?, CharacterId)
    }

    async fn change_characters(&mut self, changes: &CharacterChanges) -> Result<()> {
        let (written, removed) = split(&changes.sections);
        let sql = "INSERT INTO character_sections (character_id, name, version, data) {rows}
                   ON CONFLICT DO UPDATE SET version = excluded.version, data = excluded.data";
        batch::run(&mut self.0, sql, written, |row, (id, section)| {
            row.push_bind(id.0 as i64)
                .push_bind(&section.name)
                .push_bind(section.version)
                .push_bind(&section.data[..]);
        })
        .await?;

        let sql = "DELETE FROM character_sections
                   WHERE (character_id, name) IN (SELECT * FROM ({rows}))";
        batch::run(&mut self.0, sql, removed, |row, (id, name)| {
            row.push_bind(id.0 as i64).push_bind(name);
        })
        .await?;

        let sql = "UPDATE characters SET summary = column2 FROM ({rows}) WHERE id = column1";
        let summaries = changes.summaries.iter().collect();
        batch::run(&mut self.0, sql, summaries, |row, (id, summary)| {
            row.push_bind(id.0 as i64).push_bind(&summary[..]);
        })
        .await?;

        let sql = "UPDATE characters SET creation = NULL, arrival = x'' WHERE id IN ({rows})";
        let settled = changes.settled.iter().map(|id| id.0).collect();
        batch::for_ids(&mut self.0, sql, settled).await?;
        Ok(())
    }

    async fn insert_world(&mut self, new: &OpenWorld) -> Result<()> {
        let sql = "INSERT INTO worlds (map, instance, dungeon, space) VALUES (?, ?, ?, ?)
                   ON CONFLICT DO NOTHING";
        let insert = query(sql).bind(&new.map).bind(&new.instance);
        let insert = insert.bind(new.dungeon).bind(new.space as i64);
        insert.execute(&mut *self.0).await?;
        Ok(())
    }

    async fn open_worlds(
        &mut self,
        filter: WorldFilter<'_>,
    ) -> Result<BTreeMap<WorldId, WorldRecord>> {
        let select = match filter {
            WorldFilter::All => query("SELECT * FROM worlds WHERE open"),
            WorldFilter::OfMap(map) => {
                query("SELECT * FROM worlds WHERE open AND map = ?").bind(map)
            }
            WorldFilter::WithKey(key) => {
                let sql = "SELECT * FROM worlds WHERE open AND map = ? AND instance = ?";
                query(sql).bind(&key.map).bind(&key.instance)
            }
            WorldFilter::Among(worlds) => {
                let sql = "SELECT * FROM worlds WHERE id IN ({rows}) AND open";
                let ids = worlds.iter().map(|id| id.0).collect();
                let found = batch::for_ids(&mut self.0, sql, ids).await?;
                return rows::by_id(&found, WorldId, rows::world);
            }
        };
        rows::by_id(&select.fetch_all(&mut *self.0).await?, WorldId, rows::world)
    }

    async fn lock_world(&mut self, world: WorldId) -> Result<Option<WorldRecord>> {
        let select = query("SELECT * FROM worlds WHERE id = ?").bind(world.0 as i64);
        let row = select.fetch_optional(&mut *self.0).await?;
        row.as_ref().map(rows::world).transpose()
    }

    async fn advance_world(
        &mut self,
        world: WorldId,
        epoch: Epoch,
        seq: u64,
    ) -> Result<Option<WorldRecord>> {
        let sql = "UPDATE worlds SET seq = seq + 1, verdicts = x''
                   WHERE id = ? AND open AND epoch = ? AND seq + 1 = ? RETURNING *";
        let update = query(sql).bind(world.0 as i64).bind(epoch.0 as i64);
        let row = update.bind(seq as i64).fetch_optional(&mut *self.0).await?;
        row.as_ref().map(rows::world).transpose()
    }

    async fn update_world(&mut self, world: &WorldRecord) -> Result<()> {
        query(
            "UPDATE worlds SET open = ?, space = ?, epoch = ?, seq = ?, verdicts = ? WHERE id = ?",
        )
        .bind(world.open)
        .bind(world.space.0 as i64)
        .bind(world.epoch.0 as i64)
        .bind(world.seq as i64)
        .bind(&world.verdicts[..])
        .bind(world.id.0 as i64)
        .execute(&mut *self.0)
        .await?;
        Ok(())
    }

    async fn held_counts(&mut self, worlds: &BTreeSet<WorldId>) -> Result<BTreeMap<WorldId, u32>> {
        let sql = "SELECT holder AS id, count(*) AS held FROM characters
                   WHERE holder IN ({rows}) GROUP BY holder";
        let ids = worlds.iter().map(|id| id.0).collect();
        let found = batch::for_ids(&mut self.0, sql, ids).await?;
        rows::by_id(&found, WorldId, |row| Ok(row.try_get("held")?))
    }

    async fn entity_sections(&mut self, key: &InstanceKey) -> Result<BTreeMap<u64, Vec<Section>>> {
        let sql = "SELECT entity AS owner, name, version, data FROM entity_sections
                   WHERE map = ? AND instance = ? ORDER BY entity, name";
        let select = query(sql).bind(&key.map).bind(&key.instance);
        rows::sections(&select.fetch_all(&mut *self.0).await?, u64::from)
    }

    async fn change_entities(&mut self, changes: &EntityChanges) -> Result<()> {
        let sql = "DELETE FROM entity_sections
                   WHERE (map, instance, entity) IN (SELECT * FROM ({rows}))";
        let despawned = changes.despawned.iter().collect();
        batch::run(&mut self.0, sql, despawned, |row, (key, entity)| {
            row.push_bind(&key.map)
                .push_bind(&key.instance)
                .push_bind(*entity as i64);
        })
        .await?;

        let (written, removed) = split(&changes.sections);
        let sql = "INSERT INTO entity_sections (map, instance, entity, name, version, data) {rows}
                   ON CONFLICT DO UPDATE SET version = excluded.version, data = excluded.data";
        batch::run(&mut self.0, sql, written, |row, ((key, id), section)| {
            row.push_bind(&key.map)
                .push_bind(&key.instance)
                .push_bind(*id as i64)
                .push_bind(&section.name)
                .push_bind(section.version)
                .push_bind(&section.data[..]);
        })
        .await?;

        let sql = "DELETE FROM entity_sections
                   WHERE (map, instance, entity, name) IN (SELECT * FROM ({rows}))";
        batch::run(&mut self.0, sql, removed, |row, ((key, id), name)| {
            row.push_bind(&key.map)
                .push_bind(&key.instance)
                .push_bind(*id as i64)
                .push_bind(name);
        })
        .await?;
        Ok(())
    }

    async fn delete_entities(&mut self, key: &InstanceKey) -> Result<()> {
        let sql = "DELETE FROM entity_sections WHERE map = ? AND instance = ?";
        let delete = query(sql).bind(&key.map).bind(&key.instance);
        delete.execute(&mut *self.0).await?;
        Ok(())
    }

    async fn rules_revision(&mut self) -> Result<u64> {
        let select = query_scalar("SELECT revision FROM rules_revision");
        Ok(select.fetch_one(&mut *self.0).await?)
    }

    async fn raise_rules_revision(&mut self) -> Result<()> {
        let update = query("UPDATE rules_revision SET revision = revision + 1");
        update.execute(&mut *self.0).await?;
        Ok(())
    }

    async fn plugin_rules(&mut self, scope: &RuleScope) -> Result<Vec<PluginRule>> {
        let sql = "SELECT rule.name, enabled, problem, version, source FROM plugin_rules AS rule
                   LEFT JOIN scripts ON scripts.name = rule.name AND version = script_version
                   WHERE map IN ('', ?) AND world IN (0, ?) ORDER BY map, world";
        let select = query(sql).bind(&scope.map).bind(world_column(scope));
        let found = select.fetch_all(&mut *self.0).await?;
        found.iter().map(rows::plugin_rule).collect()
    }

    async fn delete_plugin_rules(&mut self, scope: &RuleScope, name: Option<&str>) -> Result<()> {
        let sql = "DELETE FROM plugin_rules
                   WHERE ? IN ('', map) AND ? IN (0, world) AND name = coalesce(?, name)";
        let delete = query(sql).bind(&scope.map).bind(world_column(scope));
        delete.bind(name).execute(&mut *self.0).await?;
        Ok(())
    }

    async fn insert_plugin_rule(&mut self, scope: &RuleScope, rule: &PluginRule) -> Result<()> {
        let sql = "INSERT INTO plugin_rules (map, world, name, enabled, script_version, problem)
                   VALUES (?, ?, ?, ?, ?, ?)";
        query(sql)
            .bind(&scope.map)
            .bind(world_column(scope))
            .bind(&rule.name)
            .bind(rule.enabled)
            .bind(rule.script.as_ref().map(|script| script.version))
            .bind(&rule.problem)
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }

    async fn scripts(&mut self, name: &str) -> Result<Vec<Script>> {
        let select = query("SELECT version, source FROM scripts WHERE name = ? ORDER BY version");
        let found = select.bind(name).fetch_all(&mut *self.0).await?;
        found.iter().map(rows::script).collect()
    }

    async fn script(&mut self, name: &str, version: Option<u32>) -> Result<Option<Script>> {
        let sql = "SELECT version, source FROM scripts
                   WHERE name = ? AND version = coalesce(?, version) ORDER BY version DESC LIMIT 1";
        let select = query(sql).bind(name).bind(version);
        let row = select.fetch_optional(&mut *self.0).await?;
        row.as_ref().map(rows::script).transpose()
    }

    async fn insert_script(&mut self, name: &str, script: &Script) -> Result<()> {
        let insert = query("INSERT INTO scripts (name, version, source) VALUES (?, ?, ?)");
        let insert = insert.bind(name).bind(script.version).bind(&script.source);
        insert.execute(&mut *self.0).await?;
        Ok(())
    }
}

fn world_column(scope: &RuleScope) -> i64 {
    scope.world.map_or(0, |id| id.0 as i64)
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
