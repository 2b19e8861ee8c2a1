use async_trait::async_trait;
use bytes::Bytes;
use evershard_protocol::{ids::*, pages::ROW_BYTES, proto::store::*};
use evershard_store::{Result, StoreError, records::*, tables::WorldTables};
use prost::Message;

use super::rows::*;
use crate::dbmgr::store::schema::WORLDS;

#[async_trait]
impl WorldTables for Box<dyn Session> {
    async fn insert_world(&mut self, new: &OpenWorld) -> Result<()> {
        let sql = "INSERT INTO worlds (map, instance, dungeon, space, terms, map_hash)
                   VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
        let terms = &new.terms.as_ref().map(Message::encode_to_vec);
        let (map, instance) = (&new.map, &new.instance);
        let values = values![map, instance, new.dungeon, new.space, terms, new.map_hash];
        self.execute(sql, &values).await
    }

    async fn open_worlds(&mut self, filter: WorldFilter<'_>) -> Result<ByWorld<WorldRecord>> {
        let open = format!("SELECT {} FROM worlds WHERE open", WORLDS.column_list());
        let actors_on = format!(" AND {IS_ACTOR} AND space = ?");
        let (condition, values): (_, &[_]) = match filter {
            WorldFilter::All => ("", &[]),
            WorldFilter::ExceptActors => (" AND substr(map, 1, 6) <> 'actor:'", &[]),
            WorldFilter::ActorsOn(space) => (&actors_on, &values![space]),
            WorldFilter::OfMap(map) => (" AND map = ?", &values![map]),
            WorldFilter::OfInstance(instance) => (" AND instance = ?", &values![instance]),
            WorldFilter::WithKey(InstanceKey { map, instance }) => {
                (" AND map = ? AND instance = ?", &values![map, instance])
            }
            WorldFilter::Among(ids) => {
                let sql = open + " AND id IN ({rows})";
                return by_id(&self.among(&sql, ids).await?, WorldId, world);
            }
        };
        let found = self.run(&(open + condition), values).await?;
        by_id(&found, WorldId, world)
    }

    async fn lock_world(&mut self, id: WorldId) -> Result<Option<WorldRecord>> {
        let columns = WORLDS.column_list();
        let sql = format!("SELECT {columns} FROM worlds WHERE id = ? {{lock}}");
        let found = self.first(&sql, &values![id]).await?;
        found.as_ref().map(world).transpose()
    }

    async fn advance_world(&mut self, commit: &Commit) -> Result<Option<WorldRecord>> {
        let sql = "UPDATE worlds SET seq = seq + 1, verdicts = ?
                   WHERE id = ? AND open AND epoch = ? AND seq + 1 = ?";
        let sql = format!("{sql} RETURNING {}", WORLDS.column_list());
        let values = values![b"".as_slice(), commit.world, commit.epoch, commit.seq];
        let found = self.first(&sql, &values).await?;
        found.as_ref().map(world).transpose()
    }

    async fn update_world(&mut self, world: &WorldRecord) -> Result<()> {
        let sql = "UPDATE worlds
                   SET open = ?, space = ?, epoch = ?, seq = ?, verdicts = ?, terms = ?, map_hash = ?
                   WHERE id = ?";
        let (id, space, epoch) = (world.id, world.space, world.epoch);
        let terms = &world.terms.as_ref().map(Message::encode_to_vec);
        let (seq, verdicts, map_hash) = (world.seq, &world.verdicts, world.map_hash);
        let values = values![world.open, space, epoch, seq, verdicts, terms, map_hash, id];
        self.execute(sql, &values).await
    }

    async fn delete_closed_world(&mut self, id: WorldId) -> Result<()> {
        let sql = "DELETE FROM worlds WHERE id = ? AND id NOT IN (SELECT world FROM plugin_rules)";
        self.execute(sql, &values![id]).await
    }

    async fn delete_closed_worlds(&mut self, limit: usize) -> Result<usize> {
        let sql = "SELECT id FROM worlds
                   WHERE NOT open AND id NOT IN (SELECT world FROM plugin_rules)
                   ORDER BY map, instance LIMIT ?";
        let mut ids = self.ids(sql, &values![limit]).await?;
        ids.sort_unstable();
        let lock = "SELECT id FROM worlds WHERE id IN ({rows}) ORDER BY id {lock}";
        for sql in [lock, "DELETE FROM worlds WHERE id IN ({rows})"] {
            self.among(sql, &ids).await?;
        }
        Ok(ids.len())
    }

    /// It weighs the sections first, which reads none of their data, and then reads those that fit.
    async fn entity_page(
        &mut self,
        key: &InstanceKey,
        after: Option<&SectionKey>,
        bytes: u64,
    ) -> Result<EntityPage> {
        let bytes = bytes.min(i64::MAX as u64);
        let (mut place, mut follows) = (Vec::from(values![&key.map, &key.instance]), "");
        if let Some(SectionKey { entity, name }) = after {
            follows = "AND (entity, name) > (?, ?)";
            place.extend(values![entity, name]);
        }
        let next = format!(
            "FROM entity_sections WHERE map = ? AND instance = ? {follows}
             ORDER BY entity, name LIMIT ?"
        );
        let sql = format!(
            "SELECT count(*) AS seen, count(CASE WHEN earlier < ? THEN 1 END) AS fitting FROM (
                 SELECT sum(weight) OVER (ORDER BY entity, name ROWS UNBOUNDED PRECEDING) - weight
                     AS earlier
                 FROM (SELECT entity, name, length(data) + {ROW_BYTES} AS weight {next}) AS weighed
             ) AS summed"
        );
        // One more than can fit, to learn whether more follow.
        let most = bytes.div_ceil(ROW_BYTES) + 1;
        let values = [&values![bytes], &place[..], &values![most]].concat();
        let Some(counts) = self.first(&sql, &values).await? else {
            return Ok(EntityPage::default());
        };
        let (seen, fitting) = (counts.number("seen")?, counts.number("fitting")?);

