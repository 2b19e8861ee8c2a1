use std::collections::BTreeSet;

use async_trait::async_trait;
use evershard_protocol::{ids::*, proto::store::*};
use evershard_store::{Result, records::*, tables::AccountTables};

use super::rows::*;

#[async_trait]
impl AccountTables for Box<dyn Session> {
    async fn insert_account(&mut self, id: AccountId, new: &CreateAccount) -> Result<bool> {
        let sql = "INSERT INTO accounts (id, name_key, name, password_hash) VALUES (?, ?, ?, ?)
                   ON CONFLICT DO NOTHING RETURNING id";
        let values = values![id, &new.key, &new.name, &new.password_hash];
        self.any(sql, &values).await
    }

    async fn accounts(&mut self, filter: AccountFilter<'_>) -> Result<Vec<AccountRecord>> {
        let select = "SELECT id, name, password_hash, ban, issued_login, entered_login, ended_login
                      FROM accounts WHERE";
        let (sql, values): (_, &[_]) = match filter {
            AccountFilter::WithKey(key) => (
                format!("{select} name_key = ? UNION ALL {select} external_key = ?"),
                &values![key, key],
            ),
            AccountFilter::WithId(id) => (format!("{select} id = ?"), &values![id]),
            AccountFilter::Banned => (format!("{select} ban IS NOT NULL ORDER BY id"), &[]),
        };
        self.run(&sql, values).await?.iter().map(account).collect()
    }

    async fn lock_accounts(&mut self, ids: &AccountIds) -> Result<ByAccount<Logins>> {
        let sql = "SELECT id, issued_login, entered_login, ended_login FROM accounts
                   WHERE id IN ({rows}) ORDER BY id {lock}";
        by_id(&self.among(sql, ids).await?, AccountId, logins)
    }

    async fn update_logins(&mut self, logins: &[(AccountId, Logins)]) -> Result<()> {
        let sql = "UPDATE accounts
                   SET issued_login = column2, entered_login = column3, ended_login = column4
                   FROM ({rows}) AS batch WHERE id = column1";
        let rows = (logins.iter()).map(|(id, it)| values![id, it.issued, it.entered, it.ended]);
        self.batch(sql, rows).await.map(drop)
    }

    async fn update_ban(&mut self, id: AccountId, ban: Option<&str>) -> Result<()> {
        let sql = "UPDATE accounts SET ban = ? WHERE id = ?";
        self.execute(sql, &values![ban, id]).await
    }

    async fn set_external_key(&mut self, id: AccountId, key: &str) -> Result<()> {
        let sql = "UPDATE accounts SET external_key = ? WHERE id = ? AND external_key IS NULL";
        self.execute(sql, &values![key, id]).await
    }

    async fn delete_account(&mut self, id: AccountId) -> Result<()> {
        let sql = "DELETE FROM accounts WHERE id = ?";
        self.execute(sql, &values![id]).await
    }

    async fn insert_new_guest(&mut self, id: AccountId, at: u64) -> Result<()> {
        let sql = "INSERT INTO new_guests (account, created_at) VALUES (?, ?)";
        self.execute(sql, &values![id, at]).await
    }

    async fn take_new_guests(&mut self, before: u64, limit: usize) -> Result<AccountIds> {
        let sql = "SELECT account AS id FROM new_guests WHERE created_at < ?
                   ORDER BY created_at, account LIMIT ? {lock}";
        let ids = self.ids(sql, &values![before, limit]).await?;
        let sql = "DELETE FROM new_guests WHERE account IN ({rows})";
        self.among(sql, &ids).await?;
        Ok(ids.into_iter().map(AccountId).collect())
    }

    async fn has_skeleton(&mut self, hashes: &BTreeSet<u64>) -> Result<bool> {
        let sql = "SELECT hash FROM name_skeletons WHERE hash IN ({rows})";
        Ok(!self.among(sql, hashes).await?.is_empty())
    }

    async fn insert_skeletons(&mut self, skeletons: &[(u64, NameOwner)]) -> Result<usize> {
        let sql = "INSERT INTO name_skeletons (hash, account, character_id) {rows}
                   ON CONFLICT DO NOTHING RETURNING hash";
        let rows = skeletons.iter().map(|&(hash, owner)| match owner {
            NameOwner::Account(id) => values![hash, id, None::<u32>],
            NameOwner::Character(id) => values![hash, None::<u32>, id],
        });
        Ok(self.batch(sql, rows).await?.len())
    }

    async fn take_unindexed_names(&mut self, limit: usize) -> Result<Vec<(NameOwner, String)>> {
        let sql = "SELECT owner, is_account, name FROM names_without_skeletons
                   ORDER BY owner, is_account LIMIT ? {lock}";
        let rows = self.run(sql, &values![limit]).await?;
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
}

fn account(row: &Row) -> Result<AccountRecord> {
    Ok(AccountRecord {
        id: AccountId(row.number("id")?),
        name: row.text("name")?,
        password_hash: row.text("password_hash")?,
        ban: row.text_or_null("ban")?.map(String::from),
        logins: logins(row)?,
    })
}

fn logins(row: &Row) -> Result<Logins> {
    Ok(Logins {
        issued: row.number("issued_login")?,
        entered: row.number("entered_login")?,
        ended: row.number("ended_login")?,
    })
}
