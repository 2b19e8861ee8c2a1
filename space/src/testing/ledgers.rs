//! What a test world's commits do outside it, and the reads of that.

use std::collections::BTreeMap;

use bytes::Bytes;
use evershard_shared::{
    names,
    proto::{
        services::{MatchInfo, MatchList, Standing, Standings},
        store::{
            FindMatches, Ledger, Letter, MatchTerms, Posting, ReadStandings, letter::Returned,
            posting::To,
        },
    },
    services::{LETTERS_AT_ONCE, MAILBOX_LETTERS, match_instance, rows_before},
};
use prost::Message;

use super::disk::{Disk, WORLD};
use crate::basics::questions::Question;

#[derive(Default)]
pub(super) struct Tables {
    pub letters: Vec<Letter>,
    last_letter: u64,
    /// By board and character.
    pub scores: BTreeMap<(String, u64), i64>,
    pub terms: Option<MatchTerms>,
}

impl Tables {
    pub fn instance(&self) -> String {
        (self.terms.as_ref()).map_or_else(String::new, |_| match_instance("TESTCASE"))
    }

    pub fn add_letter(&mut self, letter: Letter) {
        self.last_letter += 1;
        let id = self.last_letter;
        self.letters.push(Letter { id, ..letter });
    }
}

impl Disk {
    pub fn apply_ledger(&mut self, ledger: Ledger) {
        let is_taken = |letter: &Letter| ledger.taken.iter().any(|taken| taken.id == letter.id);
        self.tables.letters.retain(|letter| !is_taken(letter));
        ledger.postings.into_iter().for_each(|it| self.post(it));
        for score in ledger.scores {
            let combine = |old: &mut i64| *old = score.ranking().combine(*old, score.value);
            let entry = (self.tables.scores).entry((score.board.clone(), score.character));
            entry.and_modify(combine).or_insert(score.value);
        }
        for write in ledger.entry_writes {
            let (entries, entry) = (
                &mut self.character(write.character).0.account_entries,
                write.entry.unwrap_or_default(),
            );
            entries.retain(|old| old.key != entry.key);
            entries.extend((entry.version != 0).then_some(entry));
        }
        self.tables.terms = ledger.terms.or(self.tables.terms.take());
    }

    pub fn waiting_letters(&self, kinds: &[String]) -> Vec<Letter> {
        let is_wanted = |it: &&Letter| self.characters[&it.recipient].1 && kinds.contains(&it.kind);
        let waiting = self.tables.letters.iter().filter(is_wanted);
        waiting.take(LETTERS_AT_ONCE).cloned().collect()
    }

    /// `None` unless the world is a match.
    pub fn open_seats(&self) -> Option<u32> {
        let seats = self.tables.terms.as_ref()?.seats;
        let held = self.characters.values().filter(|(_, held)| *held).count();
        Some(seats.saturating_sub(held as u32))
    }

    pub fn answer(&self, question: Question, map: &str) -> Result<Bytes, String> {
        match question {
            _ if self.outage.is_some() => Err("the store does not answer; try again".into()),
            Question::Standings(read) => Ok(self.standings(read).encode_to_vec().into()),
            Question::Matches(find) => Ok(self.matches(&find, map).encode_to_vec().into()),
        }
    }

    fn post(&mut self, posting: Posting) {
        let mut characters = self.characters.values().map(|(character, _)| character);
        let sender = characters.clone().find(|it| it.id == posting.sender);
        let (recipient, typed) = match posting.to {
            Some(To::Character(id)) => (characters.find(|it| it.id == id), String::new()),
            Some(To::Name(name)) => {
                let key = names::key(&name);
                (characters.find(|it| names::key(&it.name) == key), name)
            }
            None => (None, String::new()),
        };
        let count = |id| (self.tables.letters.iter().filter(|it| it.recipient == id)).count();
        let (recipient, correspondent, returned) = match (sender, recipient) {
            (Some(sender), Some(full)) if count(full.id) >= MAILBOX_LETTERS as usize => {
                (sender, recipient, Returned::MailboxFull)
            }
            (_, Some(recipient)) => (recipient, sender, Returned::Not),
            (Some(sender), None) => (sender, None, Returned::NoSuchCharacter),
            (None, None) => return,
        };
        self.tables.add_letter(Letter {
            id: 0,
            recipient: recipient.id,
            correspondent: correspondent.map_or(0, |it| it.id),
            correspondent_name: correspondent.map_or(typed, |it| it.name.clone()),
            returned: returned.into(),
            kind: posting.kind,
            payload: posting.payload,
        });
    }

    fn standings(&self, read: ReadStandings) -> Standings {
        let scores = (self.tables.scores.iter()).filter(|((board, _), _)| *board == read.board);
        let rows = scores.map(|(&(_, character), &score)| Standing {
            rank: 0,
            character,
            name: self.characters[&character].0.name.clone(),
            score,
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by(|one, other| read.ranking().order(one, other));
        let mut last = None;
        for (place, row) in (1..).zip(&mut rows) {
            last = last.filter(|&(score, _)| score == row.score);
            row.rank = last.get_or_insert((row.score, place)).1;
        }
        let count = read.count as usize;
        let first = match rows.iter().position(|row| row.character == read.around) {
            _ if read.around == 0 => 0,
            Some(own) => own - rows_before(count, own, rows.len() - own - 1),
            None => rows.len(),
        };
        Standings {
            rows: rows.into_iter().skip(first).take(count).collect(),
            around_me: read.around != 0,
            board: read.board,
            ..Standings::default()
        }
    }

    fn matches(&self, find: &FindMatches, map: &str) -> MatchList {
        let own = self.tables.terms.clone().zip(self.open_seats());
        let own = own.filter(|(terms, open)| find.wants(map, terms) && *open >= find.open_seats);
        let own = own.map(|(terms, open_seats)| MatchInfo {
            world: WORLD,
            map: map.into(),
            code: String::new(),
            listed: true,
            seats: terms.seats,
            open_seats,
            attributes: terms.attributes,
        });
        MatchList {
            matches: own.into_iter().collect(),
            ..MatchList::default()
        }
    }
}
