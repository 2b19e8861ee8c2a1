use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::{accounts::PastGrant, store::*},
};

use crate::Result;

/// What other subjects' tables hold about one person, and the list of recent erasures.
#[async_trait]
pub trait PersonalDataTables: Send {
    /// The letters that are kept for an account's next character, oldest first.
    async fn account_letters(&mut self, id: AccountId) -> Result<Vec<Letter>>;
    /// The grants to an account's characters, deleted ones included, oldest first.
    async fn grants_to(&mut self, id: AccountId) -> Result<Vec<PastGrant>>;
    /// Blanks the recipient and the payload of those grants. Their keys stay taken.
    async fn anonymise_grants(&mut self, id: AccountId) -> Result<()>;
    /// Replaces a character's name on the letters that others have from it.
    async fn rename_correspondent(&mut self, id: CharacterId, name: &str) -> Result<()>;

    /// Notes that the account which went by these hashed names is erased.
    async fn put_erasure(&mut self, hashes: &[u64], id: AccountId, at: u64) -> Result<()>;
    /// The erased account that last went by a hashed name.
    async fn erasure(&mut self, hash: u64) -> Result<Option<AccountId>>;
    /// Deletes up to `limit` notes that were made before a time, and says how many.
    async fn delete_erasures(&mut self, before: u64, limit: usize) -> Result<usize>;
}
