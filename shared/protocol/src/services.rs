//! What worlds and dbmgr agree on about mail, leaderboards and matches.

use crate::{
    calls::calls,
    proto::{
        services::{MatchList, Standings},
        store::{self, Letter, Posting, Ranking, TakenLetter, letter::Returned, posting::To},
    },
};

calls! {
    Dbmgr {
        store::ReadStandings -> Standings [REPEATABLE],
        store::FindMatches -> MatchList [REPEATABLE],
    }
}

/// A mailbox with this many letters returns those of other characters.
pub const MAILBOX_LETTERS: u32 = 1000;
/// The same for an actor's mailbox.
pub const ACTOR_MAILBOX_LETTERS: u32 = 10_000;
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

impl Letter {
    /// Whether it has come back, even for a cause that this build does not know.
    pub fn is_returned(&self) -> bool {
        self.returned != i32::from(Returned::Not)
    }

    /// Who sent it, unless that was nobody or it has come back.
    pub fn sender(&self) -> Option<To> {
        match (self.correspondent, self.correspondent_actor.as_str()) {
            _ if self.is_returned() => None,
            (0, "") => None,
            (id, "") => Some(To::Character(id)),
            (_, actor) => Some(To::Actor(actor.to_owned())),
        }
    }

    /// What takes it back to its [sender](Self::sender).
    pub fn sent_back(&self, cause: Returned) -> Option<Posting> {
        Some(Posting {
            sender: self.recipient,
            sender_actor: self.recipient_actor.clone(),
            to: Some(self.sender()?),
            kind: self.kind.clone(),
            payload: self.payload.clone(),
            returned: cause.into(),
            is_reply: false,
        })
    }

    /// What takes it out of its mailbox.
    pub fn taken(&self) -> TakenLetter {
        let (recipient, id) = (self.recipient, self.id);
        TakenLetter { recipient, id }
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
