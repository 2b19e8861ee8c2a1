//! An acknowledged change is never lost: what dbmgr says was applied is in the store, and whoever
//! gets a world or a character next is given exactly what the store has.

use std::{collections::BTreeMap, sync::Arc};

use evershard_protocol::{
    ids::{CharacterId, Epoch, WorldId},
    proto::store::{
        Commit, CommitAnswer, HeldCharacter, Section, Verdict, WorldLoaded, commit_answer,
    },
};

use super::{Checker, Finding, Observation};
use crate::sim::Saved;

#[derive(Default)]
pub struct Acknowledged {
    /// The store just after each commit of each epoch, where commit 0 is the load.
    landed: BTreeMap<(WorldId, Epoch, u64), Arc<Saved>>,
    /// The first verdicts on each commit that has claims.
    answers: BTreeMap<(WorldId, Epoch, u64), Vec<Verdict>>,
}

impl Checker for Acknowledged {
    fn check(&mut self, observation: Observation<'_>, saved: &Arc<Saved>) -> Finding {
        match observation {
            Observation::Stored(_) => {
                for row in saved.worlds.values() {
                    let entry = self.landed.entry((row.id, row.epoch, row.seq));
                    entry.or_insert_with(|| saved.clone());
                }
                Ok(())
            }
            Observation::Answered(commit, answer, _)
                if answer.result() == commit_answer::Result::Applied =>
            {
                self.check_commit(commit, answer).map_err(|problem| {
                    let Commit { world, epoch, seq, .. } = commit;
                    format!("commit {seq} of world {world}, epoch {epoch}, was acknowledged, but {problem}")
                })
            }
            Observation::Loaded(loaded) => self.check_load(loaded),
            _ => Ok(()),
        }
    }
}

impl Acknowledged {
    fn check_commit(&mut self, commit: &Commit, answer: &CommitAnswer) -> Finding {
        let world = WorldId(commit.world);
        let key = (world, Epoch(commit.epoch), commit.seq);
        let saved = self.landed.get(&key).ok_or("it never landed")?;
        for write in &commit.character_writes {
            let stored = saved.character(CharacterId(write.character));
            let stored = stored.map_or(&[][..], |character| &character.sections);
            if let Some(name) = first_missing(&write.sections, stored) {
                return Err(format!("`{name}` of character {} is lost", write.character));
            }
        }
        let entities = saved.entities.get(&saved.worlds[&world].key);
        for write in &commit.entity_writes {
            let stored = entities.and_then(|entities| entities.get(&write.entity));
            if let Some(name) = first_missing(&write.sections, stored.map_or(&[], Vec::as_slice)) {
                return Err(format!("`{name}` of entity {} is lost", write.entity));
            }
        }
        let mut taken = commit.ledger.iter().flat_map(|ledger| &ledger.taken);
        if let Some(kept) = taken.find(|taken| saved.letters.iter().any(|it| it.id == taken.id)) {
            return Err(format!("letter {} is still in its mailbox", kept.id));
        }
        if answer.verdicts.len() != commit.claims.len() {
            return Err("its claims have no verdicts".into());
        }
        let verdicts = &answer.verdicts;
        if !verdicts.is_empty() && self.answers.entry(key).or_insert(verdicts.clone()) != verdicts {
            return Err("with other verdicts than the first time".into());
        }
        let mut granted = answer.verdicts.iter().flat_map(|it| &it.character);
        granted.try_for_each(|held| check_handed(held, world, saved))
    }

    fn check_load(&self, loaded: &WorldLoaded) -> Finding {
        let Some(row) = &loaded.world else {
            return Ok(());
        };
        let (world, epoch) = (WorldId(row.id), Epoch(row.epoch));
        let check = || {
            let saved = self.landed.get(&(world, epoch, 0));
            let saved = saved.ok_or("the store never had that epoch")?;
            let held = saved.characters().filter(|it| it.world() == Some(world));
            if held.count() != loaded.characters.len() {
                return Err("not with the characters that it holds".into());
            }
            let entities = saved.entities.get(&saved.worlds[&world].key);
            let stored = entities.into_iter().flat_map(|entities| entities.iter());
            if !stored.eq(loaded.entities.iter().map(|it| (&it.entity, &it.sections))) {
                return Err("not with its entities as last committed".into());
            }
            (loaded.characters.iter()).try_for_each(|held| check_handed(held, world, saved))
        };
        check()
            .map_err(|problem| format!("world {world} was loaded at epoch {epoch}, but {problem}"))
    }
}

fn check_handed(held: &HeldCharacter, world: WorldId, saved: &Saved) -> Finding {
    let stored = saved.character(CharacterId(held.id));
    match stored.filter(|stored| stored.world() == Some(world)) {
        Some(stored) if stored.sections == held.sections => Ok(()),
        Some(_) => Err(format!("character {} is not as last committed", held.id)),
        None => Err(format!("it does not hold character {}", held.id)),
    }
}

fn first_missing<'a>(written: &'a [Section], stored: &[Section]) -> Option<&'a str> {
    let missing = written.iter().find(|section| !stored.contains(section));
    missing.map(|section| section.name.as_str())
}
