//! Rows, filters and batches of writes, as the rules and the stores exchange them.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use evershard_protocol::{
    ids::{AccountId, CharacterId, Epoch, NodeId, WorldId},
    proto::store::{AccountEntry, MatchTerms, Ranking, Section, SectionKey},
};

/// An account's last issued and highest entered login numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Logins {
    pub issued: u64,
    pub entered: u64,
    /// What the last kick raised `entered` to.
    pub ended: u64,
}

impl Logins {
    /// Whether `entered` is no login's number, and stands for a kick or a logout.
    pub fn are_ended(&self) -> bool {
        self.entered > self.issued || (self.entered == self.ended && self.ended != 0)
    }
}

/// Which of an account's logins get in.
#[derive(Clone, Debug)]
pub struct Access {
    pub entered_login: u64,
    pub ban: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CharacterRecord {
    pub id: CharacterId,
    pub account: AccountId,
    pub name: String,
    pub summary: Bytes,
    pub creation: Option<Bytes>,
    pub place: Place,
}

/// What claims and releases write.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    pub holder: Option<WorldId>,
    pub destination: Option<WorldId>,
    pub last_dungeon: Option<WorldId>,
    pub last_public_map: String,
    pub arrival: Bytes,
}

#[derive(Clone, Copy, Debug)]
pub struct Ownership {
    pub account: AccountId,
    pub holder: Option<WorldId>,
}

#[derive(Clone, Copy, Debug)]
pub enum CharacterFilter<'a> {
    OfAccounts(&'a BTreeSet<AccountId>),
    HeldBy(WorldId),
    Among(&'a BTreeSet<CharacterId>),
}

/// What at most one open world has, and what a world's own sections are kept under.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InstanceKey {
    pub map: String,
    pub instance: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WorldRecord {
    pub id: WorldId,
    pub key: InstanceKey,
    pub dungeon: bool,
    pub open: bool,
    pub space: NodeId,
    pub epoch: Epoch,
    pub seq: u64,
    pub verdicts: Bytes,
    /// Set if it is a match.
    pub terms: Option<MatchTerms>,
    pub map_hash: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum WorldFilter<'a> {
    All,
    OfMap(&'a str),
    OfInstance(&'a str),
    WithKey(&'a InstanceKey),
    Among(&'a BTreeSet<WorldId>),
}

/// Sections by owner and name. `None` deletes one.
pub type SectionChanges<Owner> = BTreeMap<(Owner, String), Option<Section>>;

#[derive(Debug, Default)]
pub struct CharacterChanges {
    pub sections: SectionChanges<CharacterId>,
    pub summaries: BTreeMap<CharacterId, Bytes>,
    /// Those whose creation and arrival are to be forgotten.
    pub settled: BTreeSet<CharacterId>,
}

/// An entity, by its instance and its stable id there.
pub type EntityKey = (InstanceKey, u64);

#[derive(Debug, Default)]
pub struct EntityChanges {
    pub despawned: BTreeSet<EntityKey>,
    pub sections: SectionChanges<EntityKey>,
}

/// Some of an instance's sections, by entity.
#[derive(Debug, Default)]
pub struct EntityPage {
    pub sections: BTreeMap<u64, Vec<Section>>,
    /// The last of them, if more follow it.
    pub more_after: Option<SectionKey>,
}

/// Entries by account and key. `None` deletes one.
pub type EntryChanges = BTreeMap<(AccountId, String), Option<AccountEntry>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Board {
    pub name: String,
    pub ranking: Ranking,
}

pub type ScoreKey = (CharacterId, Board);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reached {
    pub score: i64,
    /// In milliseconds of Unix time.
    pub at: u64,
}

/// A place in the order of a leaderboard, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rung {
    pub sort_key: i64,
    pub reached_at: u64,
    pub character: CharacterId,
}

impl Board {
    pub fn rung(&self, character: CharacterId, reached: Reached) -> Rung {
        Rung {
            sort_key: self.ranking.sort_key(reached.score),
            reached_at: reached.at,
            character,
        }
    }
}

/// Which way to read a leaderboard.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Heading {
    ToWorse,
    ToBetter,
}

#[derive(Clone, Debug)]
pub struct ScoreRecord {
    pub character: CharacterId,
    pub name: String,
    pub reached: Reached,
}

#[derive(Clone, Copy, Debug)]
pub struct Reservation {
    pub character: CharacterId,
    pub world: WorldId,
    /// In seconds of Unix time.
    pub expires: u64,
}

/// Where a plugin rule applies. A scope sorts before those within it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RuleScope {
    /// Empty for every map. A world's scope names the world's map.
    pub map: String,
    pub world: Option<WorldId>,
}

impl RuleScope {
    pub fn of_world(world: &WorldRecord) -> Self {
        Self {
            map: world.key.map.clone(),
            world: Some(world.id),
        }
    }

    pub fn contains(&self, other: &Self) -> bool {
        (self.map.is_empty() || self.map == other.map)
            && (self.world.is_none() || self.world == other.world)
    }
}
