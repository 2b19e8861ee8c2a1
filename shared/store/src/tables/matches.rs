use async_trait::async_trait;
use evershard_protocol::ids::{CharacterId, WorldId};

use crate::{Result, records::*};

/// The seats that are reserved in matches, or for groups. Times are in seconds of Unix time.
#[async_trait]
pub trait MatchTables: Send {
    /// For each of the worlds that has any: the characters that it holds, and those whose
    /// reservation there expires after `now`.
    async fn seated(&mut self, worlds: &WorldIds, now: u64) -> Result<ByWorld<CharacterIds>>;
    /// Those of the worlds that have a reservation which expires after `now`.
    async fn with_reservations(&mut self, worlds: &WorldIds, now: u64) -> Result<WorldIds>;
    /// Adds or replaces the reservation of a character that exists.
    async fn put_reservation(&mut self, id: CharacterId, world: WorldId, until: u64) -> Result<()>;
    /// Deletes each character's reservation, if it is for the given world.
    async fn delete_reservations(&mut self, seats: &ByCharacter<WorldId>) -> Result<()>;
    /// Deletes a world's reservations.
    async fn delete_reservations_in(&mut self, world: WorldId) -> Result<()>;
}
