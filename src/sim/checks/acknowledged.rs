//! An acknowledged change is never lost: what dbmgr says was applied is in the store, and whoever
//! gets a world or a character next is given exactly what the store has.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use evershard_protocol::{
    ids::{CharacterId, Epoch, WorldId},
    proto::store::{
        Commit, CommitAnswer, EntityWrite, HeldCharacter, Section, Verdict, WorldLoaded,
        commit_answer,
    },
};

use super::Observation;
use crate::sim::Saved;

#[derive(Default)]
pub struct Acknowledged {
    /// The store just after each commit of each epoch, where commit 0 is the load.
    landed: BTreeMap<(WorldId, Epoch, u64), Arc<Saved>>,
    /// The first verdicts on each commit that has claims.
    answers: BTreeMap<(WorldId, Epoch, u64), Vec<Verdict>>,
}

impl Acknowledged {
    pub fn check(&mut self, observation: Observation<'_>, saved: &Arc<Saved>) -> Result<()> {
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
                let (world, epoch, seq) = (commit.world, commit.epoch, commit.seq);
                let what = || format!("acknowledged commit {seq} of world {world}, epoch {epoch}");
                self.check_commit(commit, answer).with_context(what)
            }
            Observation::Loaded(loaded) if let Some(row) = &loaded.world => {
                let (world, epoch) = (WorldId(row.id), Epoch(row.epoch));
                let what = || format!("the load of world {world} at epoch {epoch}");
                self.check_load(world, epoch, loaded).with_context(what)
            }
            _ => Ok(()),
        }
    }

    fn check_commit(&mut self, commit: &Commit, answer: &CommitAnswer) -> Result<()> {
        let world = WorldId(commit.world);
        let key = (world, Epoch(commit.epoch), commit.seq);
        let saved = self.landed.get(&key).context("it never landed")?;
        for write in &commit.character_writes {
            let stored = saved.character(CharacterId(write.character));
            let stored = stored.map_or(&[][..], |character| &character.sections);
            if let Some(name) = first_missing(&write.sections, stored) {
                bail!("`{name}` of character {} is lost", write.character);
            }
        }
        let entities = saved.entities.get(&saved.worlds[&world].key);
        for ((entity, name), section) in last_written(&commit.entity_writes) {
            let stored = entities.and_then(|entities| entities.get(&entity));
            let is_stored = stored.is_some_and(|it| it.contains(section));
            ensure!(is_stored, "`{name}` of entity {entity} is lost");
        }
        let mut taken = commit.ledger.iter().flat_map(|ledger| &ledger.taken);
        let letters = match commit.actor {
            Some(_) => &saved.actor_letters,
            None => &saved.letters,
        };
        if let Some(kept) = taken.find(|taken| letters.iter().any(|it| it.id == taken.id)) {
            bail!("letter {} is still in its mailbox", kept.id);
        }
        let verdicts = &answer.verdicts;
        ensure!(
            verdicts.len() == commit.claims.len(),
            "a claim has no verdict"
        );
        if !verdicts.is_empty() {
            let now = Vec::from_iter(verdicts.iter().cloned().map(lasting_part));
            let first = self.answers.entry(key).or_insert(now.clone());
            ensure!(
                *first == now,
                "its verdicts differ from those of its first answer"
            );
        }
        let mut granted = verdicts.iter().flat_map(|it| &it.character);
        granted.try_for_each(|held| check_held(held, world, saved))
    }

    fn check_load(&self, world: WorldId, epoch: Epoch, loaded: &WorldLoaded) -> Result<()> {
        let saved = self.landed.get(&(world, epoch, 0));
        let saved = saved.context("the store never had that epoch")?;
        let held = saved.characters().filter(|it| it.world() == Some(world));
        if held.count() != loaded.characters.len() {
            bail!("its characters are not those that the world holds");
        }
        let entities = saved.entities.get(&saved.worlds[&world].key);
        let stored = entities.into_iter().flat_map(|entities| entities.iter());
        if !stored.eq(loaded.entities.iter().map(|it| (&it.entity, &it.sections))) {
            bail!("its entities are not as last committed");
        }
        (loaded.characters.iter()).try_for_each(|held| check_held(held, world, saved))
    }
}

/// Between two answers, a letter may come back to a character, and an operator may give it a role.
fn lasting_part(mut verdict: Verdict) -> Verdict {
    if let Some(held) = &mut verdict.character {
        (held.returned_letters, held.roles) = Default::default();
    }
    verdict
}

fn check_held(held: &HeldCharacter, world: WorldId, saved: &Saved) -> Result<()> {
    let stored = saved.character(CharacterId(held.id));
    match stored.filter(|stored| stored.world() == Some(world)) {
        Some(stored) if stored.sections == held.sections => Ok(()),
        Some(_) => bail!("character {} is not as last committed", held.id),
        None => bail!("the world does not hold character {}", held.id),
    }
}

/// By entity and name. An actor's first commit may write a section twice.
fn last_written(writes: &[EntityWrite]) -> BTreeMap<(u64, &str), &Section> {
    let mut last = BTreeMap::new();
    for write in writes {
        if write.despawned {
            last.retain(|(entity, _), _| *entity != write.entity);
        }
        for name in &write.removed {
            last.remove(&(write.entity, name.as_str()));
        }
        let sections = write.sections.iter();
        last.extend(sections.map(|it| ((write.entity, it.name.as_str()), it)));
    }
    last
}

fn first_missing<'a>(written: &'a [Section], stored: &[Section]) -> Option<&'a str> {
    let missing = written.iter().find(|section| !stored.contains(section));
    missing.map(|section| section.name.as_str())
}
