//! What accounts and characters are called, apart from their keys.

use std::collections::BTreeSet;

use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::store::Ban,
};

use super::Result;

/// Whose name it is. An account and a character may have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameOwner {
    /// An account with a password.
    Account(AccountId),
    /// A character.
    Character(CharacterId),
}

/// A part of a [`Transaction`](super::Transaction), under the same rules.
#[async_trait]
pub trait NameTables: Send {
    /// Whether some name has one of these skeletons.
    async fn has_skeleton(&mut self, hashes: &BTreeSet<u64>) -> Result<bool>;
    /// Adds those of the skeletons that no name has, in order, and says how many that was.
    async fn insert_skeletons(&mut self, skeletons: &[(u64, NameOwner)]) -> Result<usize>;
    /// Takes some names off the list of those that have no skeletons yet, the oldest first.
    async fn take_names_without_skeletons(
        &mut self,
        limit: usize,
    ) -> Result<Vec<(NameOwner, String)>>;

    /// Gives an account a second key, unless it has one.
    async fn set_external_key(&mut self, account: AccountId, key: &str) -> Result<()>;
    /// An account's name.
    async fn account_name(&mut self, account: AccountId) -> Result<Option<String>>;
    /// Every banned account, by id.
    async fn bans(&mut self) -> Result<Vec<Ban>>;
}
