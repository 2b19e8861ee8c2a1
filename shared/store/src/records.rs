//! Rows, filters and batches of writes, as the rules and the stores exchange them.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use evershard_protocol::{
    actors::{Actor, map_of_kind},
    ids::{AccountId, CharacterId, Epoch, NodeId, WorldId},
    names::GUEST_PREFIX,
    proto::store::{Account, Commit, MatchTerms, Section, SectionKey},
};

pub type AccountIds = BTreeSet<AccountId>;
pub type CharacterIds = BTreeSet<CharacterId>;
pub type WorldIds = BTreeSet<WorldId>;
pub type ByAccount<T> = BTreeMap<AccountId, T>;
pub type ByCharacter<T> = BTreeMap<CharacterId, T>;
pub type ByWorld<T> = BTreeMap<WorldId, T>;

/// An account's last issued and highest entered login numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Logins {
    pub issued: u64,
    pub entered: u64,
    /// What the last kick raised `entered` to.
    pub ended: u64,
}

impl Logins {
    /// Raises `entered` past every login that was issued.
    pub fn end(&mut self) {
        self.entered = self.issued.max(self.entered).saturating_add(1);
        self.ended = self.entered;
    }

    /// Whether a kick or a logout set `entered`, so that no login has that number.
    pub fn are_ended(&self) -> bool {
        self.entered > self.issued || (self.entered == self.ended && self.ended != 0)
    }
}

#[derive(Clone, Debug)]
pub struct AccountRecord {
    pub id: AccountId,
    pub key: String,
    /// The key that it has at the studio's service, if it was made here and has moved there.
    pub external_key: Option<String>,
    pub name: String,
    pub password_hash: String,
    pub password_version: u64,
    pub reset_code: Option<ResetCode>,
    pub roles: BTreeSet<String>,
    pub ban: Option<String>,
    pub logins: Logins,
}

impl AccountRecord {
    pub fn is_guest(&self) -> bool {
        self.key.starts_with(GUEST_PREFIX)
    }
}

impl From<AccountRecord> for Account {
    fn from(account: AccountRecord) -> Self {
        Self {
            id: account.id.0,
            guest: account.is_guest(),
            name: account.name,
            password_hash: account.password_hash,
            password_version: account.password_version,
            ban: account.ban,
        }
    }
}

#[derive(Clone, Debug)]
pub struct ResetCode {
    pub hash: String,
    /// In milliseconds of Unix time.
    pub expires_at: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum AccountFilter<'a> {
    /// Its own key, or the one that it has at the studio's service.
    WithKey(&'a str),
    WithId(AccountId),
    /// By the code's hash.
    WithResetCode(&'a str),
    Banned,
}

/// Whose name it is. An account and a character may have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameOwner {
    Account(AccountId),
    Character(CharacterId),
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

/// Where a character is. Claims and releases write it.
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
    OfAccounts(&'a AccountIds),
    OfAccount(AccountId),
    HeldBy(WorldId),
    Among(&'a CharacterIds),
}

/// At most one open world has a given key. A world's own sections are stored under it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InstanceKey {
    pub map: String,
    pub instance: String,
}

impl InstanceKey {
    pub fn actor(&self) -> Option<Actor> {
        Actor::of_instance(&self.map, &self.instance)
    }
}

impl From<&Actor> for InstanceKey {
    fn from(actor: &Actor) -> Self {
        let (map, instance) = (map_of_kind(actor.kind()), actor.key().to_owned());
        Self { map, instance }
    }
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

impl WorldRecord {
    /// Whether this is the world's next commit.
    pub fn expects(&self, commit: &Commit) -> bool {
        self.open && self.epoch.0 == commit.epoch && self.seq + 1 == commit.seq
    }
}

#[derive(Clone, Copy, Debug)]
pub enum WorldFilter<'a> {
    All,
    ExceptActors,
    ActorsOn(NodeId),
    OfMap(&'a str),
    OfInstance(&'a str),
    WithKey(&'a InstanceKey),
    Among(&'a WorldIds),
}

/// Sections by owner and name. `None` deletes one.
pub type SectionChanges<Owner> = BTreeMap<(Owner, String), Option<Section>>;

#[derive(Debug, Default)]
pub struct CharacterChanges {
    pub sections: SectionChanges<CharacterId>,
    pub summaries: BTreeMap<CharacterId, Bytes>,
    /// The characters whose creation data and arrival point are to be cleared.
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
