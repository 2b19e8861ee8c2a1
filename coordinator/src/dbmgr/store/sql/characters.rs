use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
use evershard_protocol::{ids::*, pages::ROW_BYTES, proto::store::*};
use evershard_store::{Result, records::*, tables::CharacterTables};

use super::rows::*;
use crate::dbmgr::store::schema::CHARACTERS;

#[async_trait]
impl CharacterTables for Box<dyn Session> {
    async fn insert_character(&mut self, new: &CreateCharacter) -> Result<Option<CharacterId>> {
        let sql = "INSERT INTO characters (account, name_key, name, creation) VALUES (?, ?, ?, ?)
                   ON CONFLICT DO NOTHING RETURNING id";
        let values = values![new.account, &new.key, &new.name, &new.creation];
        Ok(self.ids(sql, &values).await?.pop().map(CharacterId))
    }

    async fn delete_character(&mut self, id: CharacterId) -> Result<()> {
        let sql = "DELETE FROM characters WHERE id = ?";
        self.execute(sql, &values![id]).await
    }

    async fn rename_character(&mut self, id: CharacterId, key: &str, name: &str) -> Result<()> {
        let sql = "UPDATE characters SET name_key = ?, name = ? WHERE id = ?";
        self.execute(sql, &values![key, name, id]).await
    }

    async fn characters(
        &mut self,
        of: CharacterFilter<'_>,
    ) -> Result<ByCharacter<CharacterRecord>> {
        let (column, ids) = match of {
            CharacterFilter::OfAccounts(ids) => ("account", ids.iter().map(|id| id.0).collect()),
            CharacterFilter::OfAccount(account) => ("account", vec![account.0]),
            CharacterFilter::HeldBy(world) => ("holder", vec![world.0]),
            CharacterFilter::Among(ids) => ("id", ids.iter().map(|id| id.0).collect()),
        };
        let columns = CHARACTERS.column_list();
        let sql = format!("SELECT {columns} FROM characters WHERE {column} IN ({{rows}})");
        by_id(&self.among(&sql, ids).await?, CharacterId, character)
    }

    async fn character_ids(&mut self, keys: &[String]) -> Result<BTreeMap<String, CharacterId>> {
        let sql = "SELECT id, name_key FROM characters WHERE name_key IN ({rows})";
        let entry = |row: &Row| Ok((row.text("name_key")?, CharacterId(row.number("id")?)));
        self.among(sql, keys).await?.iter().map(entry).collect()
    }

    async fn ownership(&mut self, ids: &CharacterIds) -> Result<ByCharacter<Ownership>> {
        let sql = "SELECT id, account, holder FROM characters WHERE id IN ({rows})";
        by_id(&self.among(sql, ids).await?, CharacterId, |row| {
            let account = AccountId(row.number("account")?);
            let holder = row.number_or_null("holder")?.map(WorldId);
            Ok(Ownership { account, holder })
        })
    }

    async fn held_counts(&mut self, worlds: &WorldIds) -> Result<ByWorld<u32>> {
        let sql = "SELECT holder AS id, count(*) AS found FROM characters
                   WHERE holder IN ({rows}) GROUP BY holder";
        by_id(&self.among(sql, worlds).await?, WorldId, count)
    }

    async fn update_places(&mut self, characters: &[&CharacterRecord]) -> Result<()> {
        let sql = "UPDATE characters SET holder = column2, destination = column3,
                       last_dungeon = column4, last_public_map = column5, arrival = column6
                   FROM ({rows}) AS batch WHERE id = column1";
        // The unique index is checked row by row, so the released go first.
        for is_held in [false, true] {
            let moved = (characters.iter()).filter(|it| it.place.holder.is_some() == is_held);
            let rows = moved.map(|CharacterRecord { id, place: it, .. }| {
                let (map, dungeon) = (&it.last_public_map, it.last_dungeon);
                values![id, it.holder, it.destination, dungeon, map, &it.arrival]
            });
            self.batch(sql, rows).await?;
        }
        Ok(())
    }

    async fn character_sections(
        &mut self,
        ids: &CharacterIds,
    ) -> Result<ByCharacter<Vec<Section>>> {
        let sql = "SELECT character_id AS id, name, version, data FROM character_sections
                   WHERE character_id IN ({rows}) ORDER BY character_id, name";
        grouped(&self.among(sql, ids).await?, CharacterId, section)
    }

    async fn character_weights(&mut self, ids: &CharacterIds) -> Result<ByCharacter<u64>> {
        let sum = format!("SELECT coalesce(sum(length(data) + {ROW_BYTES}), 0)");
        let sql = format!(
            "SELECT id, CAST(({sum} FROM character_sections WHERE character_id = characters.id)
                 + ({sum} FROM account_entries WHERE account = characters.account) AS BIGINT)
                 AS weight
             FROM characters WHERE id IN ({{rows}})"
        );
        let found = self.among(&sql, ids).await?;
        by_id(&found, CharacterId, |row| row.number("weight"))
    }

    async fn change_characters(&mut self, changes: &CharacterChanges) -> Result<()> {
        let sql = "INSERT INTO character_sections (character_id, name, version, data) {rows}
                   ON CONFLICT (character_id, name)
                   DO UPDATE SET version = excluded.version, data = excluded.data";
        let rows = written(&changes.sections);
        let rows = rows.map(|((id, name), new)| values![id, name, new.version, &new.data]);
        self.batch(sql, rows).await?;

        let sql = "DELETE FROM character_sections
                   WHERE (character_id, name) IN (SELECT * FROM ({rows}) AS batch)";
        let rows = deleted(&changes.sections).map(|(id, name)| values![id, name]);
        self.batch(sql, rows).await?;

        let sql = "UPDATE characters SET summary = column2
                   FROM ({rows}) AS batch WHERE id = column1";
        let rows = changes.summaries.iter().map(|(id, new)| values![id, new]);
        self.batch(sql, rows).await?;

        let sql = "UPDATE characters SET creation = NULL, arrival = column2
                   FROM ({rows}) AS batch WHERE id = column1";
        let rows = changes.settled.iter().map(|id| values![id, b"".as_slice()]);
        self.batch(sql, rows).await.map(drop)
    }
}

fn character(row: &Row) -> Result<CharacterRecord> {
    Ok(CharacterRecord {
        id: CharacterId(row.number("id")?),
        account: AccountId(row.number("account")?),
        name: row.text("name")?,
        summary: row.bytes("summary")?,
        creation: row.bytes_or_null("creation")?.map(Bytes::copy_from_slice),
        place: Place {
            holder: row.number_or_null("holder")?.map(WorldId),
            destination: row.number_or_null("destination")?.map(WorldId),
            last_dungeon: row.number_or_null("last_dungeon")?.map(WorldId),
            last_public_map: row.text("last_public_map")?,
            arrival: row.bytes("arrival")?,
        },
    })
}
