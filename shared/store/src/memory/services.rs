//! The tables of mail, leaderboards, account storage and matches.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, CharacterId, WorldId},
    proto::store::{AccountEntry, Collection, GrantLetter, Letter, TakenLetter},
    services::{MAILBOX_LETTERS, choose_letters},
};

use super::{Counter, MemoryTransaction, Tables};
use crate::{Result, ServiceTables, records::*};

impl Tables {
    fn holder(&self, character: u64) -> Option<WorldId> {
        self.characters.get(&CharacterId(character))?.place.holder
    }

    fn rungs(&self, board: &Board, heading: Heading, after: Option<Rung>) -> Vec<Rung> {
        let scores = self.scores.iter().filter(|((_, it), _)| it == board);
        let mut rungs: Vec<_> = scores.map(|((id, _), &it)| board.rung(*id, it)).collect();
        let order = |one: &Rung, other: &Rung| match heading {
            Heading::ToWorse => one.cmp(other),
            Heading::ToBetter => other.cmp(one),
        };
        rungs.retain(|rung| after.is_none_or(|after| order(rung, &after).is_gt()));
        rungs.sort_by(order);
        rungs
    }
}

#[async_trait]
impl ServiceTables for MemoryTransaction {
    async fn character_ids(
        &mut self,
        keys: &BTreeSet<String>,
    ) -> Result<BTreeMap<String, CharacterId>> {
        let entry = |key: &String| Some((key.clone(), *self.tables.character_keys.get(key)?));
        Ok(keys.iter().filter_map(entry).collect())
    }

    async fn mailbox_sizes(
        &mut self,
        recipients: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, u32>> {
        let mut sizes = BTreeMap::new();
        for letter in self.letters_to(recipients).await? {
            let size = sizes.entry(CharacterId(letter.recipient)).or_default();
            *size = MAILBOX_LETTERS.min(*size + 1);
        }
        Ok(sizes)
    }

    async fn returned_counts(
        &mut self,
        senders: &BTreeSet<CharacterId>,
    ) -> Result<BTreeMap<CharacterId, u32>> {
        let mut counts = BTreeMap::new();
        for letter in self.letters_to(senders).await? {
            if letter.is_returned() {
                *counts.entry(CharacterId(letter.recipient)).or_default() += 1;
            }
        }
        Ok(counts)
    }

    async fn letters_to(&mut self, recipients: &BTreeSet<CharacterId>) -> Result<Vec<Letter>> {
        let all = self.tables.letters.values();
        let theirs = all.filter(|letter| recipients.contains(&CharacterId(letter.recipient)));
        Ok(theirs.cloned().collect())
    }

    async fn worlds_with_mail(&mut self, worlds: &BTreeSet<WorldId>) -> Result<BTreeSet<WorldId>> {
        let letters = self.tables.letters.values();
        let holders = letters.filter_map(|letter| self.tables.holder(letter.recipient));
        Ok(holders.filter(|world| worlds.contains(world)).collect())
    }

    async fn waiting_letters(
        &mut self,
        world: WorldId,
        wanted: &[Collection],
    ) -> Result<Vec<Letter>> {
        let letters = self.tables.letters.values();
        let waiting = letters.filter(|it| self.tables.holder(it.recipient) == Some(world));
        Ok(choose_letters(waiting, wanted))
    }

    async fn insert_letters(&mut self, letters: &[Letter]) -> Result<()> {
        for letter in letters.iter().cloned() {
            let id = self.raise(Counter::Letters);
            self.set(|t| &mut t.letters, id, Some(Letter { id, ..letter }));
        }
        Ok(())
    }

    async fn delete_letters(&mut self, letters: &[TakenLetter]) -> Result<()> {
        for &TakenLetter { recipient, id } in letters {
            if (self.tables.letters.get(&id)).is_some_and(|it| it.recipient == recipient) {
                self.set(|t| &mut t.letters, id, None);
            }
        }
        Ok(())
    }

    async fn insert_account_letters(
        &mut self,
        account: AccountId,
        letters: &[Letter],
    ) -> Result<()> {
        for letter in letters.iter().cloned() {
            let (key, recipient) = ((account, letter.id), 0);
            let letter = Letter {
                recipient,
                ..letter
            };
            self.set(|t| &mut t.account_letters, key, Some(letter));
        }
        Ok(())
    }

    async fn take_account_letters(&mut self, account: AccountId) -> Result<Vec<Letter>> {
        let kept = (self.tables.account_letters).range((account, 0)..=(account, u64::MAX));
        let letters = kept.map(|(_, letter)| letter.clone()).collect();
        self.delete_where(|t| &mut t.account_letters, |key, _| key.0 == account);
        Ok(letters)
    }

    async fn has_letters(&mut self, account: AccountId) -> Result<bool> {
        let tables = &self.tables;
        let readers = tables.letters.values().map(|it| CharacterId(it.recipient));
        let mut owners = readers.map(|reader| tables.characters[&reader].account);
        Ok(owners.any(|it| it == account)
            || tables.account_letters.keys().any(|it| it.0 == account))
    }

    async fn grant(&mut self, key: &str) -> Result<Option<GrantLetter>> {
        Ok(self.tables.grants.get(key).cloned())
    }

    /// The character and the time are for operators, who cannot read this store.
    async fn insert_grant(&mut self, grant: &GrantLetter, _: CharacterId, _: u64) -> Result<bool> {
        let is_new = !self.tables.grants.contains_key(&grant.key);
        if is_new {
            self.set(|t| &mut t.grants, grant.key.clone(), Some(grant.clone()));
        }
        Ok(is_new)
    }

    async fn scores(&mut self, keys: &BTreeSet<ScoreKey>) -> Result<BTreeMap<ScoreKey, Reached>> {
        let entry = |key: &ScoreKey| Some((key.clone(), *self.tables.scores.get(key)?));
        Ok(keys.iter().filter_map(entry).collect())
    }

    async fn put_scores(&mut self, scores: &BTreeMap<ScoreKey, Reached>) -> Result<()> {
        for (key, &score) in scores {
            self.set(|t| &mut t.scores, key.clone(), Some(score));
        }
        Ok(())
    }

    async fn board(
        &mut self,
        board: &Board,
        heading: Heading,
        after: Option<Rung>,
        limit: usize,
    ) -> Result<Vec<ScoreRecord>> {
        let rungs = self.tables.rungs(board, heading, after).into_iter();
        let records = rungs.take(limit).map(|Rung { character, .. }| ScoreRecord {
            character,
            name: self.tables.characters[&character].name.clone(),
            reached: self.tables.scores[&(character, board.clone())],
        });
        Ok(records.collect())
    }

    async fn better_scores(&mut self, board: &Board, score: i64) -> Result<u64> {
        let key = |score| board.ranking.sort_key(score);
        let scores = self.tables.scores.iter().filter(|((_, it), _)| it == board);
        Ok(scores.filter(|(_, it)| key(it.score) < key(score)).count() as u64)
    }

    async fn account_entries(
        &mut self,
        accounts: &BTreeSet<AccountId>,
    ) -> Result<BTreeMap<AccountId, Vec<AccountEntry>>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for ((account, _), entry) in &self.tables.account_entries {
            if accounts.contains(account) {
                found.entry(*account).or_default().push(entry.clone());
            }
        }
        Ok(found)
    }

