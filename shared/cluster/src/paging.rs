//! Loads and commits of any size, in calls of a bounded size. So no world can outgrow a link's
//! frame, a call's timeout or the time that a transaction may stand idle.

use std::collections::{BTreeMap, BTreeSet};

use evershard_protocol::{
    pages::{UNSPLIT_PAGES, Weight, split},
    proto::store::{
        Commit, CommitAnswer, EntitySections, HeldCharacter, LoadWorld, ReadCharacters,
        ReadEntities, Section, StageCommitPart, WorldLoaded, commit_answer,
    },
};

use crate::calls::{CallError, Caller};

/// dbmgr weighs each character that it is asked for.
const CHARACTERS_PER_READ: usize = 256;

/// Loads a world whole. If it is superseded before the last page, the answer has no `world`.
pub async fn load_world(caller: &Caller, request: LoadWorld) -> Result<WorldLoaded, CallError> {
    let mut loaded = caller.call(&request).await?;
    let Some(row) = &loaded.world else {
        return Ok(loaded);
    };
    let reader = Reader {
        caller,
        world: row.id,
        epoch: row.epoch,
        page_bytes: request.page_bytes,
    };
    let is_whole = reader.complete_entities(&mut loaded).await?
        && (reader.complete_characters(loaded.characters.iter_mut().collect())).await?;
    Ok(if is_whole {
        loaded
    } else {
        WorldLoaded::default()
    })
}

/// A commit on its way to the store.
pub struct PagedCommit {
    commit: Commit,
    parts: Vec<StageCommitPart>,
    staged: usize,
}

impl PagedCommit {
    /// Moves the writes of a large commit into parts.
    pub fn new(mut commit: Commit, page_bytes: u32) -> Self {
        let parts = take_parts(&mut commit, page_bytes);
        (commit.parts, commit.page_bytes) = (parts.len() as u32, page_bytes);
        Self {
            commit,
            parts,
            staged: 0,
        }
    }

    /// Tries once. After an error, call it again: it goes on from the part that failed.
    pub async fn send(&mut self, caller: &Caller) -> Result<CommitAnswer, CallError> {
        let mut answer = self.stage_and_commit(caller).await?;
        let reader = Reader {
            caller,
            world: self.commit.world,
            epoch: self.commit.epoch,
            page_bytes: self.commit.page_bytes,
        };
        let granted = answer.verdicts.iter_mut();
        let granted = granted.filter_map(|it| it.character.as_mut()).collect();
        if reader.complete_characters(granted).await? {
            return Ok(answer);
        }
        Ok(CommitAnswer {
            result: commit_answer::Result::WrongEpoch.into(),
            ..CommitAnswer::default()
        })
    }

    async fn stage_and_commit(&mut self, caller: &Caller) -> Result<CommitAnswer, CallError> {
        while let Some(part) = self.parts.get(self.staged) {
            caller.call(part).await?;
            self.staged += 1;
        }
        let answer = caller.call(&self.commit).await;
        if matches!(answer, Err(CallError::Failed(_))) {
            // The store may have lost parts, as a restored one has.
            self.staged = 0;
        }
        answer
    }
}

fn take_parts(commit: &mut Commit, page_bytes: u32) -> Vec<StageCommitPart> {
    let total = commit.character_writes.weight() + commit.entity_writes.weight();
    if total <= UNSPLIT_PAGES * u64::from(page_bytes) {
        return Vec::new();
    }
    let empty = Commit {
        world: commit.world,
        epoch: commit.epoch,
        seq: commit.seq,
        ..Commit::default()
    };
    let characters = std::mem::take(&mut commit.character_writes);
    let characters = split(characters, page_bytes).into_iter();
    let characters = characters.map(|character_writes| Commit {
        character_writes,
        ..empty.clone()
    });
    let entities = std::mem::take(&mut commit.entity_writes);
    let entities = split(entities, page_bytes).into_iter();
    let entities = entities.map(|entity_writes| Commit {
        entity_writes,
        ..empty.clone()
    });
    let parts = (0..).zip(characters.chain(entities).map(Some));
    (parts.map(|(index, part)| StageCommitPart { index, part })).collect()
}

/// Reads what an answer had no room for. Each method returns false if the world is superseded.
struct Reader<'a> {
    caller: &'a Caller,
    world: u64,
    epoch: u64,
    page_bytes: u32,
}

impl Reader<'_> {
    async fn complete_entities(&self, loaded: &mut WorldLoaded) -> Result<bool, CallError> {
        if loaded.more_after.is_none() {
            return Ok(true);
        }
        let mut all = BTreeMap::<u64, Vec<Section>>::new();
        loop {
            for EntitySections { entity, sections } in loaded.entities.drain(..) {
                all.entry(entity).or_default().extend(sections);
            }
            let Some(after) = loaded.more_after.take() else {
                break;
            };
            let read = ReadEntities {
                world: self.world,
                epoch: self.epoch,
                after: Some(after),
                page_bytes: self.page_bytes,
            };
            let page = self.caller.call(&read).await?;
            if page.superseded {
                return Ok(false);
            }
            (loaded.entities, loaded.more_after) = (page.entities, page.more_after);
        }
        let all = all.into_iter();
        (loaded.entities).extend(all.map(|(entity, sections)| EntitySections { entity, sections }));
        Ok(true)
    }

    async fn complete_characters(&self, held: Vec<&mut HeldCharacter>) -> Result<bool, CallError> {
        let partial: Vec<_> = held.into_iter().filter(|it| it.partial).collect();
        let mut unread: BTreeSet<_> = partial.iter().map(|it| it.id).collect();
        let mut read = BTreeMap::new();
        while let Some(&first) = unread.first() {
            let request = ReadCharacters {
                world: self.world,
                epoch: self.epoch,
                characters: unread.iter().copied().take(CHARACTERS_PER_READ).collect(),
                page_bytes: self.page_bytes,
            };
            let page = self.caller.call(&request).await?;
            if page.superseded {
                return Ok(false);
            }
            for character in page.characters {
                unread.remove(&character.id);
                read.insert(character.id, character);
            }
            if unread.contains(&first) {
                let why = format!("the world does not hold character {first}");
                return Err(CallError::Failed(why));
            }
        }
        for character in partial {
            let rest = &read[&character.id];
            character.sections.clone_from(&rest.sections);
            character.account_entries.clone_from(&rest.account_entries);
            character.partial = false;
        }
        Ok(true)
    }
}
