use std::collections::BTreeMap;

use async_trait::async_trait;
use evershard_protocol::{ids::AccountId, proto::store::AccountEntry};

use crate::{Result, records::*};

/// Account storage: entries that all of an account's characters share.
#[async_trait]
pub trait StorageTables: Send {
    /// The entries of each account that has any, by key.
    async fn account_entries(&mut self, ids: &AccountIds) -> Result<ByAccount<Vec<AccountEntry>>>;
    /// Writes and deletes entries.
    async fn change_entries(&mut self, changes: &EntryChanges) -> Result<()>;
}

/// Entries by account and key. `None` deletes one.
pub type EntryChanges = BTreeMap<(AccountId, String), Option<AccountEntry>>;
