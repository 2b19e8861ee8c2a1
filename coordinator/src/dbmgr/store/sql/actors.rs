use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use bytes::Bytes;
use evershard_protocol::{
    ids::{CharacterId, NodeId},
    proto::{
        actors::{DeadLetter, DueActor},
        store::Letter,
    },
    services::{ACTOR_MAILBOX_LETTERS, LETTERS_AT_ONCE},
};
use evershard_store::{
    Result, StoreError,
    tables::{ActorTables, LetterFilter},
};
use prost::Message;

use super::rows::*;
use crate::dbmgr::store::schema::ACTOR_LETTERS;

const SELECT_DEAD: &str = "SELECT id, letter, problem, correspondent_name FROM dead_letters";

#[async_trait]
impl ActorTables for Box<dyn Session> {
    async fn actor_spaces(&mut self) -> Result<BTreeSet<NodeId>> {
        let sql = format!("SELECT DISTINCT space AS id FROM worlds WHERE open AND {IS_ACTOR}");
        Ok(self.ids(&sql, &[]).await?.into_iter().map(NodeId).collect())
    }

    async fn actor_mailbox_sizes(&mut self, of: &BTreeSet<&str>) -> Result<BTreeMap<String, u32>> {
        // ORDER BY makes it use the index, whatever PostgreSQL's statistics say.
        let sql = format!(
            "SELECT column1 AS actor, (SELECT count(*) FROM (
                 SELECT 1 FROM actor_letters WHERE actor = batch.column1
                 ORDER BY id + 0 LIMIT {ACTOR_MAILBOX_LETTERS}
             ) AS counted) AS found FROM ({{rows}}) AS batch"
        );
        let mut sizes = BTreeMap::new();
        for row in self.among(&sql, of.iter().copied()).await? {
            sizes.insert(row.text("actor")?, count(&row)?);
        }
        sizes.retain(|_, size| *size > 0);
        Ok(sizes)
    }

    async fn actor_letters(&mut self, filter: LetterFilter<'_>) -> Result<Vec<Letter>> {
        let columns = ACTOR_LETTERS.column_list();
        let select = |only| format!("SELECT {columns} FROM actor_letters {only} ORDER BY id + 0");
        let found = match filter {
            LetterFilter::All => self.run(&select(""), &[]).await?,
            LetterFilter::Among(ids) => self.among(&select("WHERE id IN ({rows})"), ids).await?,
            LetterFilter::To(actor) => {
                self.run(&select("WHERE actor = ?"), &values![actor])
                    .await?
            }
            LetterFilter::With(id) => {
                // The second condition lets it use the partial index.
                let sql = select("WHERE correspondent = ? AND correspondent <> 0");
                self.run(&sql, &values![id]).await?
            }
            LetterFilter::Due(actor, now) => {
                let sql = select("WHERE actor = ? AND due_at + 0 <= ?") + " LIMIT ?";
                self.run(&sql, &values![actor, now, LETTERS_AT_ONCE])
                    .await?
            }
        };
        found.iter().map(letter).collect()
    }

    async fn insert_actor_letters(&mut self, letters: &[Letter]) -> Result<()> {
        let sql = "INSERT INTO actor_letters (actor, correspondent, correspondent_name,
                       correspondent_actor, returned, kind, payload, sent_at) {rows}";
        let rows = letters.iter().map(|it| {
            let (name, actor) = (&it.correspondent_name, &it.correspondent_actor);
            let parties = values![&it.recipient_actor, it.correspondent, name, actor];
            let rest = values![it.returned as u32, &it.kind, &it.payload, it.sent_at];
            parties.into_iter().chain(rest)
        });
        self.batch(sql, rows).await.map(drop)
    }

    async fn delete_actor_letters(&mut self, ids: &[u64]) -> Result<()> {
        let sql = "DELETE FROM actor_letters WHERE id IN ({rows})";
        self.among(sql, ids).await.map(drop)
    }

    async fn postpone_actor_letter(&mut self, id: u64, until: u64) -> Result<()> {
        let sql = "UPDATE actor_letters SET due_at = ? WHERE id = ?";
        self.execute(sql, &values![until, id]).await
    }

    async fn suspect_actor_letters(&mut self, ids: &[u64]) -> Result<()> {
        let sql = "UPDATE actor_letters SET suspect = TRUE WHERE id IN ({rows})";
        self.among(sql, ids).await.map(drop)
    }

    async fn set_wake_times(&mut self, times: &BTreeMap<String, u64>) -> Result<()> {
        let (cleared, set): (Vec<_>, Vec<_>) = times.iter().partition(|(_, time)| **time == 0);
        let sql = "INSERT INTO wake_times (actor, due_at) {rows}
                   ON CONFLICT (actor) DO UPDATE SET due_at = excluded.due_at";
        let rows = set.into_iter().map(|(actor, time)| values![actor, time]);
        self.batch(sql, rows).await?;
        let sql = "DELETE FROM wake_times WHERE actor IN ({rows})";
        let actors = cleared.into_iter().map(|(actor, _)| actor);
        self.among(sql, actors).await.map(drop)
    }

    async fn due_actors(
        &mut self,
        now: u64,
        after: &DueActor,
        limit: usize,
    ) -> Result<Vec<DueActor>> {
        let mut due = BTreeSet::new();
        for table in ["actor_letters", "wake_times"] {
            let sql = format!(
                "SELECT DISTINCT due_at, actor FROM {table}
                 WHERE due_at <= ? AND (due_at, actor) > (?, ?) ORDER BY due_at, actor LIMIT ?"
            );
            let values = values![now, after.due_at, &after.actor, limit];
            for row in self.run(&sql, &values).await? {
                let (due_at, actor) = (row.number("due_at")?, row.text("actor")?);
                due.insert(DueActor { due_at, actor });
            }
        }
        Ok(due.into_iter().take(limit).collect())
    }

    async fn insert_dead_letters(&mut self, letters: &[DeadLetter]) -> Result<()> {
        let sql = "INSERT INTO dead_letters (letter, problem, recipient, correspondent,
                       correspondent_name) VALUES (?, ?, ?, ?, ?)";
        for dead in letters {
            let mut letter = dead.letter.clone().unwrap_or_default();
            let name = std::mem::take(&mut letter.correspondent_name);
            let bytes = Bytes::from(letter.encode_to_vec());
            let (to, from) = (letter.recipient, letter.correspondent);
            let values = values![&bytes, &dead.problem, to, from, &name];
            self.execute(sql, &values).await?;
        }
        Ok(())
    }

    async fn dead_letters(&mut self, after: u64, limit: usize) -> Result<Vec<DeadLetter>> {
        let sql = format!("{SELECT_DEAD} WHERE id > ? ORDER BY id LIMIT ?");
        let found = self.run(&sql, &values![after, limit]).await?;
        found.iter().map(dead_letter).collect()
    }

    async fn dead_letters_of(&mut self, id: CharacterId) -> Result<Vec<DeadLetter>> {
        let sql = format!("{SELECT_DEAD} WHERE recipient = ? OR correspondent = ? ORDER BY id + 0");
        let found = self.run(&sql, &values![id, id]).await?;
        found.iter().map(dead_letter).collect()
    }

    async fn delete_dead_letter(&mut self, id: u64) -> Result<bool> {
        let sql = "DELETE FROM dead_letters WHERE id = ? RETURNING id";
        self.any(sql, &values![id]).await
    }
}

fn letter(row: &Row) -> Result<Letter> {
    Ok(Letter {
        recipient_actor: row.text("actor")?,
        due_at: row.number("due_at")?,
        suspect: row.flag("suspect")?,
        ..letter_without_recipient(row)?
    })
}

fn dead_letter(row: &Row) -> Result<DeadLetter> {
    let id = row.number("id")?;
    let damaged = |error| StoreError(format!("dead letter {id} is damaged: {error}"));
    Ok(DeadLetter {
        id,
        letter: Some(Letter {
            correspondent_name: row.text("correspondent_name")?,
            ..Letter::decode(row.bytes("letter")?).map_err(damaged)?
        }),
        problem: row.text("problem")?,
    })
}
