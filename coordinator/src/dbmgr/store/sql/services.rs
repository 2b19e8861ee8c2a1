//! The statements of mail, leaderboards, account storage and matches.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use evershard_shared::{
    ids::{AccountId, CharacterId, WorldId},
    proto::store::{AccountEntry, Collection, GrantLetter, Letter, Ranking, TakenLetter},
    services::LETTERS_AT_ONCE,
};

use super::{Row, SqlTransaction, Value, rows, schema::LETTERS};
use crate::dbmgr::store::{Result, ServiceTables, StoreError, records::*};

/// Keeps a statement under SQLite's limit of parameters. Past it, a world is brought letters that
/// it has to put back.
const MAX_EXCEPTIONS: usize = 30_000;

impl Heading {
    /// How a later row compares to an earlier one, and the order.
    fn in_sql(self) -> (&'static str, &'static str) {
        match self {
            Self::ToWorse => (">", "ASC"),
            Self::ToBetter => ("<", "DESC"),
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

    async fn mailboxes(
        &mut self,
        recipients: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, Mailbox>> {
        let sql = "SELECT recipient AS id, count(*) AS letters, count(nullif(returned, 0)) AS back
                   FROM letters WHERE recipient IN ({rows}) GROUP BY recipient";
        let found = self.batch(sql, recipients, |id| values![id.0]).await?;
        rows::by_id(&found, CharacterId, |row| {
            Ok(Mailbox {
                letters: row.number("letters")? as u32,
                returned: row.number("back")? as u32,
            })
        })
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
        wanted: &[Collection],
    ) -> Result<Vec<Letter>> {
        let (mut values, mut conditions) = (Vec::from(values![world.0]), Vec::new());
        for Collection { kind, except } in wanted {
            let except = &except[..except.len().min(MAX_EXCEPTIONS / wanted.len())];
            // No character has the id 0, and a list cannot be empty.
            let each = ",?".repeat(except.len());
            conditions.push(format!("kind = ? AND recipient NOT IN (0{each})"));
            values.extend(values![kind]);
            values.extend(except.iter().copied().map(Value::from));
        }
        values.extend(values![LETTERS_AT_ONCE as u64]);
        let (columns, is_wanted) = (LETTERS.column_list(), conditions.join(" OR "));
        let sql = format!(
            "SELECT {columns} FROM letters WHERE id IN (SELECT id FROM (
                 SELECT letters.id,
                        row_number() OVER (PARTITION BY recipient ORDER BY letters.id) AS turn
                 FROM characters JOIN letters ON recipient = characters.id
                 WHERE holder = ? AND ({is_wanted})
             ) AS waiting ORDER BY turn, id LIMIT ?) ORDER BY id"
        );
        let cache = wanted.iter().all(|it| it.except.is_empty());
        let found = self.0.fetch(&sql, &values, cache).await?;
        found.iter().map(rows::letter).collect()
    }

    async fn insert_letters(&mut self, letters: &[Letter]) -> Result<()> {
        let sql = "INSERT INTO letters
                   (recipient, correspondent, correspondent_name, returned, kind, payload, sent_at)
                   {rows}";
        self.batch(sql, letters, |it| {
            let (name, returned) = (&it.correspondent_name, it.returned as u32);
            values![
                it.recipient,
                it.correspondent,
                name,
                returned,
                &it.kind,
                &it.payload,
                it.sent_at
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

    async fn insert_grant(&mut self, new: &GrantLetter, to: CharacterId, at: u64) -> Result<bool> {
        let sql =
            "INSERT INTO grants (grant_key, recipient, character_id, kind, payload, granted_at)
                   VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING grant_key";
        let values = values![&new.key, &new.recipient, to.0, &new.kind, &new.payload, at];
        Ok(!self.0.run(sql, &values).await?.is_empty())
    }

    async fn scores(&mut self, keys: &BTreeSet<ScoreKey>) -> Result<BTreeMap<ScoreKey, Reached>> {
        let sql = "SELECT character_id, board, ranking, score, reached_at FROM scores
                   WHERE (character_id, board, ranking) IN (SELECT * FROM ({rows}) AS batch)";
        let found = self.batch(sql, keys, |(id, board)| {
            values![id.0, &board.name, board.ranking as u32]
        });
        let entry = |row: &Row| {
            let ranking = Ranking::try_from(row.number("ranking")? as i32);
            let board = Board {
                name: row.text("board")?,
                ranking: ranking.map_err(|error| StoreError(error.to_string()))?,
            };
            let character = CharacterId(row.number("character_id")?);
            Ok(((character, board), rows::reached(row)?))
        };
        found.await?.iter().map(entry).collect()
    }

    async fn put_scores(&mut self, scores: &BTreeMap<ScoreKey, Reached>) -> Result<()> {
        let sql = "INSERT INTO scores (character_id, board, ranking, score, sort_key, reached_at)
                   {rows} ON CONFLICT (character_id, board, ranking) DO UPDATE SET
                   score = excluded.score, sort_key = excluded.sort_key,
                   reached_at = excluded.reached_at";
        let put = self.batch(sql, scores, |((id, Board { name, ranking }), new)| {
            let sort_key = ranking.sort_key(new.score);
            values![id.0, name, *ranking as u32, new.score, sort_key, new.at]
        });
        put.await.map(drop)
    }

    async fn board(
        &mut self,
        board: &Board,
        heading: Heading,
        after: Option<Rung>,
        limit: usize,
    ) -> Result<Vec<ScoreRecord>> {
        let (follows, order) = heading.in_sql();
        let mut values = Vec::from(values![&board.name, board.ranking as u32]);
        let mut condition = String::new();
        if let Some(rung) = after {
            condition = format!("AND (sort_key, reached_at, character_id) {follows} (?, ?, ?)");
            values.extend(values![rung.sort_key, rung.reached_at, rung.character.0]);
        }
        values.extend(values![limit as u64]);
        let sql = format!(
            "SELECT id, name, score, reached_at FROM scores JOIN characters ON id = character_id
             WHERE board = ? AND ranking = ? {condition}
             ORDER BY sort_key {order}, reached_at {order}, character_id {order} LIMIT ?"
        );
        let record = |row: &Row| {
            Ok(ScoreRecord {
                character: CharacterId(row.number("id")?),
                name: row.text("name")?,
                reached: rows::reached(row)?,
            })
        };
        let found = self.0.run(&sql, &values).await?;
        found.iter().map(record).collect()
    }

    async fn rows_above(&mut self, board: &Board, rung: Rung) -> Result<u64> {
        let sql = "SELECT count(*) AS found FROM scores WHERE board = ? AND ranking = ?
                   AND (sort_key, reached_at, character_id) < (?, ?, ?)";
        let (ranking, id) = (board.ranking as u32, rung.character.0);
        let values = values![&board.name, ranking, rung.sort_key, rung.reached_at, id];
        self.0.number(sql, &values, "found").await
    }

    async fn account_entries(
        &mut self,
        accounts: &BTreeSet<AccountId>,
    ) -> Result<BTreeMap<AccountId, Vec<AccountEntry>>> {
        let sql = "SELECT account, entry_key, version, kind, data FROM account_entries
                   WHERE account IN ({rows}) ORDER BY account, entry_key";
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for row in self.batch(sql, accounts, |id| values![id.0]).await? {
            let entries = found.entry(AccountId(row.number("account")?)).or_default();
            entries.push(AccountEntry {
                key: row.text("entry_key")?,
                version: row.number("version")?,
                kind: row.text("kind")?,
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
        let sql = "INSERT INTO account_entries (account, entry_key, version, kind, data) {rows}
                   ON CONFLICT (account, entry_key) DO UPDATE
                   SET version = excluded.version, kind = excluded.kind, data = excluded.data";
        self.batch(sql, written, |(id, new)| {
            values![id.0, &new.key, new.version, &new.kind, &new.data]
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
