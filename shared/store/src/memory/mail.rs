use async_trait::async_trait;
use evershard_protocol::{
    ids::*,
    proto::{accounts::PastGrant, store::*},
    services::MAILBOX_LETTERS,
};

use super::rows::Rows;
use crate::{
    Result,
    records::*,
    tables::{MailTables, choose_letters},
};

#[async_trait]
impl MailTables for Rows {
    async fn mailbox_sizes(&mut self, recipients: &CharacterIds) -> Result<ByCharacter<u32>> {
        Ok(self.count_letters(recipients, |_| true, MAILBOX_LETTERS))
    }

    async fn returned_counts(&mut self, senders: &CharacterIds) -> Result<ByCharacter<u32>> {
        Ok(self.count_letters(senders, Letter::is_returned, u32::MAX))
    }

    async fn letters_to(&mut self, recipients: &CharacterIds) -> Result<Vec<Letter>> {
        let is_theirs = |it: &&Letter| recipients.contains(&CharacterId(it.recipient));
        Ok(self.letters.values().filter(is_theirs).cloned().collect())
    }

    async fn worlds_with_mail(&mut self, worlds: &WorldIds) -> Result<WorldIds> {
        let holders = self.letters.values().filter_map(|it| self.holder(it));
        Ok(holders.filter(|world| worlds.contains(world)).collect())
    }

    async fn next_letters(&mut self, world: WorldId, wanted: &[Collection]) -> Result<Vec<Letter>> {
        let is_there = |it: &&Letter| self.holder(it) == Some(world);
        let waiting = self.letters.values().filter(is_there);
        Ok(choose_letters(waiting, wanted))
    }

    async fn insert_letters(&mut self, letters: &[Letter]) -> Result<()> {
        for letter in letters.iter().cloned() {
            let id = self.raise("letters");
            self.letters.set(id, Some(Letter { id, ..letter }));
        }
        Ok(())
    }

    async fn delete_letters(&mut self, letters: &[TakenLetter]) -> Result<()> {
        for &TakenLetter { recipient, id } in letters {
            if self.letters.get(&id).map(|it| it.recipient) == Some(recipient) {
                self.letters.set(id, None);
            }
        }
        Ok(())
    }

    async fn insert_account_letters(&mut self, id: AccountId, letters: &[Letter]) -> Result<()> {
        for letter in letters.iter().cloned() {
            self.account_letters.set((id, letter.id), Some(letter));
        }
        Ok(())
    }

    async fn take_account_letters(&mut self, id: AccountId) -> Result<Vec<Letter>> {
        let kept = self.account_letters.delete_where(|key, _| key.0 == id);
        Ok(kept.into_iter().map(|(_, letter)| letter).collect())
    }

    async fn has_letters(&mut self, id: AccountId) -> Result<bool> {
        let is_theirs = |it: &Letter| self.characters[&CharacterId(it.recipient)].account == id;
        Ok(
            self.letters.values().any(is_theirs)
                || self.account_letters.keys().any(|it| it.0 == id),
        )
    }

    async fn grant(&mut self, key: &str) -> Result<Option<GrantLetter>> {
        Ok(self
            .grants
            .get(key)
            .and_then(|(_, past)| past.grant.clone()))
    }

    async fn insert_grant(&mut self, new: &GrantLetter, to: CharacterId, at: u64) -> Result<bool> {
        let past = PastGrant {
            grant: Some(new.clone()),
            character: to.0,
            granted_at: at,
        };
        Ok((self.grants).insert_new(new.key.clone(), (self.characters[&to].account, past)))
    }
}

impl Rows {
    /// The world that holds a letter's recipient.
    fn holder(&self, letter: &Letter) -> Option<WorldId> {
        let recipient = self.characters.get(&CharacterId(letter.recipient));
        recipient?.place.holder
    }

    fn count_letters(
        &self,
        of: &CharacterIds,
        counts: fn(&Letter) -> bool,
        max: u32,
    ) -> ByCharacter<u32> {
        let mut found = ByCharacter::new();
        let counted = self.letters.values().filter(|letter| counts(letter));
        let recipients = counted.map(|letter| CharacterId(letter.recipient));
        for recipient in recipients.filter(|id| of.contains(id)) {
            let count = found.entry(recipient).or_default();
            *count = max.min(*count + 1);
        }
        found
    }
}
