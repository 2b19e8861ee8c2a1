//! The rows about names.

use std::collections::BTreeSet;

use async_trait::async_trait;
use evershard_protocol::{ids::AccountId, proto::store::Ban};

use super::MemoryTransaction;
use crate::{NameOwner, NameTables, Result};

#[async_trait]
impl NameTables for MemoryTransaction {
    async fn has_skeleton(&mut self, hashes: &BTreeSet<u64>) -> Result<bool> {
        Ok((hashes.iter()).any(|hash| self.tables.skeletons.contains_key(hash)))
    }

    async fn insert_skeletons(&mut self, skeletons: &[(u64, NameOwner)]) -> Result<usize> {
        let before = self.tables.skeletons.len();
        for &(hash, owner) in skeletons {
            if !self.tables.skeletons.contains_key(&hash) {
                self.set(|t| &mut t.skeletons, hash, Some(owner));
            }
        }
        Ok(self.tables.skeletons.len() - before)
    }

    /// This store never held a name without them.
    async fn take_names_without_skeletons(&mut self, _: usize) -> Result<Vec<(NameOwner, String)>> {
        Ok(Vec::new())
    }

    async fn set_external_key(&mut self, account: AccountId, key: &str) -> Result<()> {
        if !self.tables.external_keys.values().any(|&it| it == account) {
            self.set(|t| &mut t.external_keys, key.into(), Some(account));
        }
        Ok(())
    }

    async fn account_name(&mut self, account: AccountId) -> Result<Option<String>> {
        Ok(self.tables.account_names.get(&account).cloned())
    }

    async fn bans(&mut self) -> Result<Vec<Ban>> {
        let bans = self.tables.accounts.values().filter_map(|account| {
            Some(Ban {
                account: account.id,
                reason: account.ban.clone()?,
                name: self.tables.account_names[&AccountId(account.id)].clone(),
            })
        });
        let mut bans = Vec::from_iter(bans);
        bans.sort_by_key(|ban| ban.account);
        Ok(bans)
    }
}
