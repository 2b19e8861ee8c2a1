//! The statements of mail, leaderboards, account storage and matches.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, CharacterId, WorldId},
    proto::store::{AccountEntry, Collection, GrantLetter, Letter, Ranking, TakenLetter},
    services::MAILBOX_LETTERS,
};
use evershard_store::{Result, ServiceTables, StoreError, records::*};

use super::{Row, SqlTransaction, Value, mailboxes, ranks, rows, schema::LETTERS};

/// How a later row compares to an earlier one, and the order.
fn in_sql(heading: Heading) -> (&'static str, &'static str) {
    match heading {
        Heading::ToWorse => (">", "ASC"),
        Heading::ToBetter => ("<", "DESC"),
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

    async fn mailbox_sizes(
        &mut self,
        recipients: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, u32>> {
        let sql = format!(
            "SELECT column1 AS id, (SELECT count(*) FROM (
                 SELECT 1 FROM letters WHERE recipient = batch.column1 LIMIT {MAILBOX_LETTERS}
             ) AS counted) AS found FROM ({{rows}}) AS batch"
        );
        let found = self.batch(&sql, recipients, |id| values![id.0]).await?;
        let mut sizes = rows::by_id(&found, CharacterId, |row| Ok(row.number("found")? as u32))?;
        sizes.retain(|_, size| *size > 0);
        Ok(sizes)
    }

    async fn returned_counts(
        &mut self,
        senders: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, u32>> {
        let sql = "SELECT recipient AS id, count(*) AS found FROM letters
                   WHERE returned <> 0 AND recipient IN ({rows}) GROUP BY recipient";
        let found = self.batch(sql, senders, |id| values![id.0]).await?;
        rows::by_id(&found, CharacterId, |row| Ok(row.number("found")? as u32))
    }

    async fn letters_to(&mut self, recipients: &BTreeSet<CharacterId>) -> Result<Vec<Letter>> {
        let columns = LETTERS.column_list();
        let sql =
            format!("SELECT {columns} FROM letters WHERE recipient IN ({{rows}}) ORDER BY id");
        let found = self.batch(&sql, recipients, |id| values![id.0]).await?;
        found.iter().map(rows::letter).collect()
    }

    async fn worlds_with_mail(&mut self, worlds: &BTreeSet<WorldId>) -> Result<BTreeSet<WorldId>> {
        // The order has it probe the index. With EXISTS, PostgreSQL may scan all letters for each.
        let sql = "SELECT DISTINCT holder FROM characters WHERE holder IN ({rows}) AND (
                       SELECT 1 FROM letters WHERE recipient = characters.id
                       ORDER BY kind, id + 0 LIMIT 1
                   ) IS NOT NULL";
        let found = self.batch(sql, worlds, |id| values![id.0]).await?;
        let world = |row: &Row| row.number("holder").map(WorldId);
        found.iter().map(world).collect()
    }

    async fn waiting_letters(
        &mut self,
        world: WorldId,
        wanted: &[Collection],
    ) -> Result<Vec<Letter>> {
        mailboxes::waiting_letters(self, world, wanted).await
    }

    async fn insert_letters(&mut self, letters: &[Letter]) -> Result<()> {
        let sql = "INSERT INTO letters
                   (recipient, correspondent, correspondent_name, returned, kind, payload, sent_at,
                    granted)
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
                it.sent_at,
                it.granted
            ]
        })
        .await?;
        Ok(())
    }

    async fn delete_letters(&mut self, letters: &[TakenLetter]) -> Result<()> {
        let sql = "SELECT id, recipient FROM letters WHERE id IN ({rows})";
        let found = self.batch(sql, letters, |it| values![it.id]).await?;
        let recipients = rows::by_id(&found, u64::from, |row| row.number("recipient"))?;
        let theirs = (letters.iter()).filter(|it| recipients.get(&it.id) == Some(&it.recipient));
        let (sql, theirs) = (
            "DELETE FROM letters WHERE id IN ({rows})",
            Vec::from_iter(theirs),
        );
        self.batch(sql, theirs, |it| values![it.id]).await.map(drop)
    }

    async fn insert_account_letters(
        &mut self,
        account: AccountId,
        letters: &[Letter],
    ) -> Result<()> {
        let sql = "INSERT INTO account_letters (account, letter, kind, payload, sent_at) {rows}";
        let letters: Vec<_> = letters.iter().map(|it| (account, it)).collect();
        let inserted = self.batch(sql, letters, |(account, it)| {
            values![account.0, it.id, &it.kind, &it.payload, it.sent_at]
        });
        inserted.await.map(drop)
    }

    async fn take_account_letters(&mut self, account: AccountId) -> Result<Vec<Letter>> {
        let sql = "DELETE FROM account_letters WHERE account = ?
                   RETURNING letter, kind, payload, sent_at";
        let mut letters = Vec::new();
        for row in self.0.run(sql, &values![account.0]).await? {
            letters.push(Letter {
                id: row.number("letter")?,
                kind: row.text("kind")?,
                payload: row.bytes("payload")?,
                sent_at: row.number("sent_at")?,
                granted: true,
                ..Letter::default()
            });
        }
        letters.sort_by_key(|letter| letter.id);
        Ok(letters)
    }

    async fn has_letters(&mut self, account: AccountId) -> Result<bool> {
        let sql = "SELECT account FROM account_letters WHERE account = ? UNION ALL
                   SELECT account FROM characters WHERE account = ?
                   AND (SELECT 1 FROM letters WHERE recipient = characters.id LIMIT 1) IS NOT NULL
                   LIMIT 1";
        Ok(!(self.0.run(sql, &values![account.0, account.0]).await?).is_empty())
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
        let (follows, order) = in_sql(heading);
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

    async fn better_scores(&mut self, board: &Board, score: i64) -> Result<u64> {
        ranks::better_scores(self, board, score).await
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
