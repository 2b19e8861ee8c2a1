use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use evershard_protocol::{
    ids::{CharacterId, NodeId},
    proto::{
        actors::{DeadLetter, DueActor},
        store::Letter,
    },
};

use crate::Result;

/// Actors' letters, the times at which actors are to be loaded, and the letters that were set
/// aside. An actor is named by its address. Its world's lock guards the taking of its letters.
#[async_trait]
pub trait ActorTables: Send {
    /// The spaces that open actors are placed on.
    async fn actor_spaces(&mut self) -> Result<BTreeSet<NodeId>>;

    /// How many letters each actor has, if any, counting no further than
    /// [`ACTOR_MAILBOX_LETTERS`](evershard_protocol::services::ACTOR_MAILBOX_LETTERS).
    async fn actor_mailbox_sizes(&mut self, of: &BTreeSet<&str>) -> Result<BTreeMap<String, u32>>;
    /// The actors' letters that match, oldest first.
    async fn actor_letters(&mut self, filter: LetterFilter<'_>) -> Result<Vec<Letter>>;
    /// Adds letters to actors, in order, and gives them ids.
    async fn insert_actor_letters(&mut self, letters: &[Letter]) -> Result<()>;
    /// Deletes actors' letters.
    async fn delete_actor_letters(&mut self, ids: &[u64]) -> Result<()>;
    /// Sets when an actor's letter is next due.
    async fn postpone_actor_letter(&mut self, id: u64, until: u64) -> Result<()>;
    /// Marks actors' letters as suspects.
    async fn suspect_actor_letters(&mut self, ids: &[u64]) -> Result<()>;

    /// Sets when each actor is to be loaded, or with 0 forgets that.
    async fn set_wake_times(&mut self, times: &BTreeMap<String, u64>) -> Result<()>;
    /// The first `limit` distinct times and actors after `after`, of letters and of wake times that
    /// are due by `now`.
    async fn due_actors(
        &mut self,
        now: u64,
        after: &DueActor,
        limit: usize,
    ) -> Result<Vec<DueActor>>;

    /// Keeps letters for the operator, and gives them ids.
    async fn insert_dead_letters(&mut self, letters: &[DeadLetter]) -> Result<()>;
    /// The first `limit` of them with an id above `after`.
    async fn dead_letters(&mut self, after: u64, limit: usize) -> Result<Vec<DeadLetter>>;
    /// Those that are to or from a character, by rising id.
    async fn dead_letters_of(&mut self, id: CharacterId) -> Result<Vec<DeadLetter>>;
    /// Deletes one, and returns whether it was there.
    async fn delete_dead_letter(&mut self, id: u64) -> Result<bool>;
}

/// Which of actors' letters to read.
#[derive(Clone, Copy, Debug)]
pub enum LetterFilter<'a> {
    /// Every actor's.
    All,
    /// Those with these ids.
    Among(&'a [u64]),
    /// One actor's.
    To(&'a str),
    /// Those whose correspondent is this character.
    With(CharacterId),
    /// The first [`LETTERS_AT_ONCE`](evershard_protocol::services::LETTERS_AT_ONCE) of one actor's
    /// that are due by a time.
    Due(&'a str, u64),
}
