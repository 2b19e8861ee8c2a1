//! What worlds and dbmgr agree on about mail, leaderboards and matches.

use std::collections::BTreeMap;

use crate::proto::store::{
    Collection, FindMatches, Letter, MatchTerms, Posting, Ranking, letter::Returned, posting::To,
};

/// A mailbox with this many letters returns those of other characters.
pub const MAILBOX_LETTERS: u32 = 1000;
/// A character with this many of its own letters back and unread may send no more.
pub const MAX_RETURNED_LETTERS: u32 = 1000;
/// The largest letter.
pub const MAX_LETTER_BYTES: usize = 16 << 10;
/// The most letters that one commit's answer brings.
pub const LETTERS_AT_ONCE: usize = 256;
/// The most rows of a leaderboard that one read gives.
pub const MAX_STANDINGS: u32 = 100;

const MATCH_PREFIX: &str = "match:";

/// The instance of the match with this code.
pub fn match_instance(code: &str) -> String {
    format!("{MATCH_PREFIX}{code}")
}

/// The code in a match's instance.
pub fn match_code(instance: &str) -> &str {
    instance.strip_prefix(MATCH_PREFIX).unwrap_or_default()
}

/// A character, as its letters name it.
#[derive(Clone, Copy)]
pub struct Correspondent<'a> {
    /// The character's id.
    pub id: u64,
    /// Its name.
    pub name: &'a str,
}

impl Posting {
    /// The letter that it becomes, given those of the two characters that exist, and how many
    /// letters the recipient has. `None` if it can neither be delivered nor go back.
    pub fn to_letter(
        &self,
        sender: Option<Correspondent<'_>>,
        recipient: Option<Correspondent<'_>>,
        waiting: u32,
    ) -> Option<Letter> {
        let (reader, correspondent, returned) = match (sender, recipient) {
            (Some(sender), Some(_)) if waiting >= MAILBOX_LETTERS => {
                (sender, recipient, Returned::MailboxFull)
            }
            (_, Some(recipient)) => (recipient, sender, Returned::Not),
            (_, None) => {
                let typed = match &self.to {
                    Some(To::Name(name)) => Some(Correspondent { id: 0, name }),
                    _ => None,
                };
                (sender?, typed, Returned::NoSuchCharacter)
            }
        };
        Some(Letter {
            recipient: reader.id,
            correspondent: correspondent.map_or(0, |it| it.id),
            correspondent_name: correspondent.map_or("", |it| it.name).to_owned(),
            returned: returned.into(),
            kind: self.kind.clone(),
            payload: self.payload.clone(),
            ..Letter::default()
        })
    }
}

impl Letter {
    /// Whether it has come back, even for a cause that this build does not know.
    pub fn is_returned(&self) -> bool {
        self.returned != i32::from(Returned::Not)
    }
}

/// What one answer brings, of the letters that wait for a world's characters. Both are oldest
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

impl FindMatches {
    /// Whether a match of this map and on these terms is wanted, if it has the seats.
    pub fn wants(&self, map: &str, terms: &MatchTerms) -> bool {
        let has = |(name, value)| terms.attributes.get(name) == Some(value);
        terms.listed && self.maps.iter().any(|it| it == map) && self.attributes.iter().all(has)
    }
}

impl Ranking {
    /// A character's score once `new` is counted.
    pub fn combine(self, old: i64, new: i64) -> i64 {
        match self {
            Self::Highest => old.max(new),
            Self::Lowest => old.min(new),
            Self::Sum => old.saturating_add(new),
        }
    }

    /// A number that is lowest for the best score.
    pub fn sort_key(self, score: i64) -> i64 {
        match self {
            Self::Lowest => score,
            // Unlike negation, this cannot overflow.
            Self::Highest | Self::Sum => !score,
        }
    }
}

/// How many of `count` rows round a character's own come before it, if the board has `better`
/// rows before it and `worse` after. It is in the middle, unless it is near an end.
pub fn rows_before(count: usize, better: usize, worse: usize) -> usize {
    let others = count.saturating_sub(1);
    better.min((others / 2).max(others.saturating_sub(worse)))
}
