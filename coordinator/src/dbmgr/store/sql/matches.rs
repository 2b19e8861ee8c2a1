use async_trait::async_trait;
use evershard_protocol::ids::{CharacterId, WorldId};
use evershard_store::{Result, records::*, tables::MatchTables};

use super::rows::*;

#[async_trait]
impl MatchTables for Box<dyn Session> {
    async fn seated(&mut self, worlds: &WorldIds, now: u64) -> Result<ByWorld<CharacterIds>> {
        let sql = "WITH wanted AS ({rows})
                   SELECT holder AS world, id, NULL AS expires FROM characters
                   WHERE holder IN (SELECT * FROM wanted)
                   UNION ALL SELECT world, character_id, expires FROM reservations
                   WHERE world IN (SELECT * FROM wanted)";
        let mut seated = ByWorld::<CharacterIds>::new();
        for row in self.among(sql, worlds).await? {
            if row.number_or_null("expires")?.is_none_or(|end| end > now) {
                let characters = seated.entry(WorldId(row.number("world")?)).or_default();
                characters.insert(CharacterId(row.number("id")?));
            }
        }
        Ok(seated)
    }

    async fn with_reservations(&mut self, worlds: &WorldIds, now: u64) -> Result<WorldIds> {
        let sql = "SELECT world, expires FROM reservations
                   WHERE world IN (SELECT * FROM ({rows}) AS wanted)";
        let mut found = WorldIds::new();
        for row in self.among(sql, worlds).await? {
            if row.number("expires")? > now {
                found.insert(WorldId(row.number("world")?));
            }
        }
        Ok(found)
    }

    async fn put_reservation(&mut self, id: CharacterId, world: WorldId, until: u64) -> Result<()> {
        let sql = "INSERT INTO reservations (character_id, world, expires) VALUES (?, ?, ?)
                   ON CONFLICT (character_id)
                   DO UPDATE SET world = excluded.world, expires = excluded.expires";
        self.execute(sql, &values![id, world, until]).await
    }

    async fn delete_reservations(&mut self, seats: &ByCharacter<WorldId>) -> Result<()> {
        let sql = "DELETE FROM reservations
                   WHERE (character_id, world) IN (SELECT * FROM ({rows}) AS batch)";
        let rows = seats.iter().map(|(id, world)| values![id, world]);
        self.batch(sql, rows).await.map(drop)
    }

    async fn delete_reservations_in(&mut self, world: WorldId) -> Result<()> {
        let sql = "DELETE FROM reservations WHERE world = ?";
        self.execute(sql, &values![world]).await
    }
}