        let sql = format!("SELECT entity AS id, name, version, data {next}");
        place.extend(values![fitting]);
        let found = self.run(&sql, &place).await?;
        let sections = grouped(&found, u64::from, section)?;
        let mut more_after = None;
        if let Some(last) = found.last().filter(|_| seen > fitting) {
            let (entity, name) = (last.number("id")?, last.text("name")?);
            more_after = Some(SectionKey { entity, name });
        }
        Ok(EntityPage {
            sections,
            more_after,
        })
    }

    async fn next_instance(&mut self, after: &InstanceKey) -> Result<Option<String>> {
        let sql = "SELECT instance FROM entity_sections WHERE map = ? AND instance > ?
                   ORDER BY instance LIMIT 1";
        let found = (self.first(sql, &values![&after.map, &after.instance])).await?;
        found.map(|row| row.text("instance")).transpose()
    }

    async fn change_entities(&mut self, changes: &EntityChanges) -> Result<()> {
        let sql = "DELETE FROM entity_sections
                   WHERE (map, instance, entity) IN (SELECT * FROM ({rows}) AS batch)";
        let rows = (changes.despawned.iter()).map(|(key, id)| values![&key.map, &key.instance, id]);
        self.batch(sql, rows).await?;

        let sql = "INSERT INTO entity_sections (map, instance, entity, name, version, data) {rows}
                   ON CONFLICT (map, instance, entity, name)
                   DO UPDATE SET version = excluded.version, data = excluded.data";
        let rows = written(&changes.sections).map(|(((key, id), name), new)| {
            values![&key.map, &key.instance, id, name, new.version, &new.data]
        });
        self.batch(sql, rows).await?;

        let sql = "DELETE FROM entity_sections
                   WHERE (map, instance, entity, name) IN (SELECT * FROM ({rows}) AS batch)";
        let rows = deleted(&changes.sections);
        let rows = rows.map(|((key, id), name)| values![&key.map, &key.instance, id, name]);
        self.batch(sql, rows).await.map(drop)
    }

    async fn delete_entities(&mut self, key: &InstanceKey, limit: usize) -> Result<bool> {
        let InstanceKey { map, instance } = key;
        let sql = "SELECT entity AS id FROM entity_sections WHERE map = ? AND instance = ?
                   ORDER BY entity LIMIT 1 OFFSET ?";
        let last = self.ids(sql, &values![map, instance, limit]).await?.pop();
        let sql = "DELETE FROM entity_sections WHERE map = ? AND instance = ? AND entity <= ?";
        let values = values![map, instance, last.unwrap_or(i64::MAX as u64)];
        self.execute(sql, &values).await?;
        Ok(last.is_none())
    }

    async fn insert_commit_part(&mut self, world: WorldId, index: u32, part: &Bytes) -> Result<()> {
        let sql = "INSERT INTO commit_parts (world, part, data) VALUES (?, ?, ?)
                   ON CONFLICT DO NOTHING";
        self.execute(sql, &values![world, index, part]).await
    }

    async fn commit_part(&mut self, world: WorldId, index: u32) -> Result<Option<Bytes>> {
        let sql = "SELECT data FROM commit_parts WHERE world = ? AND part = ?";
        let found = self.first(sql, &values![world, index]).await?;
        found.map(|row| row.bytes("data")).transpose()
    }

    async fn delete_commit_parts(&mut self, world: WorldId) -> Result<()> {
        let sql = "DELETE FROM commit_parts WHERE world = ?";
        self.execute(sql, &values![world]).await
    }

    async fn insert_discarded(&mut self, key: &InstanceKey) -> Result<()> {
        let sql = "INSERT INTO discarded_instances (map, instance) VALUES (?, ?)
                   ON CONFLICT DO NOTHING";
        self.execute(sql, &values![&key.map, &key.instance]).await
    }

    async fn any_discarded(&mut self) -> Result<Option<InstanceKey>> {
        let sql = "SELECT map, instance FROM discarded_instances LIMIT 1";
        let found = self.first(sql, &[]).await?;
        found.as_ref().map(instance_key).transpose()
    }

    async fn lock_discarded(&mut self, key: &InstanceKey) -> Result<bool> {
        let sql = "SELECT map FROM discarded_instances WHERE map = ? AND instance = ? {lock}";
        self.any(sql, &values![&key.map, &key.instance]).await
    }

    async fn delete_discarded(&mut self, key: &InstanceKey) -> Result<()> {
        let sql = "DELETE FROM discarded_instances WHERE map = ? AND instance = ?";
        self.execute(sql, &values![&key.map, &key.instance]).await
    }
}

fn instance_key(row: &Row) -> Result<InstanceKey> {
    let (map, instance) = (row.text("map")?, row.text("instance")?);
    Ok(InstanceKey { map, instance })
}

fn world(row: &Row) -> Result<WorldRecord> {
    let id = WorldId(row.number("id")?);
    let terms = row.bytes_or_null("terms")?.map(MatchTerms::decode);
    let damaged = |error| StoreError(format!("world {id} has damaged terms: {error}"));
    Ok(WorldRecord {
        id,
        terms: terms.transpose().map_err(damaged)?,
        key: instance_key(row)?,
        dungeon: row.flag("dungeon")?,
        open: row.flag("open")?,
        space: NodeId(row.number("space")?),
        epoch: Epoch(row.number("epoch")?),
        seq: row.number("seq")?,
        verdicts: row.bytes("verdicts")?,
        map_hash: row.number("map_hash")?,
    })
}
