//! Storage that an account's characters share. At most one of them is in a world, so that world
//! has the entries to itself: it reads them at entry, and writes them in its commits.

use std::collections::BTreeMap;

use bevy_ecs::{prelude::*, system::SystemParam};
use bytes::Bytes;
use evershard_shared::{
    ids::CharacterId,
    proto::store::{AccountEntry, EntryWrite},
};

use super::ledger::Saving;
use crate::{basics::Character, persistence::MAX_SECTION_BYTES};

const MAX_KEY_BYTES: usize = 128;
/// What an entry costs besides its key and value.
const ENTRY_BYTES: usize = 32;
/// The key of an entry whose version is the account's latest, so that none is ever used twice.
const LATEST: &str = "";

/// The bytes that each account may store, at most 2 MiB. Insert it to replace the default of 64 KiB.
#[derive(Resource, Clone, Copy, Debug, PartialEq, Eq)]
pub struct StorageQuota(pub usize);

impl Default for StorageQuota {
    fn default() -> Self {
        Self(64 << 10)
    }
}

/// A stored value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Versioned<T> {
    /// The value.
    pub value: T,
    /// It changes with each write, and is never 0.
    pub version: u64,
}

/// Why an account's storage was not read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StorageError {
    /// The entry is not at the version that the write expected.
    #[error("the entry has changed, and is at version {current}")]
    #[non_exhaustive]
    Conflict {
        /// Its version, or 0 if there is no such entry.
        current: u64,
    },
    /// The account would store more than its [`StorageQuota`].
    #[error("the account's storage is full")]
    OverQuota,
    /// It is empty or too long, or has a control character.
    #[error("a key is one line of 1 to {MAX_KEY_BYTES} bytes")]
    BadKey,
    /// The entry is not of the type that was asked for.
    #[error("the entry holds something else")]
    Unreadable,
    /// The entity is no character of this world.
    #[error("that is not a character")]
    NoCharacter,
    /// The `persistence` plugin is not running.
    #[error("this world saves nothing")]
    NotSaving,
}

/// Reads and writes the storage of a character's account. A write is saved with its tick.
#[derive(SystemParam)]
pub struct AccountStorage<'w, 's> {
    accounts: Query<'w, 's, (&'static Character, &'static mut AccountEntries)>,
    quota: Option<Res<'w, StorageQuota>>,
    changes: ResMut<'w, NewEntries>,
    saving: Res<'w, Saving>,
}

impl AccountStorage<'_, '_> {
    /// The value under a key, if there is one.
    pub fn get<T: prost::Message + Default>(
        &self,
        character: Entity,
        key: &str,
    ) -> Result<Option<Versioned<T>>, StorageError> {
        check_key(key)?;
        let (_, entries) = (self.accounts.get(character)).map_err(|_| StorageError::NoCharacter)?;
        let read = |(version, data): &(u64, Bytes)| {
            let value = T::decode(&data[..]).map_err(|_| StorageError::Unreadable)?;
            let version = *version;
            Ok(Versioned { value, version })
        };
        entries.0.get(key).map(read).transpose()
    }

    /// The keys, in order.
    pub fn keys(&self, character: Entity) -> impl Iterator<Item = &str> {
        let entries = self.accounts.get(character).into_iter();
        let keys = entries.flat_map(|(_, entries)| entries.0.keys().map(String::as_str));
        keys.filter(|&key| key != LATEST)
    }

    /// Stores a value if the entry is at version `expected`, which is 0 for a new one. Returns
    /// its new version.
    pub fn put(
        &mut self,
        character: Entity,
        key: &str,
        value: &impl prost::Message,
        expected: u64,
    ) -> Result<u64, StorageError> {
        self.write(character, key, Some(value.encode_to_vec().into()), expected)
    }

    /// Deletes an entry if it is at version `expected`.
    pub fn remove(
        &mut self,
        character: Entity,
        key: &str,
        expected: u64,
    ) -> Result<(), StorageError> {
        self.write(character, key, None, expected).map(drop)
    }

