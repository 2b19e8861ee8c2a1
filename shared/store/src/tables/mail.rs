use std::collections::BTreeMap;

use async_trait::async_trait;
use evershard_protocol::{ids::*, proto::store::*, services::LETTERS_AT_ONCE};

use crate::{Result, records::*};

/// Letters, and the grants that sent some of them.
#[async_trait]
pub trait MailTables: Send {
    /// How many letters each character has, if any, counting no further than
    /// [`MAILBOX_LETTERS`](evershard_protocol::services::MAILBOX_LETTERS).
    async fn mailbox_sizes(&mut self, recipients: &CharacterIds) -> Result<ByCharacter<u32>>;
    /// How many letters have come back to each character, if any.
    async fn returned_counts(&mut self, senders: &CharacterIds) -> Result<ByCharacter<u32>>;
    /// These characters' letters, each one's oldest first.
    async fn letters_to(&mut self, recipients: &CharacterIds) -> Result<Vec<Letter>>;
    /// Those of the worlds that hold a character who has a letter.
    async fn worlds_with_mail(&mut self, worlds: &WorldIds) -> Result<WorldIds>;
    /// Of the letters to the characters that a world holds, those that
    /// [`choose_letters`] would choose.
    async fn next_letters(&mut self, world: WorldId, wanted: &[Collection]) -> Result<Vec<Letter>>;
    /// Adds letters, in order, and gives them ids. Their recipients exist.
    async fn insert_letters(&mut self, letters: &[Letter]) -> Result<()>;
    /// Deletes each letter that has the given recipient.
    async fn delete_letters(&mut self, letters: &[TakenLetter]) -> Result<()>;

    /// Keeps granted letters for a locked account's next character.
    async fn insert_account_letters(&mut self, id: AccountId, letters: &[Letter]) -> Result<()>;
    /// Deletes and returns the letters that are kept for an account, oldest first.
    async fn take_account_letters(&mut self, id: AccountId) -> Result<Vec<Letter>>;
    /// Whether a letter is kept for an account, or waits for one of its characters.
    async fn has_letters(&mut self, id: AccountId) -> Result<bool>;

    /// The grant with this key.
    async fn grant(&mut self, key: &str) -> Result<Option<GrantLetter>>;
    /// Adds a grant and returns true, unless its key is taken. If another transaction is adding
    /// the same key, it waits for that one to end.
    async fn insert_grant(&mut self, new: &GrantLetter, to: CharacterId, at: u64) -> Result<bool>;
}

/// Which of the letters that wait for a world's characters one answer brings. Both lists are oldest
/// first. Everyone's first letter is chosen before anyone's second.
pub fn choose_letters<'a>(
    waiting: impl Iterator<Item = &'a Letter>,
    wanted: &[Collection],
) -> Vec<Letter> {
    let (mut turns, mut in_turn) = (BTreeMap::<u64, u32>::new(), BTreeMap::new());
    for letter in waiting {
        let has =
            |it: &Collection| it.kind == letter.kind && !it.except.contains(&letter.recipient);
        if wanted.iter().any(has) {
            let turn = turns.entry(letter.recipient).or_default();
            *turn += 1;
            in_turn.insert((*turn, letter.id), letter);
        }
    }
    let chosen = in_turn.into_values().take(LETTERS_AT_ONCE);
    let mut chosen: Vec<_> = chosen.cloned().collect();
    chosen.sort_by_key(|letter| letter.id);
    chosen
}
