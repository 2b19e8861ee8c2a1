use std::collections::BTreeSet;

use async_trait::async_trait;
use evershard_protocol::{ids::*, proto::store::*};
use evershard_store::{Result, records::*, tables::AccountTables};

use super::rows::*;
use crate::dbmgr::store::schema::ACCOUNTS;

#[async_trait]
impl AccountTables for Box<dyn Session> {
    async fn insert_account(&mut self, id: AccountId, new: &CreateAccount) -> Result<bool> {
        let sql = "INSERT INTO accounts (id, name_key, name, password_hash) VALUES (?, ?, ?, ?)
                   ON CONFLICT DO NOTHING RETURNING id";
        let values = values![id, &new.key, &new.name, &new.password_hash];
        self.any(sql, &values).await
    }

    async fn accounts(&mut self, filter: AccountFilter<'_>) -> Result<Vec<AccountRecord>> {
        let select = format!("SELECT {} FROM accounts WHERE", ACCOUNTS.column_list());
        let (sql, values): (_, &[_]) = match filter {
            AccountFilter::WithKey(key) => (
                format!("{select} name_key = ? UNION ALL {select} external_key = ?"),
                &values![key, key],
            ),
            AccountFilter::WithId(id) => (format!("{select} id = ?"), &values![id]),
            AccountFilter::WithResetCode(hash) => {
                (format!("{select} reset_code = ?"), &values![hash])
            }
            AccountFilter::Banned => (format!("{select} ban IS NOT NULL ORDER BY id"), &[]),
        };
        self.run(&sql, values).await?.iter().map(account).collect()
    }

    async fn roles(&mut self, ids: &AccountIds) -> Result<ByAccount<BTreeSet<String>>> {
        let sql = "SELECT id, roles FROM accounts WHERE id IN ({rows}) AND roles <> ''";
        by_id(&self.among(sql, ids).await?, AccountId, roles)
    }

    async fn update_account(&mut self, account: &AccountRecord) -> Result<()> {
        let sql = "UPDATE accounts SET name_key = ?, name = ?, password_hash = ?,
                       password_version = ?, reset_code = ?, reset_expires_at = ?, roles = ?
                   WHERE id = ?";
        let code = account.reset_code.as_ref();
        let (code, expires_at) = (code.map(|it| &*it.hash), code.map_or(0, |it| it.expires_at));
        let roles = &Vec::from_iter(account.roles.iter().map(String::as_str)).join(" ");
        let (key, name, id) = (&account.key, &account.name, account.id);
        let (hash, version) = (&account.password_hash, account.password_version);
        let values = values![key, name, hash, version, code, expires_at, roles, id];
        self.execute(sql, &values).await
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

    async fn skeleton_owners(&mut self, hashes: &BTreeSet<u64>) -> Result<Vec<NameOwner>> {
        let sql = "SELECT account, character_id FROM name_skeletons WHERE hash IN ({rows})";
        let owner = |row: &Row| {
            Ok(match row.number_or_null("account")? {
                Some(id) => NameOwner::Account(AccountId(id)),
                None => NameOwner::Character(CharacterId(row.number("character_id")?)),
            })
        };
        self.among(sql, hashes).await?.iter().map(owner).collect()
    }

    async fn delete_skeletons(&mut self, of: CharacterId) -> Result<()> {
        let sql = "DELETE FROM name_skeletons WHERE character_id = ?";
        self.execute(sql, &values![of]).await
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
    let expires_at = row.number("reset_expires_at")?;
    let reset_code = row.text_or_null("reset_code")?.map(String::from);
    Ok(AccountRecord {
        id: AccountId(row.number("id")?),
        key: row.text("name_key")?,
        external_key: row.text_or_null("external_key")?.map(String::from),
        name: row.text("name")?,
        password_hash: row.text("password_hash")?,
        password_version: row.number("password_version")?,
        reset_code: reset_code.map(|hash| ResetCode { hash, expires_at }),
        roles: roles(row)?,
        ban: row.text_or_null("ban")?.map(String::from),
        logins: logins(row)?,
    })
}

fn roles(row: &Row) -> Result<BTreeSet<String>> {
    Ok((row.text("roles")?.split_whitespace().map(String::from)).collect())
}

fn logins(row: &Row) -> Result<Logins> {
    Ok(Logins {
        issued: row.number("issued_login")?,
        entered: row.number("entered_login")?,
        ended: row.number("ended_login")?,
    })
}
