//! What a test world's commits do outside it, and the reads of that.

use std::collections::BTreeMap;

use bytes::Bytes;
use evershard_protocol::{
    names,
    proto::{
        services::{MatchInfo, MatchList, Standing, Standings},
        store::{
            Collection, FindMatches, Ledger, Letter, MatchTerms, Posting, Ranking, ReadStandings,
            posting::To,
        },
    },
    services::{Correspondent, choose_letters, match_instance, rows_before},
};
use prost::Message;

use super::disk::{Disk, WORLD};
use crate::basics::questions::Question;

#[derive(Default)]
pub(super) struct Tables {
    pub letters: Vec<Letter>,
    last_letter: u64,
    /// By board and character, with the commit that reached it.
    pub scores: BTreeMap<(String, Ranking, u64), (i64, u64)>,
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
            let (ranking, value) = (score.ranking(), score.value);
            let key = (score.board, ranking, score.character);
            let old = self.tables.scores.get(&key).map(|it| it.0);
            let new = old.map_or(value, |old| ranking.combine(old, value));
            if old != Some(new) {
                self.tables.scores.insert(key, (new, self.commits));
            }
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

    pub fn waiting_letters(&self, wanted: &[Collection]) -> Vec<Letter> {
        let letters = self.tables.letters.iter();
        choose_letters(
            letters.filter(|it| self.characters[&it.recipient].1),
            wanted,
        )
    }

    /// Brings each character's count of returned letters up to date, and gives those that are not 0.
    pub fn count_returned(&mut self) -> BTreeMap<u64, u32> {
        let mut counts = BTreeMap::new();
        for letter in self.tables.letters.iter().filter(|it| it.is_returned()) {
            *counts.entry(letter.recipient).or_default() += 1;
        }
        for (id, (character, _)) in &mut self.characters {
            character.returned_letters = counts.get(id).copied().unwrap_or(0);
        }
        counts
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
        let mut everyone = self.characters.values().map(|(it, _)| Correspondent {
            id: it.id,
            name: &it.name,
        });
        let sender = everyone.clone().find(|it| it.id == posting.sender);
        let recipient = everyone.find(|it| match &posting.to {
            Some(To::Character(id)) => it.id == *id,
            Some(To::Name(name)) => names::are_same(it.name, name),
            None => false,
        });
        let letters = self.tables.letters.iter();
        let waiting =
            letters.filter(|letter| recipient.is_some_and(|it| it.id == letter.recipient));
        if let Some(letter) = posting.to_letter(sender, recipient, waiting.count() as u32) {
            self.tables.add_letter(letter);
        }
    }

    fn standings(&self, read: ReadStandings) -> Standings {
        let (scores, ranking) = (self.tables.scores.iter(), read.ranking());
        let scores = scores.filter(|(key, _)| key.0 == read.board && key.1 == ranking);
        let mut scores: Vec<_> = scores.collect();
        scores.sort_by_key(|&(_, &(score, reached))| (ranking.sort_key(score), reached));
        let rows = scores
            .into_iter()
            .map(|(&(.., character), &(score, _))| Standing {
                rank: 0,
                character,
                name: self.characters[&character].0.name.clone(),
                score,
            });
        let mut rows: Vec<_> = rows.collect();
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
            ..Default::default()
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
            ..Default::default()
        }
    }
}
