//! Actors' addresses, and how a world's row and a plugin's name say that they are an actor's.

use std::{fmt, str::FromStr};

use crate::{names, proto::store::WorldRow};

/// An actor's row has this and its kind for a map, and its key for an instance.
pub const MAP_PREFIX: &str = "actor:";
/// A plugin named `actor.KIND` or `actor.KIND.ANYTHING` runs in the actors of that kind, and nowhere else.
pub const PLUGIN_PREFIX: &str = "actor.";
/// The section of a character that lists the actors to tell of its deletion.
pub const KNOWN_TO_SECTION: &str = "evershard.known-to";

const MAX_KIND_BYTES: usize = 32;
const MAX_KEY_BYTES: usize = 128;

/// The address of an actor: its kind and its key. As text it is `KIND/KEY`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Actor {
    kind: String,
    key: String,
}

/// Why there can be no actor at an address.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AddressError {
    /// The kind is empty or too long, or has a character that it may not.
    #[error("an actor's kind has 1 to {MAX_KIND_BYTES} of a-z, 0-9, `_` and `-`")]
    BadKind,
    /// The key is empty or too long, or has a control character.
    #[error("an actor's key is one line of 1 to {MAX_KEY_BYTES} bytes")]
    BadKey,
    /// The game has no actors of this kind.
    #[error("there is no kind of actor named `{0}`")]
    UnknownKind(String),
}

impl Actor {
    /// The actor of this kind with exactly this key.
    pub fn at(kind: &str, key: impl fmt::Display) -> Self {
        let (kind, key) = (kind.to_owned(), key.to_string());
        Self { kind, key }
    }

    /// The actor for a name that a player typed. As in characters' names, letter case, Unicode
    /// form and surrounding space do not count.
    pub fn named(kind: &str, name: &str) -> Self {
        Self::at(kind, names::key(name.trim()))
    }

    /// Its kind.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Its key. A player may have chosen it, so treat it as text.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Whether the kind and the key are within their limits.
    pub fn check(&self) -> Result<(), AddressError> {
        check_kind(&self.kind)?;
        let key = &self.key;
        let is_valid = (1..=MAX_KEY_BYTES).contains(&key.len()) && !key.contains(char::is_control);
        is_valid.then_some(()).ok_or(AddressError::BadKey)
    }

    /// The actor that a row with this map and instance is, if it is one.
    #[doc(hidden)]
    pub fn of_instance(map: &str, instance: &str) -> Option<Self> {
        Some(Self::at(kind_of_map(map)?, instance))
    }

    /// The channel on which its publications are broadcast. A game's channels begin otherwise.
    #[doc(hidden)]
    pub fn topic(&self) -> String {
        format!("={self}")
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.key)
    }
}

impl FromStr for Actor {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let (kind, key) = text.split_once('/').unwrap_or((text, ""));
        let actor = Self::at(kind, key);
        actor.check().map(|()| actor)
    }
}

impl WorldRow {
    /// Its address, if it is an actor.
    pub fn actor(&self) -> Option<Actor> {
        Actor::of_instance(&self.map, &self.instance)
    }
}

/// Whether actors can be of a kind with this name.
pub fn check_kind(kind: &str) -> Result<(), AddressError> {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-');
    let is_valid = (1..=MAX_KIND_BYTES).contains(&kind.len()) && kind.bytes().all(allowed);
    is_valid.then_some(()).ok_or(AddressError::BadKind)
}

/// What the rows of a kind's actors have for a map.
pub fn map_of_kind(kind: &str) -> String {
    format!("{MAP_PREFIX}{kind}")
}

/// The reverse. `None` for a real map.
pub fn kind_of_map(map: &str) -> Option<&str> {
    map.strip_prefix(MAP_PREFIX)
}

/// The kind of actor that a plugin is for. `None` for a plugin of maps.
pub fn kind_of_plugin(plugin: &str) -> Option<&str> {
    plugin.strip_prefix(PLUGIN_PREFIX)?.split('.').next()
}

/// A name for one more plugin of a kind: `actor.KIND`, then `actor.KIND.2`, and so on.
pub fn next_plugin_name<'a>(kind: &str, taken: impl Iterator<Item = &'a str>) -> String {
    let (taken, first): (Vec<_>, _) = (taken.collect(), format!("{PLUGIN_PREFIX}{kind}"));
    let numbered = (2..=taken.len() + 1).map(|number| format!("{first}.{number}"));
    let mut names = [first.clone()].into_iter().chain(numbered);
    names
        .find(|name| !taken.contains(&name.as_str()))
        .unwrap_or_default()
}
