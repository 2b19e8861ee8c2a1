use async_trait::async_trait;
use evershard_protocol::proto::store::AccountEntry;

use super::rows::Rows;
use crate::{
    Result,
    records::*,
    tables::{EntryChanges, StorageTables},
};

#[async_trait]
impl StorageTables for Rows {
    async fn account_entries(&mut self, ids: &AccountIds) -> Result<ByAccount<Vec<AccountEntry>>> {
        Ok(self.account_entries.by_owner(ids))
    }

    async fn change_entries(&mut self, changes: &EntryChanges) -> Result<()> {
        for (key, entry) in changes {
            self.account_entries.set(key.clone(), entry.clone());
        }
        Ok(())
    }
}
