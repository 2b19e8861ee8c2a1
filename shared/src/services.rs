//! What worlds and dbmgr agree on about mail, leaderboards and matches.

use std::cmp::Ordering;

use crate::proto::{
    services::Standing,
    store::{FindMatches, MatchTerms, Ranking},
};

/// A mailbox with this many letters returns those of other characters.
pub const MAILBOX_LETTERS: u32 = 1000;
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

    /// The order of a board, best first.
    pub fn order(self, one: &Standing, other: &Standing) -> Ordering {
        let rising = (one.score, one.character).cmp(&(other.score, other.character));
        match self {
            Self::Lowest => rising,
            Self::Highest | Self::Sum => rising.reverse(),
        }
    }
}

/// How many of `count` rows round a character's own come before it, if the board has `better`
/// rows before it and `worse` after. It is in the middle, unless it is near an end.
pub fn rows_before(count: usize, better: usize, worse: usize) -> usize {
    let others = count.saturating_sub(1);
    better.min((others / 2).max(others.saturating_sub(worse)))
}