    fn write(
        &mut self,
        character: Entity,
        key: &str,
        data: Option<Bytes>,
        expected: u64,
    ) -> Result<u64, StorageError> {
        check_key(key)?;
        let found = self.accounts.get_mut(character);
        let (character, mut entries) = found.map_err(|_| StorageError::NoCharacter)?;
        if !self.saving.0 {
            return Err(StorageError::NotSaving);
        }
        let current = entries.version(key);
        if current != expected {
            return Err(StorageError::Conflict { current });
        }
        let quota = self.quota.as_deref().copied().unwrap_or_default();
        if let Some(data) = &data
            && !entries.has_room(key, data, quota.0.min(MAX_SECTION_BYTES))
        {
            return Err(StorageError::OverQuota);
        }
        let slot = |key: &str| (character.id(), key.to_owned());
        let Some(data) = data else {
            entries.0.remove(key);
            self.changes.note(slot(key), current, 0, Bytes::new());
            return Ok(0);
        };
        let next = entries.version(LATEST) + 1;
        for (key, data) in [(key, data), (LATEST, Bytes::new())] {
            let old = entries.0.insert(key.to_owned(), (next, data.clone()));
            (self.changes).note(slot(key), old.map_or(0, |old| old.0), next, data);
        }
        Ok(next)
    }
}

fn check_key(key: &str) -> Result<(), StorageError> {
    let is_valid = (1..=MAX_KEY_BYTES).contains(&key.len()) && !key.contains(char::is_control);
    is_valid.then_some(()).ok_or(StorageError::BadKey)
}

/// On every character: each entry's version and bytes.
#[derive(Component)]
pub(crate) struct AccountEntries(BTreeMap<String, (u64, Bytes)>);

impl AccountEntries {
    pub fn loaded(entries: Vec<AccountEntry>) -> Self {
        // A copy, or each would keep the whole message that it came in alive.
        let entry = |it: AccountEntry| (it.key, (it.version, Bytes::copy_from_slice(&it.data)));
        Self(entries.into_iter().map(entry).collect())
    }

    fn version(&self, key: &str) -> u64 {
        self.0.get(key).map_or(0, |&(version, _)| version)
    }

    /// An account that is over a lowered quota may still shrink its entries.
    fn has_room(&self, key: &str, data: &[u8], quota: usize) -> bool {
        let size = |key: &str, data: &[u8]| ENTRY_BYTES + key.len() + data.len();
        let others = self
            .0
            .iter()
            .filter(|(other, _)| ![key, LATEST].contains(&other.as_str()));
        let used: usize = others.map(|(key, (_, data))| size(key, data)).sum();
        used + size(key, data) <= quota
            || (self.0.get(key)).is_some_and(|(_, old)| data.len() <= old.len())
    }
}

/// What waits for the next commit, with whether the store has each entry.
#[derive(Resource, Default)]
pub(crate) struct NewEntries(BTreeMap<(CharacterId, String), (AccountEntry, bool)>);

impl NewEntries {
    pub fn take(&mut self) -> Vec<EntryWrite> {
        let entries = std::mem::take(&mut self.0).into_iter();
        let writes = entries.map(|((character, _), (entry, _))| EntryWrite {
            character: character.0,
            entry: Some(entry),
        });
        writes.collect()
    }

    /// An entry went from one version to another, where 0 is none. One that comes and goes
    /// between two commits leaves nothing behind.
    fn note(&mut self, slot: (CharacterId, String), from: u64, to: u64, data: Bytes) {
        let is_stored = self.0.remove(&slot).map_or(from != 0, |it| it.1);
        if to != 0 || is_stored {
            let (key, version) = (slot.1.clone(), to);
            (self.0).insert(slot, (AccountEntry { key, version, data }, is_stored));
        }
    }
}
