use async_trait::async_trait;
use evershard_protocol::ids::{CharacterId, WorldId};

use super::rows::Rows;
use crate::{Result, records::*, tables::MatchTables};

#[async_trait]
impl MatchTables for Rows {
    async fn seated(&mut self, worlds: &WorldIds, now: u64) -> Result<ByWorld<CharacterIds>> {
        let characters = self.characters.values();
        let held = characters.filter_map(|it| Some((it.place.holder?, it.id)));
        let reserved = self.reservations.iter().filter(|(_, it)| it.1 > now);
        let mut seated = ByWorld::<CharacterIds>::new();
        for (world, character) in held.chain(reserved.map(|(id, (world, _))| (*world, *id))) {
            if worlds.contains(&world) {
                seated.entry(world).or_default().insert(character);
            }
        }
        Ok(seated)
    }

    async fn with_reservations(&mut self, worlds: &WorldIds, now: u64) -> Result<WorldIds> {
        let all = self.reservations.values().copied();
        let wanted = all.filter(|(world, until)| worlds.contains(world) && *until > now);
        Ok(wanted.map(|(world, _)| world).collect())
    }

    async fn put_reservation(&mut self, id: CharacterId, world: WorldId, until: u64) -> Result<()> {
        self.reservations.set(id, Some((world, until)));
        Ok(())
    }

    async fn delete_reservations(&mut self, seats: &ByCharacter<WorldId>) -> Result<()> {
        (self.reservations).delete_where(|id, (world, _)| seats.get(id) == Some(world));
        Ok(())
    }

    async fn delete_reservations_in(&mut self, world: WorldId) -> Result<()> {
        self.reservations.delete_where(|_, (it, _)| *it == world);
        Ok(())
    }
}
