//! The moments at which a service takes part in the store's work.

use std::time::Duration;

use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, CharacterId, WorldId},
    proto::{accounts::StoredCharacter, store::Ledger},
};

use crate::{Result, handler::Handler, records::*};

/// What a service does with its tables, which `T` has.
#[async_trait]
pub(crate) trait Service<T: ?Sized>: Sync {
    /// The calls that it answers, each in a transaction of its own.
    fn calls(&self) -> Vec<Handler<T>>;

    /// Those whom its part of a ledger names. [`WorldLedger::account_of`] knows only these.
    fn characters(&self, ledger: &Ledger) -> Vec<u64>;

    /// Writes its part of each ledger, in the transaction of their commits. Every lock is taken.
    async fn apply(&self, tx: &mut T, ledgers: &[WorldLedger<'_>], now: Duration) -> Result<()>;

    /// Whether [`maintain`](Self::maintain) should run soon after this ledger is applied.
    fn needs_maintenance(&self, ledger: &Ledger) -> bool;

    /// Does background work on up to `limit` rows, and says how many.
    async fn maintain(&self, tx: &mut T, limit: usize) -> Result<usize>;

    /// Adds what it has of a character to an export of the player's data.
    async fn export(&self, tx: &mut T, character: &mut StoredCharacter) -> Result<()>;
}

/// The ledger of a commit that has passed its fence.
pub(crate) struct WorldLedger<'a> {
    pub ledger: &'a Ledger,
    pub world: WorldId,
    /// As they were before the group of commits began.
    pub owners: &'a ByCharacter<Ownership>,
}

impl WorldLedger<'_> {
    /// `None` unless the world holds the character, and so may write for it.
    pub fn account_of(&self, character: u64) -> Option<AccountId> {
        let owner = self.owners.get(&CharacterId(character))?;
        (owner.holder == Some(self.world)).then_some(owner.account)
    }
}
