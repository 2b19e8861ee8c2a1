use async_trait::async_trait;
use evershard_protocol::{ids::*, proto::store::*, services::MAILBOX_LETTERS};
use evershard_store::{
    Result,
    records::*,
    tables::{MailTables, PersonalDataTables},
};

use super::{mailboxes, rows::*};
use crate::dbmgr::store::schema::LETTERS;

#[async_trait]
impl MailTables for Box<dyn Session> {
    async fn mailbox_sizes(&mut self, recipients: &CharacterIds) -> Result<ByCharacter<u32>> {
        let sql = format!(
            "SELECT column1 AS id, (SELECT count(*) FROM (
                 SELECT 1 FROM letters WHERE recipient = batch.column1 LIMIT {MAILBOX_LETTERS}
             ) AS counted) AS found FROM ({{rows}}) AS batch"
        );
        let mut sizes = by_id(&self.among(&sql, recipients).await?, CharacterId, count)?;
        sizes.retain(|_, size| *size > 0);
        Ok(sizes)
    }

    async fn returned_counts(&mut self, senders: &CharacterIds) -> Result<ByCharacter<u32>> {
        let sql = "SELECT recipient AS id, count(*) AS found FROM letters
                   WHERE returned <> 0 AND recipient IN ({rows}) GROUP BY recipient";
        by_id(&self.among(sql, senders).await?, CharacterId, count)
    }

    async fn letters_to(&mut self, recipients: &CharacterIds) -> Result<Vec<Letter>> {
        let found = self.among(&select_letters("recipient"), recipients).await?;
        found.iter().map(letter).collect()
    }

    async fn worlds_with_mail(&mut self, worlds: &WorldIds) -> Result<WorldIds> {
        // ORDER BY makes it probe the index. With EXISTS, PostgreSQL may scan all letters for each.
        let sql = "SELECT DISTINCT holder FROM characters WHERE holder IN ({rows}) AND (
                       SELECT 1 FROM letters WHERE recipient = characters.id
                       ORDER BY kind, id + 0 LIMIT 1
                   ) IS NOT NULL";
        let world = |row: &Row| row.number("holder").map(WorldId);
        self.among(sql, worlds).await?.iter().map(world).collect()
    }

    async fn next_letters(&mut self, world: WorldId, wanted: &[Collection]) -> Result<Vec<Letter>> {
        let ids = mailboxes::next_letter_ids(self, world, wanted).await?;
        let found = self.among(&select_letters("id"), ids).await?;
        found.iter().map(letter).collect()
    }

    async fn insert_letters(&mut self, letters: &[Letter]) -> Result<()> {
        let sql = "INSERT INTO letters (recipient, correspondent, correspondent_name, returned,
                       kind, payload, sent_at, granted, correspondent_actor) {rows}";
        let rows = letters.iter().map(|it| {
            let parties = values![it.recipient, it.correspondent, &it.correspondent_name];
            let (returned, sent_at) = (it.returned as u32, it.sent_at);
            let rest = values![returned, &it.kind, &it.payload, sent_at, it.granted];
            (parties.into_iter().chain(rest)).chain(values![&it.correspondent_actor])
        });
        self.batch(sql, rows).await.map(drop)
    }

    async fn delete_letters(&mut self, letters: &[TakenLetter]) -> Result<()> {
        let sql = "SELECT id, recipient FROM letters WHERE id IN ({rows})";
        let found = self.among(sql, letters.iter().map(|it| it.id)).await?;
        let recipients = by_id(&found, u64::from, |row| row.number("recipient"))?;
        let theirs = (letters.iter()).filter(|it| recipients.get(&it.id) == Some(&it.recipient));
        let sql = "DELETE FROM letters WHERE id IN ({rows})";
        self.among(sql, theirs.map(|it| it.id)).await.map(drop)
    }

    async fn insert_account_letters(&mut self, id: AccountId, letters: &[Letter]) -> Result<()> {
        let sql = "INSERT INTO account_letters (account, letter, kind, payload, sent_at) {rows}";
        let rows = (letters.iter()).map(|it| values![id, it.id, &it.kind, &it.payload, it.sent_at]);
        self.batch(sql, rows).await.map(drop)
    }

    async fn take_account_letters(&mut self, id: AccountId) -> Result<Vec<Letter>> {
        let letters = self.account_letters(id).await?;
        if !letters.is_empty() {
            let sql = "DELETE FROM account_letters WHERE account = ?";
            self.execute(sql, &values![id]).await?;
        }
        Ok(letters)
    }

    async fn has_letters(&mut self, id: AccountId) -> Result<bool> {
        let sql = "SELECT account FROM account_letters WHERE account = ? UNION ALL
                   SELECT account FROM characters WHERE account = ?
                   AND (SELECT 1 FROM letters WHERE recipient = characters.id LIMIT 1) IS NOT NULL
                   LIMIT 1";
        self.any(sql, &values![id, id]).await
    }

    async fn grant(&mut self, key: &str) -> Result<Option<GrantLetter>> {
        let sql = "SELECT recipient, kind, payload FROM grants WHERE grant_key = ?";
        let Some(row) = self.first(sql, &values![key]).await? else {
            return Ok(None);
        };
        Ok(Some(GrantLetter {
            key: key.to_owned(),
            recipient: row.text("recipient")?,
            kind: row.text("kind")?,
            payload: row.bytes("payload")?,
        }))
    }

    async fn insert_grant(&mut self, new: &GrantLetter, to: CharacterId, at: u64) -> Result<bool> {
        let sql = "INSERT INTO grants (grant_key, recipient, character_id, kind, payload,
                       granted_at, account)
                   VALUES (?, ?, ?, ?, ?, ?, (SELECT account FROM characters WHERE id = ?))
                   ON CONFLICT DO NOTHING RETURNING grant_key";
        let values = values![
            &new.key,
            &new.recipient,
            to,
            &new.kind,
            &new.payload,
            at,
            to
        ];
        self.any(sql, &values).await
    }
}

fn select_letters(by: &str) -> String {
    let columns = LETTERS.column_list();
    format!("SELECT {columns} FROM letters WHERE {by} IN ({{rows}}) ORDER BY id")
}

fn letter(row: &Row) -> Result<Letter> {
    Ok(Letter {
        recipient: row.number("recipient")?,
        granted: row.flag("granted")?,
        ..letter_without_recipient(row)?
    })
}
