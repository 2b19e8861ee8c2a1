//! What a world has besides, if it is an actor. An actor ticks only when it has input or has asked
//! to, commits whenever a tick has changed something, and shows others committed state only.

use std::{collections::BTreeMap, mem::take};

use bytes::Bytes;
use evershard_protocol::proto::{
    actors::{Publication, Question, Version},
    store::{ActorCommit, Commit, EntityWrite},
};

use crate::{Reply, WorldInfo, table_resource};

/// A resource of actors only. Times are the wall clock's.
#[derive(Default)]
pub struct ActorState {
    /// The next commit deletes the actor.
    pub is_deleted: bool,
    /// One of its kind's plugins is not running: it was removed, switched off or refused.
    pub lacks_plugin: bool,
    /// A new system may wait out one tick, and an actor's next tick can be far off. So stored input
    /// is to be left for the next answer, which has been asked for.
    pub has_new_plugins: bool,
    /// Those that no feature has answered yet, by id.
    pub questions: Vec<(u64, Question)>,
    /// They are sent once the state that they tell of is committed.
    pub answers: Vec<(u64, Reply)>,
    /// What watchers are to see, by full protobuf name.
    pub published: BTreeMap<String, Bytes>,
    pub(crate) awake_for: Option<u64>,
    pub(crate) wake_at: Option<u64>,
    /// The next commit goes out even if nothing has changed, since its answer brings input.
    pub(crate) is_nudged: bool,
    /// The wake time in the last commit.
    pub(crate) stored_wake_at: Option<u64>,
    pub(crate) stored: StoredState,
    uncommitted: Output,
    committed: Output,
}

table_resource!(ActorState);

/// Whether the store has any of an actor's sections.
#[derive(Default)]
pub(crate) enum StoredState {
    /// It has none, and nothing has been saved yet.
    #[default]
    Nothing,
    /// It has none. These are the writes of the state that the plugins start with, which the next
    /// load would make again. They wait for a first change, so that an unused address has no rows.
    Initial(Vec<EntityWrite>),
    Written,
}

/// What an actor tells others.
#[derive(Default)]
pub struct Output {
    pub answers: Vec<(u64, Reply)>,
    pub publication: Option<Publication>,
}

impl ActorState {
    /// Asks for a tick by this time, and keeps the actor from sleeping or closing until then. Each
    /// tick has to ask anew.
    pub fn stay_awake_for(&mut self, time: u64) {
        self.awake_for = Some(self.awake_for.map_or(time, |earlier| earlier.min(time)));
    }

    /// Asks for a tick by this time, even if the actor has closed or its space has died by then.
    /// Each tick has to ask anew, before its sections are saved.
    pub fn wake_at(&mut self, time: u64) {
        self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    pub(crate) fn next_tick(&self) -> Option<u64> {
        self.awake_for.into_iter().chain(self.wake_at).min()
    }

    /// Completes a commit that is being cut. One with nothing to say stays empty, and is not sent.
    pub(crate) fn add_to_commit(&mut self, info: &WorldInfo, commit: &mut Commit) {
        let actor = info
            .row
            .actor()
            .map(|it| it.to_string())
            .unwrap_or_default();
        self.choose_writes(commit);
        let wake_at = self.wake_at.map_or(0, |time| time.max(1));
        let wake_at = (self.stored_wake_at.replace(wake_at) != Some(wake_at)).then_some(wake_at);
        let is_needed = take(&mut self.is_nudged) || self.is_deleted || wake_at.is_some();
        if is_needed || *commit != Commit::default() {
            commit.actor = Some(ActorCommit {
                now: info.clock.peek(),
                wake_at,
                deletes: self.is_deleted,
                actor: actor.clone(),
            });
        }
        let (world, epoch, tick) = (info.row.id, info.row.epoch, info.tick());
        let values = take(&mut self.published);
        self.uncommitted.answers.append(&mut self.answers);
        self.uncommitted.publication = Some(Publication {
            actor,
            version: Some(Version { world, epoch, tick }),
            values: if self.is_deleted {
                BTreeMap::new()
            } else {
                values
            },
        });
    }

    fn choose_writes(&mut self, commit: &mut Commit) {
        let writes = &mut commit.entity_writes;
        if self.is_deleted {
            return writes.clear();
        }
        let has_effects = commit.ledger.is_some() || self.wake_at.is_some();
        self.stored = match take(&mut self.stored) {
            StoredState::Nothing if !has_effects => StoredState::Initial(take(writes)),
            initial @ StoredState::Initial(_) if writes.is_empty() => initial,
            StoredState::Initial(initial) => {
                writes.splice(..0, initial);
                StoredState::Written
            }
            StoredState::Nothing | StoredState::Written => StoredState::Written,
        };
    }

    /// All that was cut so far is in the store.
    pub(crate) fn confirm(&mut self) {
        let Output {
            mut answers,
            publication,
        } = take(&mut self.uncommitted);
        self.committed.answers.append(&mut answers);
        self.committed.publication = publication.or(self.committed.publication.take());
    }

    pub(crate) fn take_output(&mut self) -> Output {
        take(&mut self.committed)
    }
}