    async fn change_entries(&mut self, changes: &EntryChanges) -> Result<()> {
        for (key, entry) in changes {
            self.set(|t| &mut t.account_entries, key.clone(), entry.clone());
        }
        Ok(())
    }

    async fn seated(
        &mut self,
        worlds: &BTreeSet<WorldId>,
        now: u64,
    ) -> Result<BTreeMap<WorldId, BTreeSet<CharacterId>>> {
        let characters = self.tables.characters.values();
        let held = characters.filter_map(|it| Some((it.place.holder?, it.id)));
        let reserved = (self.tables.reservations.values()).filter(|it| it.expires > now);
        let mut seated = BTreeMap::<_, BTreeSet<_>>::new();
        for (world, character) in held.chain(reserved.map(|it| (it.world, it.character))) {
            if worlds.contains(&world) {
                seated.entry(world).or_default().insert(character);
            }
        }
        Ok(seated)
    }

    async fn put_reservation(&mut self, new: Reservation) -> Result<()> {
        self.set(|t| &mut t.reservations, new.character, Some(new));
        Ok(())
    }

    async fn delete_reservations(
        &mut self,
        seats: &BTreeSet<(CharacterId, WorldId)>,
    ) -> Result<()> {
        let is_named = |id: &CharacterId, it: &Reservation| seats.contains(&(*id, it.world));
        self.delete_where(|t| &mut t.reservations, is_named);
        Ok(())
    }

    async fn delete_reservations_in(&mut self, world: WorldId) -> Result<()> {
        self.delete_where(|t| &mut t.reservations, |_, it| it.world == world);
        Ok(())
    }
}
