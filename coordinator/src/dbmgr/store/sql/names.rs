//! The statements about names.

use std::collections::BTreeSet;

use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::store::Ban,
};
use evershard_store::{NameOwner, NameTables, Result};

use super::{Row, SqlTransaction, Value};

#[async_trait]
impl NameTables for SqlTransaction {
    async fn has_skeleton(&mut self, hashes: &BTreeSet<u64>) -> Result<bool> {
        let sql = "SELECT hash FROM name_skeletons WHERE hash IN ({rows})";
        let found = self.batch(sql, hashes, |hash| values![*hash]).await?;
        Ok(!found.is_empty())
    }

    async fn insert_skeletons(&mut self, skeletons: &[(u64, NameOwner)]) -> Result<usize> {
        let sql = "INSERT INTO name_skeletons (hash, account, character_id) {rows}
                   ON CONFLICT DO NOTHING RETURNING hash";
        let inserted = self.batch(sql, skeletons, |&(hash, owner)| match owner {
            NameOwner::Account(id) => values![hash, id.0, None::<u64>],
            NameOwner::Character(id) => values![hash, None::<u64>, id.0],
        });
        Ok(inserted.await?.len())
    }

    async fn take_names_without_skeletons(
        &mut self,
        limit: usize,
    ) -> Result<Vec<(NameOwner, String)>> {
        let sql = "SELECT owner, is_account, name FROM names_without_skeletons
                   ORDER BY owner, is_account LIMIT ?";
        let sql = format!("{sql} {}", self.0.row_lock());
        let rows = self.0.run(&sql, &values![limit as u64]).await?;
        if let Some(last) = rows.last() {
            let sql = "DELETE FROM names_without_skeletons WHERE (owner, is_account) <= (?, ?)";
            let last = values![last.number("owner")?, last.flag("is_account")?];
            self.execute(sql, &last).await?;
        }
        let read = |row: &Row| {
            let owner = match (row.flag("is_account")?, row.number("owner")?) {
                (true, id) => NameOwner::Account(AccountId(id)),
                (false, id) => NameOwner::Character(CharacterId(id)),
            };
            Ok((owner, row.text("name")?))
        };
        rows.iter().map(read).collect()
    }

    async fn set_external_key(&mut self, account: AccountId, key: &str) -> Result<()> {
        let sql = "UPDATE accounts SET external_key = ? WHERE id = ? AND external_key IS NULL";
        self.execute(sql, &values![key, account.0]).await
    }

    async fn account_name(&mut self, account: AccountId) -> Result<Option<String>> {
        let sql = "SELECT name FROM accounts WHERE id = ?";
        (self.one(sql, &values![account.0], |row| row.text("name"))).await
    }

    async fn bans(&mut self) -> Result<Vec<Ban>> {
        let sql = "SELECT id, name, ban FROM accounts WHERE ban IS NOT NULL ORDER BY id";
        let read = |row: &Row| {
            Ok(Ban {
                account: row.number("id")?,
                name: row.text("name")?,
                reason: row.text("ban")?,
            })
        };
        self.0.run(sql, &[]).await?.iter().map(read).collect()
    }
}
