use async_trait::async_trait;
use evershard_protocol::{ids::AccountId, proto::store::AccountEntry};
use evershard_store::{
    Result,
    records::*,
    tables::{EntryChanges, StorageTables},
};

use super::rows::*;

#[async_trait]
impl StorageTables for Box<dyn Session> {
    async fn account_entries(&mut self, ids: &AccountIds) -> Result<ByAccount<Vec<AccountEntry>>> {
        let sql = "SELECT account AS id, entry_key, version, kind, data FROM account_entries
                   WHERE account IN ({rows}) ORDER BY account, entry_key";
        grouped(&self.among(sql, ids).await?, AccountId, |row| {
            Ok(AccountEntry {
                key: row.text("entry_key")?,
                version: row.number("version")?,
                kind: row.text("kind")?,
                data: row.bytes("data")?,
            })
        })
    }

    async fn change_entries(&mut self, changes: &EntryChanges) -> Result<()> {
        let sql = "INSERT INTO account_entries (account, entry_key, version, kind, data) {rows}
                   ON CONFLICT (account, entry_key) DO UPDATE
                   SET version = excluded.version, kind = excluded.kind, data = excluded.data";
        let rows = written(changes);
        let rows = rows.map(|((id, key), new)| values![id, key, new.version, &new.kind, &new.data]);
        self.batch(sql, rows).await?;

        let sql = "DELETE FROM account_entries
                   WHERE (account, entry_key) IN (SELECT * FROM ({rows}) AS batch)";
        let rows = deleted(changes).map(|(id, key)| values![id, key]);
        self.batch(sql, rows).await.map(drop)
    }
}
