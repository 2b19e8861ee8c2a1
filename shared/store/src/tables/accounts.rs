use std::collections::BTreeSet;

use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::store::CreateAccount,
};

use crate::{Result, records::*};

/// Accounts, and the skeletons that keep their names and their characters' names distinct.
#[async_trait]
pub trait AccountTables: Send {
    /// Adds an account and returns true, unless its id or its key is taken.
    async fn insert_account(&mut self, id: AccountId, new: &CreateAccount) -> Result<bool>;
    /// The accounts that match, by id.
    async fn accounts(&mut self, filter: AccountFilter<'_>) -> Result<Vec<AccountRecord>>;
    /// The roles of each of the accounts that has any.
    async fn roles(&mut self, ids: &AccountIds) -> Result<ByAccount<BTreeSet<String>>>;
    /// Writes a locked account's key, name, password, reset code and roles.
    async fn update_account(&mut self, account: &AccountRecord) -> Result<()>;
    /// Locks those of the accounts that exist, in order, and reads their login numbers.
    async fn lock_accounts(&mut self, ids: &AccountIds) -> Result<ByAccount<Logins>>;
    /// Writes the login numbers of locked accounts.
    async fn update_logins(&mut self, logins: &[(AccountId, Logins)]) -> Result<()>;
    /// Locks an account, and writes why it is banned, or that it is not.
    async fn update_ban(&mut self, id: AccountId, ban: Option<&str>) -> Result<()>;
    /// Gives an account a second key, unless it has one.
    async fn set_external_key(&mut self, id: AccountId, key: &str) -> Result<()>;
    /// Deletes a locked account that has no character, letter or entry.
    async fn delete_account(&mut self, id: AccountId) -> Result<()>;

    /// Lists a guest's account as new.
    async fn insert_new_guest(&mut self, id: AccountId, at: u64) -> Result<()>;
    /// Takes off that list up to `limit` guests that were made before a time.
    async fn take_new_guests(&mut self, before: u64, limit: usize) -> Result<AccountIds>;

    /// Whose names have any of these skeletons.
    async fn skeleton_owners(&mut self, hashes: &BTreeSet<u64>) -> Result<Vec<NameOwner>>;
    /// Deletes the skeletons of a character's name.
    async fn delete_skeletons(&mut self, of: CharacterId) -> Result<()>;
    /// Adds those of the skeletons that no name has, in order, and says how many that was.
    async fn insert_skeletons(&mut self, skeletons: &[(u64, NameOwner)]) -> Result<usize>;
    /// Takes up to `limit` names off the list of those with no skeletons yet, the oldest first.
    async fn take_unindexed_names(&mut self, limit: usize) -> Result<Vec<(NameOwner, String)>>;

    /// The first account that matches.
    async fn account(&mut self, filter: AccountFilter<'_>) -> Result<Option<AccountRecord>> {
        Ok(self.accounts(filter).await?.into_iter().next())
    }

    /// Locks one account, if it exists, and reads all of its row.
    async fn locked_account(&mut self, id: AccountId) -> Result<Option<AccountRecord>> {
        self.lock_account(id).await?;
        self.account(AccountFilter::WithId(id)).await
    }

    /// Locks one account, if it exists.
    async fn lock_account(&mut self, id: AccountId) -> Result<Option<Logins>> {
        Ok(self.lock_accounts(&[id].into()).await?.remove(&id))
    }
}
