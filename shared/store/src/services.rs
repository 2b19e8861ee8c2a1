//! The rows of mail, leaderboards, account storage and matches.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, CharacterId, WorldId},
    proto::store::{AccountEntry, Collection, GrantLetter, Letter, TakenLetter},
};

use super::{
    Result,
    records::{Board, EntryChanges, Heading, Reached, Reservation, Rung, ScoreKey, ScoreRecord},
};

/// A part of a [`Transaction`](super::Transaction), under the same rules.
#[async_trait]
pub trait ServiceTables: Send {
    /// The character with each key that has one.
    async fn character_ids(
        &mut self,
        keys: &BTreeSet<String>,
    ) -> Result<BTreeMap<String, CharacterId>>;
    /// How many letters each character has, if any, counting no further than
    /// [`MAILBOX_LETTERS`](evershard_protocol::services::MAILBOX_LETTERS).
    async fn mailbox_sizes(
        &mut self,
        recipients: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, u32>>;
    /// How many letters have come back to each character, if any.
    async fn returned_counts(
        &mut self,
        senders: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, u32>>;
    /// These characters' letters, each one's oldest first.
    async fn letters_to(&mut self, recipients: &BTreeSet<CharacterId>) -> Result<Vec<Letter>>;
    /// Those of the worlds that hold a character who has a letter.
    async fn worlds_with_mail(&mut self, worlds: &BTreeSet<WorldId>) -> Result<BTreeSet<WorldId>>;
    /// Of the letters to the characters that a world holds, those that
    /// [`choose_letters`](evershard_protocol::services::choose_letters) would choose.
    async fn waiting_letters(
        &mut self,
        world: WorldId,
        wanted: &[Collection],
    ) -> Result<Vec<Letter>>;
    /// Adds letters, in order, and gives them ids. Their recipients exist.
    async fn insert_letters(&mut self, letters: &[Letter]) -> Result<()>;
    /// Deletes each letter that has the given recipient.
    async fn delete_letters(&mut self, letters: &[TakenLetter]) -> Result<()>;
    /// Keeps letters for a locked account's next character.
    async fn insert_account_letters(
        &mut self,
        account: AccountId,
        letters: &[Letter],
    ) -> Result<()>;
    /// Deletes and returns those, oldest first, as grants with no recipient.
    async fn take_account_letters(&mut self, account: AccountId) -> Result<Vec<Letter>>;
    /// Whether an account has any of those, or a character that has a letter.
    async fn has_letters(&mut self, account: AccountId) -> Result<bool>;
    /// The grant with this key.
    async fn grant(&mut self, key: &str) -> Result<Option<GrantLetter>>;
    /// Adds a grant and returns true, unless its key is taken. It waits for a rival's outcome.
    async fn insert_grant(&mut self, grant: &GrantLetter, to: CharacterId, at: u64)
    -> Result<bool>;

    /// Those of the scores that exist.
    async fn scores(&mut self, keys: &BTreeSet<ScoreKey>) -> Result<BTreeMap<ScoreKey, Reached>>;
    /// Adds or replaces scores.
    async fn put_scores(&mut self, scores: &BTreeMap<ScoreKey, Reached>) -> Result<()>;
    /// The first `limit` rows of a board, or those that follow `after`.
    async fn board(
        &mut self,
        board: &Board,
        heading: Heading,
        after: Option<Rung>,
        limit: usize,
    ) -> Result<Vec<ScoreRecord>>;
    /// How many of a board's scores are better than this one.
    async fn better_scores(&mut self, board: &Board, score: i64) -> Result<u64>;

    /// The entries of each account that has any, by key.
    async fn account_entries(
        &mut self,
        accounts: &BTreeSet<AccountId>,
    ) -> Result<BTreeMap<AccountId, Vec<AccountEntry>>>;
    /// Writes and deletes entries.
    async fn change_entries(&mut self, changes: &EntryChanges) -> Result<()>;

    /// For each of the worlds that has any: the characters that it holds, and those whose
    /// reservation there expires after `now`, which is in seconds of Unix time.
    async fn seated(
        &mut self,
        worlds: &BTreeSet<WorldId>,
        now: u64,
    ) -> Result<BTreeMap<WorldId, BTreeSet<CharacterId>>>;
    /// Adds or replaces the reservation of a character that exists.
    async fn put_reservation(&mut self, reservation: Reservation) -> Result<()>;
    /// Deletes each character's reservation, if it is for the given world.
    async fn delete_reservations(&mut self, seats: &BTreeSet<(CharacterId, WorldId)>)
    -> Result<()>;
    /// Deletes a world's reservations.
    async fn delete_reservations_in(&mut self, world: WorldId) -> Result<()>;
}
