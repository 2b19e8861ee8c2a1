//! The statements of mail, leaderboards, account storage and matches.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use evershard_shared::{
    ids::{AccountId, CharacterId, WorldId},
    proto::store::{AccountEntry, GrantLetter, Letter, TakenLetter},
};

use super::{Row, SqlTransaction, Value, rows, schema::LETTERS};
use crate::dbmgr::store::{Result, ServiceTables, records::*};

impl Heading {
    /// How a later row compares to an earlier one, and the order.
    fn in_sql(self) -> (&'static str, &'static str) {
        match self {
            Self::Rising => (">", "ASC"),
            Self::Falling => ("<", "DESC"),
        }
    }
}

#[async_trait]
impl ServiceTables for SqlTransaction {
    async fn character_ids(
        &mut self,
        keys: &BTreeSet<String>,
    ) -> Result<BTreeMap<String, CharacterId>> {
        let sql = "SELECT id, name_key FROM characters WHERE name_key IN ({rows})";
        let found = self.batch(sql, keys, |key| values![key]).await?;
        let entry = |row: &Row| Ok((row.text("name_key")?, CharacterId(row.number("id")?)));
        found.iter().map(entry).collect()
    }

    async fn letter_counts(
        &mut self,
        recipients: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, u32>> {
        let sql = "SELECT recipient AS id, count(*) AS letters FROM letters
                   WHERE recipient IN ({rows}) GROUP BY recipient";
        let found = self.batch(sql, recipients, |id| values![id.0]).await?;
        rows::by_id(&found, CharacterId, |row| Ok(row.number("letters")? as u32))
    }

    async fn letters_to(&mut self, recipients: &BTreeSet<CharacterId>) -> Result<Vec<Letter>> {
        let columns = LETTERS.column_list();
        let sql =
            format!("SELECT {columns} FROM letters WHERE recipient IN ({{rows}}) ORDER BY id");
        let found = self.batch(&sql, recipients, |id| values![id.0]).await?;
        found.iter().map(rows::letter).collect()
    }

    async fn worlds_with_mail(&mut self, worlds: &BTreeSet<WorldId>) -> Result<BTreeSet<WorldId>> {
        let sql = "SELECT DISTINCT holder FROM characters WHERE holder IN ({rows})
                   AND EXISTS (SELECT 1 FROM letters WHERE recipient = characters.id)";
        let found = self.batch(sql, worlds, |id| values![id.0]).await?;
        let world = |row: &Row| row.number("holder").map(WorldId);
        found.iter().map(world).collect()
    }

    async fn waiting_letters(
        &mut self,
        world: WorldId,
        kinds: &[String],
        limit: usize,
    ) -> Result<Vec<Letter>> {
        let (columns, each_kind) = (LETTERS.column_list(), vec!["?"; kinds.len()].join(","));
        let sql = format!(
            "SELECT {columns} FROM letters WHERE id IN (SELECT id FROM (
                 SELECT letters.id,
                        row_number() OVER (PARTITION BY recipient ORDER BY letters.id) AS turn
                 FROM characters JOIN letters ON recipient = characters.id
                 WHERE holder = ? AND kind IN ({each_kind})
             ) AS waiting ORDER BY turn, id LIMIT ?) ORDER BY id"
        );
        let mut values = Vec::from(values![world.0]);
        values.extend(kinds.iter().map(Value::from));
        values.extend(values![limit as u64]);
        let found = self.0.run(&sql, &values).await?;
        found.iter().map(rows::letter).collect()
    }

    async fn insert_letters(&mut self, letters: &[Letter]) -> Result<()> {
        let sql = "INSERT INTO letters
                   (recipient, correspondent, correspondent_name, returned, kind, payload) {rows}";
        self.batch(sql, letters, |it| {
            let (name, returned) = (&it.correspondent_name, it.returned as u32);
            values![
                it.recipient,
                it.correspondent,
                name,
                returned,
                &it.kind,
                &it.payload
            ]
        })
        .await?;
        Ok(())
    }

    async fn delete_letters(&mut self, letters: &[TakenLetter]) -> Result<()> {
        let sql = "DELETE FROM letters WHERE (id, recipient) IN (SELECT * FROM ({rows}) AS batch)";
        let deleted = self.batch(sql, letters, |it| values![it.id, it.recipient]);
        deleted.await.map(drop)
    }

    async fn grant(&mut self, key: &str) -> Result<Option<GrantLetter>> {
        let sql = "SELECT grant_key, recipient, kind, payload FROM grants WHERE grant_key = ?";
        self.one(sql, &values![key], |row| {
            Ok(GrantLetter {
                key: row.text("grant_key")?,
                recipient: row.text("recipient")?,
                kind: row.text("kind")?,
                payload: row.bytes("payload")?,
            })
        })
        .await
    }

    async fn insert_grant(&mut self, new: &GrantLetter) -> Result<bool> {
        let sql = "INSERT INTO grants (grant_key, recipient, kind, payload) VALUES (?, ?, ?, ?)
                   ON CONFLICT DO NOTHING RETURNING grant_key";
        let values = values![&new.key, &new.recipient, &new.kind, &new.payload];
        Ok(!self.0.run(sql, &values).await?.is_empty())
    }

    async fn scores(&mut self, keys: &BTreeSet<ScoreKey>) -> Result<BTreeMap<ScoreKey, i64>> {
        let sql = "SELECT character_id, board, score FROM scores
                   WHERE (character_id, board) IN (SELECT * FROM ({rows}) AS batch)";
        let found = self.batch(sql, keys, |(id, board)| values![id.0, board]);
        let entry = |row: &Row| {
            let key = (CharacterId(row.number("character_id")?), row.text("board")?);
            Ok((key, row.number("score")? as i64))
        };
        found.await?.iter().map(entry).collect()
    }

    async fn put_scores(&mut self, scores: &BTreeMap<ScoreKey, i64>) -> Result<()> {
        let sql = "INSERT INTO scores (character_id, board, score) {rows}
                   ON CONFLICT (character_id, board) DO UPDATE SET score = excluded.score";
        let put = self.batch(sql, scores, |((id, board), &it)| values![id.0, board, it]);
        put.await.map(drop)
    }

    async fn board(
        &mut self,
        board: &str,
        heading: Heading,
        after: Option<Rung>,
        limit: usize,
    ) -> Result<Vec<ScoreRecord>> {
        let (follows, order) = heading.in_sql();
        let (mut values, mut condition) = (Vec::from(values![board]), String::new());
        if let Some((score, character)) = after {
            condition = format!("AND (score, character_id) {follows} (?, ?)");
            values.extend(values![score, character.0]);
        }
        values.extend(values![limit as u64]);
        let sql = format!(
            "SELECT id, name, score FROM scores JOIN characters ON id = character_id
             WHERE board = ? {condition} ORDER BY score {order}, character_id {order} LIMIT ?"
        );
        let record = |row: &Row| {
            Ok(ScoreRecord {
                character: CharacterId(row.number("id")?),
                name: row.text("name")?,
                score: row.number("score")? as i64,
            })
        };
        let found = self.0.run(&sql, &values).await?;
        found.iter().map(record).collect()
    }

    async fn count_scores(&mut self, board: &str, heading: Heading, after: Rung) -> Result<u64> {
        let (follows, _) = heading.in_sql();
        let sql = format!(
            "SELECT count(*) AS found FROM scores
             WHERE board = ? AND (score, character_id) {follows} (?, ?)"
        );
        let (score, CharacterId(character)) = after;
        (self
            .0
            .number(&sql, &values![board, score, character], "found"))
        .await
    }

    async fn account_entries(
        &mut self,
        accounts: &BTreeSet<AccountId>,
    ) -> Result<BTreeMap<AccountId, Vec<AccountEntry>>> {
        let sql = "SELECT account, entry_key, version, data FROM account_entries
                   WHERE account IN ({rows}) ORDER BY account, entry_key";
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for row in self.batch(sql, accounts, |id| values![id.0]).await? {
            let entries = found.entry(AccountId(row.number("account")?)).or_default();
            entries.push(AccountEntry {
                key: row.text("entry_key")?,
                version: row.number("version")?,
                data: row.bytes("data")?,
            });
        }
        Ok(found)
    }

    async fn change_entries(&mut self, changes: &EntryChanges) -> Result<()> {
        let (written, removed): (Vec<_>, Vec<_>) = changes.iter().partition(|it| it.1.is_some());
        let written = written.into_iter();
        let written: Vec<_> =
            (written.filter_map(|(key, it)| Some((key.0, it.as_ref()?)))).collect();
        let sql = "INSERT INTO account_entries (account, entry_key, version, data) {rows}
                   ON CONFLICT (account, entry_key)
                   DO UPDATE SET version = excluded.version, data = excluded.data";
        self.batch(sql, written, |(id, new)| {
            values![id.0, &new.key, new.version, &new.data]
        })
        .await?;

        let sql = "DELETE FROM account_entries
                   WHERE (account, entry_key) IN (SELECT * FROM ({rows}) AS batch)";
        let deleted = self.batch(sql, removed, |((id, key), _)| values![id.0, key]);
        deleted.await.map(drop)
    }

    async fn seated(
        &mut self,
        worlds: &BTreeSet<WorldId>,
        now: u64,
    ) -> Result<BTreeMap<WorldId, BTreeSet<CharacterId>>> {
        let sql = "WITH wanted AS ({rows})
                   SELECT holder AS world, id, NULL AS expires FROM characters
                   WHERE holder IN (SELECT * FROM wanted)
                   UNION ALL SELECT world, character_id, expires FROM reservations
                   WHERE world IN (SELECT * FROM wanted)";
        let mut seated = BTreeMap::<_, BTreeSet<_>>::new();
        for row in self.batch(sql, worlds, |id| values![id.0]).await? {
            if row.number_or_null("expires")?.is_none_or(|end| end > now) {
                let characters = seated.entry(WorldId(row.number("world")?)).or_default();
                characters.insert(CharacterId(row.number("id")?));
            }
        }
        Ok(seated)
    }

    async fn put_reservation(&mut self, new: Reservation) -> Result<()> {
        let sql = "INSERT INTO reservations (character_id, world, expires) VALUES (?, ?, ?)
                   ON CONFLICT (character_id)
                   DO UPDATE SET world = excluded.world, expires = excluded.expires";
        (self.execute(sql, &values![new.character.0, new.world.0, new.expires])).await
    }

    async fn delete_reservations(
        &mut self,
        seats: &BTreeSet<(CharacterId, WorldId)>,
    ) -> Result<()> {
        let sql = "DELETE FROM reservations
                   WHERE (character_id, world) IN (SELECT * FROM ({rows}) AS batch)";
        let deleted = self.batch(sql, seats, |(id, world)| values![id.0, world.0]);
        deleted.await.map(drop)
    }

    async fn delete_reservations_in(&mut self, world: WorldId) -> Result<()> {
        let sql = "DELETE FROM reservations WHERE world = ?";
        self.execute(sql, &values![world.0]).await
    }
}
