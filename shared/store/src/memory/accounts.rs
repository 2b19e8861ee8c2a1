use std::collections::BTreeSet;

use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::store::CreateAccount,
};

use super::rows::Rows;
use crate::{Result, records::*, tables::AccountTables};

#[async_trait]
impl AccountTables for Rows {
    async fn insert_account(&mut self, id: AccountId, new: &CreateAccount) -> Result<bool> {
        let account = AccountRecord {
            id,
            key: new.key.clone(),
            external_key: None,
            name: new.name.clone(),
            password_hash: new.password_hash.clone(),
            password_version: 0,
            reset_code: None,
            roles: BTreeSet::new(),
            ban: None,
            logins: Logins::default(),
        };
        Ok(!self.accounts.contains_key(&id)
            && self.account_keys.insert_new(new.key.clone(), id)
            && self.accounts.insert_new(id, account))
    }

    async fn accounts(&mut self, filter: AccountFilter<'_>) -> Result<Vec<AccountRecord>> {
        let id = match &filter {
            AccountFilter::WithKey(key) => {
                self.account_keys.get(*key).or(self.external_keys.get(*key))
            }
            AccountFilter::WithId(id) => Some(id),
            AccountFilter::WithResetCode(hash) => {
                let has_it = |it: &&AccountRecord| it.reset_code.iter().any(|it| it.hash == *hash);
                self.accounts.values().find(has_it).map(|it| &it.id)
            }
            AccountFilter::Banned => {
                let banned = self.accounts.values().filter(|it| it.ban.is_some());
                return Ok(banned.cloned().collect());
            }
        };
        Ok(Vec::from_iter(
            id.and_then(|id| self.accounts.get(id)).cloned(),
        ))
    }

    async fn roles(&mut self, ids: &AccountIds) -> Result<ByAccount<BTreeSet<String>>> {
        let mut roles = self.accounts.select(ids, |account| account.roles.clone());
        roles.retain(|_, roles| !roles.is_empty());
        Ok(roles)
    }

    async fn update_account(&mut self, account: &AccountRecord) -> Result<()> {
        let old_key = self.accounts[&account.id].key.clone();
        self.account_keys.set(old_key, None);
        self.account_keys.set(account.key.clone(), Some(account.id));
        self.accounts.update(account.id, |old| {
            *old = AccountRecord {
                logins: old.logins,
                ..account.clone()
            }
        });
        Ok(())
    }

    async fn lock_accounts(&mut self, ids: &AccountIds) -> Result<ByAccount<Logins>> {
        Ok(self.accounts.select(ids, |account| account.logins))
    }

    async fn update_logins(&mut self, logins: &[(AccountId, Logins)]) -> Result<()> {
        for &(id, logins) in logins {
            self.accounts.update(id, |account| account.logins = logins);
        }
        Ok(())
    }

    async fn update_ban(&mut self, id: AccountId, ban: Option<&str>) -> Result<()> {
        self.accounts.update(id, |it| it.ban = ban.map(Into::into));
        Ok(())
    }

    async fn set_external_key(&mut self, id: AccountId, key: &str) -> Result<()> {
        if !self.external_keys.values().any(|&owner| owner == id) {
            self.external_keys.set(key.into(), Some(id));
            (self.accounts).update(id, |it| it.external_key = Some(key.into()));
        }
        Ok(())
    }

    async fn delete_account(&mut self, id: AccountId) -> Result<()> {
        self.accounts.set(id, None);
        self.account_keys.delete_where(|_, owner| *owner == id);
        self.external_keys.delete_where(|_, owner| *owner == id);
        (self.skeletons).delete_where(|_, owner| *owner == NameOwner::Account(id));
        Ok(())
    }

    async fn insert_new_guest(&mut self, id: AccountId, at: u64) -> Result<()> {
        self.new_guests.set(id, Some(at));
        Ok(())
    }

    async fn take_new_guests(&mut self, before: u64, limit: usize) -> Result<AccountIds> {
        let due = self.new_guests.delete_first(limit, |_, at| *at < before);
        Ok(due.into_iter().map(|(id, _)| id).collect())
    }

    async fn skeleton_owners(&mut self, hashes: &BTreeSet<u64>) -> Result<Vec<NameOwner>> {
        let owners = hashes.iter().filter_map(|hash| self.skeletons.get(hash));
        Ok(owners.copied().collect())
    }

    async fn delete_skeletons(&mut self, of: CharacterId) -> Result<()> {
        (self.skeletons).delete_where(|_, owner| *owner == NameOwner::Character(of));
        Ok(())
    }

    async fn insert_skeletons(&mut self, skeletons: &[(u64, NameOwner)]) -> Result<usize> {
        let is_added = |&&(hash, owner): &&_| self.skeletons.insert_new(hash, owner);
        Ok(skeletons.iter().filter(is_added).count())
    }

    /// This store never held a name without skeletons.
    async fn take_unindexed_names(&mut self, _: usize) -> Result<Vec<(NameOwner, String)>> {
        Ok(Vec::new())
    }
}
