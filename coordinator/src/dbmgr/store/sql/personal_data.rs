use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::{accounts::PastGrant, store::*},
};
use evershard_store::{Result, tables::PersonalDataTables};

use super::rows::*;

#[async_trait]
impl PersonalDataTables for Box<dyn Session> {
    async fn account_letters(&mut self, id: AccountId) -> Result<Vec<Letter>> {
        let sql = "SELECT letter, kind, payload, sent_at FROM account_letters WHERE account = ?
                   ORDER BY letter";
        let letter = |row: &Row| {
            Ok(Letter {
                id: row.number("letter")?,
                kind: row.text("kind")?,
                payload: row.bytes("payload")?,
                sent_at: row.number("sent_at")?,
                granted: true,
                ..Letter::default()
            })
        };
        self.run(sql, &values![id])
            .await?
            .iter()
            .map(letter)
            .collect()
    }

    async fn grants_to(&mut self, id: AccountId) -> Result<Vec<PastGrant>> {
        let sql = "SELECT grant_key, recipient, character_id, kind, payload, granted_at FROM grants
                   WHERE account = ? ORDER BY granted_at, grant_key";
        let grant = |row: &Row| {
            Ok(PastGrant {
                grant: Some(GrantLetter {
                    key: row.text("grant_key")?,
                    recipient: row.text("recipient")?,
                    kind: row.text("kind")?,
                    payload: row.bytes("payload")?,
                }),
                character: row.number("character_id")?,
                granted_at: row.number("granted_at")?,
            })
        };
        self.run(sql, &values![id])
            .await?
            .iter()
            .map(grant)
            .collect()
    }

    async fn anonymise_grants(&mut self, id: AccountId) -> Result<()> {
        let sql = "UPDATE grants SET recipient = '', payload = ?, account = 0 WHERE account = ?";
        self.execute(sql, &values![b"".as_slice(), id]).await
    }

    async fn rename_correspondent(&mut self, id: CharacterId, name: &str) -> Result<()> {
        for table in ["letters", "actor_letters", "dead_letters"] {
            // The second condition lets it use the partial index.
            let sql = format!(
                "UPDATE {table} SET correspondent_name = ?
                 WHERE correspondent = ? AND correspondent <> 0"
            );
            self.execute(&sql, &values![name, id]).await?;
        }
        Ok(())
    }

    async fn put_erasure(&mut self, hashes: &[u64], id: AccountId, at: u64) -> Result<()> {
        let sql = "INSERT INTO erasures (hash, account, erased_at) {rows} ON CONFLICT (hash)
                   DO UPDATE SET account = excluded.account, erased_at = excluded.erased_at";
        let rows = hashes.iter().map(|hash| values![hash, id, at]);
        self.batch(sql, rows).await.map(drop)
    }

    async fn erasure(&mut self, hash: u64) -> Result<Option<AccountId>> {
        let sql = "SELECT account AS id FROM erasures WHERE hash = ?";
        Ok(self.ids(sql, &values![hash]).await?.pop().map(AccountId))
    }

    async fn delete_erasures(&mut self, before: u64, limit: usize) -> Result<usize> {
        let sql =
            "SELECT hash AS id FROM erasures WHERE erased_at < ? ORDER BY hash LIMIT ? {lock}";
        let hashes = self.ids(sql, &values![before, limit]).await?;
        let sql = "DELETE FROM erasures WHERE hash IN ({rows})";
        self.among(sql, &hashes).await?;
        Ok(hashes.len())
    }
}
