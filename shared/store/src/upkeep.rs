//! The rows that say what is to be deleted or counted.

use std::collections::BTreeSet;

use async_trait::async_trait;
use evershard_protocol::ids::AccountId;

use super::{Result, records::InstanceKey};

/// A part of a [`Transaction`](super::Transaction), under the same rules. Times are in milliseconds
/// of Unix time. A method with a `limit` handles that many rows at most, and says how many.
#[async_trait]
pub trait UpkeepTables: Send {
    /// Notes that all of an instance's sections are to be deleted.
    async fn insert_discarded(&mut self, key: &InstanceKey) -> Result<()>;
    /// Some instance that is discarded.
    async fn any_discarded(&mut self) -> Result<Option<InstanceKey>>;
    /// Whether an instance is discarded. If so, this locks it, which guards its sections.
    async fn lock_discarded(&mut self, key: &InstanceKey) -> Result<bool>;
    /// Notes that a locked instance has no sections left.
    async fn delete_discarded(&mut self, key: &InstanceKey) -> Result<()>;

    /// Deletes closed worlds that have no plugin rule. Their ids are not given out again.
    async fn delete_closed_worlds(&mut self, limit: usize) -> Result<usize>;

    /// Lists a guest's account as new.
    async fn insert_new_guest(&mut self, account: AccountId, at: u64) -> Result<()>;
    /// Takes off that list some of the guests that were made before a time.
    async fn take_new_guests(&mut self, before: u64, limit: usize) -> Result<BTreeSet<AccountId>>;
    /// Deletes a locked account that has no character, letter or entry.
    async fn delete_account(&mut self, account: AccountId) -> Result<()>;

    /// Locks the rules' revision, and leaves it as it is.
    async fn lock_rules(&mut self) -> Result<()>;
    /// Notes as unused the versions that no rule names, but for the `newest` of each script.
    async fn note_unused_scripts(&mut self, newest: u32, at: u64, limit: usize) -> Result<usize>;
    /// Deletes the versions that were noted before a time, and that no rule names.
    async fn delete_unused_scripts(&mut self, before: u64, limit: usize) -> Result<usize>;

    /// Makes ranks cheaper to read, by counting the scores that have changed. No rank changes.
    async fn count_score_changes(&mut self, limit: usize) -> Result<usize>;
}
