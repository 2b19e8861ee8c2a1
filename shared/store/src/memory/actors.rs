use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use evershard_protocol::{
    ids::{CharacterId, NodeId},
    proto::{
        actors::{DeadLetter, DueActor},
        store::Letter,
    },
    services::{ACTOR_MAILBOX_LETTERS, LETTERS_AT_ONCE},
};

use super::rows::Rows;
use crate::{
    Result,
    tables::{ActorTables, LetterFilter},
};

#[async_trait]
impl ActorTables for Rows {
    async fn actor_spaces(&mut self) -> Result<BTreeSet<NodeId>> {
        let actors = (self.worlds.values()).filter(|it| it.open && it.key.actor().is_some());
        Ok(actors.map(|it| it.space).collect())
    }

    async fn actor_mailbox_sizes(&mut self, of: &BTreeSet<&str>) -> Result<BTreeMap<String, u32>> {
        let mut sizes = BTreeMap::new();
        let recipients = self.actor_letters.values().map(|it| &it.recipient_actor);
        for actor in recipients.filter(|it| of.contains(it.as_str())) {
            let size = sizes.entry(actor.clone()).or_default();
            *size = ACTOR_MAILBOX_LETTERS.min(*size + 1);
        }
        Ok(sizes)
    }

    async fn actor_letters(&mut self, filter: LetterFilter<'_>) -> Result<Vec<Letter>> {
        let matching = self.actor_letters.values().filter(|it| match filter {
            LetterFilter::All => true,
            LetterFilter::Among(ids) => ids.contains(&it.id),
            LetterFilter::To(actor) => it.recipient_actor == actor,
            LetterFilter::With(id) => it.correspondent == id.0,
            LetterFilter::Due(actor, now) => it.recipient_actor == actor && it.due_at <= now,
        });
        let limit = match filter {
            LetterFilter::Due(..) => LETTERS_AT_ONCE,
            _ => usize::MAX,
        };
        Ok(matching.take(limit).cloned().collect())
    }

    async fn insert_actor_letters(&mut self, letters: &[Letter]) -> Result<()> {
        for letter in letters.iter().cloned() {
            let id = self.raise("actor letters");
            self.actor_letters.set(id, Some(Letter { id, ..letter }));
        }
        Ok(())
    }

    async fn delete_actor_letters(&mut self, ids: &[u64]) -> Result<()> {
        ids.iter().for_each(|&id| self.actor_letters.set(id, None));
        Ok(())
    }

    async fn postpone_actor_letter(&mut self, id: u64, until: u64) -> Result<()> {
        self.actor_letters.update(id, |it| it.due_at = until);
        Ok(())
    }

    async fn suspect_actor_letters(&mut self, ids: &[u64]) -> Result<()> {
        for &id in ids {
            self.actor_letters.update(id, |it| it.suspect = true);
        }
        Ok(())
    }

    async fn set_wake_times(&mut self, times: &BTreeMap<String, u64>) -> Result<()> {
        for (actor, &time) in times {
            (self.wake_times).set(actor.clone(), (time != 0).then_some(time));
        }
        Ok(())
    }

    async fn due_actors(
        &mut self,
        now: u64,
        after: &DueActor,
        limit: usize,
    ) -> Result<Vec<DueActor>> {
        let letters = (self.actor_letters.values()).map(|it| (&it.recipient_actor, &it.due_at));
        let due = (letters.chain(self.wake_times.iter())).filter(|(_, due_at)| **due_at <= now);
        let due = due.map(|(actor, &due_at)| DueActor {
            due_at,
            actor: actor.clone(),
        });
        let due: BTreeSet<_> = due.filter(|it| it > after).collect();
        Ok(due.into_iter().take(limit).collect())
    }

    async fn insert_dead_letters(&mut self, letters: &[DeadLetter]) -> Result<()> {
        for letter in letters.iter().cloned() {
            let id = self.raise("dead letters");
            self.dead_letters.set(id, Some(DeadLetter { id, ..letter }));
        }
        Ok(())
    }

    async fn dead_letters(&mut self, after: u64, limit: usize) -> Result<Vec<DeadLetter>> {
        let following = self.dead_letters.values().filter(|it| it.id > after);
        Ok(following.take(limit).cloned().collect())
    }

    async fn dead_letters_of(&mut self, id: CharacterId) -> Result<Vec<DeadLetter>> {
        let names_it = |it: &Letter| [it.recipient, it.correspondent].contains(&id.0);
        let own = (self.dead_letters.values()).filter(|it| it.letter.iter().any(names_it));
        Ok(own.cloned().collect())
    }

    async fn delete_dead_letter(&mut self, id: u64) -> Result<bool> {
        Ok(!self.dead_letters.delete_where(|it, _| *it == id).is_empty())
    }
}
