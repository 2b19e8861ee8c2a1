//! Storage that an account's characters share. At most one of them is in a world, so that world
//! has the entries to itself: it reads them at entry, and writes them in its commits.

use std::collections::BTreeMap;

use bevy_ecs::system::SystemParam;
use evershard_cluster::link::MAX_FRAME;
use evershard_protocol::proto::store::{AccountEntry, Commit, EntryWrite, HeldCharacter};

use crate::prelude::*;

const MAX_KEY_BYTES: usize = 128;
/// For the accounts of one world together. A commit's ledger is one frame.
const MAX_WORLD_BYTES: usize = 128 << 20;
const _: () = assert!(MAX_WORLD_BYTES <= MAX_FRAME / 2);
/// What an entry costs besides its key, its value and the name of its type.
const ENTRY_BYTES: usize = 32;
/// The key of an entry whose version is the account's latest, so that none is ever used twice.
const LATEST: &str = "";

/// The bytes that each account may store. Insert it to replace the default of 64 KiB.
///
/// It can be at most 2 MiB, and at most 128 MiB divided by the largest `capacity` in `worlds.csv`.
#[derive(Resource, Clone, Copy, Debug, PartialEq, Eq)]
pub struct StorageQuota(pub usize);

impl Default for StorageQuota {
    fn default() -> Self {
        Self(64 << 10)
    }
}

/// A stored value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Versioned<T> {
    /// The value.
    pub value: T,
    /// It changes with each write, and is never 0.
    pub version: u64,
}

/// Why an account's storage was not read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StorageError {
    /// The entry is not at the version that the write expected.
    #[error("the entry has changed, and is at version {current}")]
    Conflict {
        /// Its version, or 0 if there is no such entry.
        current: u64,
    },
    /// The account would store more than its [`StorageQuota`].
    #[error("the account's storage is full")]
    OverQuota,
    /// The [`StorageQuota`] is so large that a full world might not load.
    #[error("the `StorageQuota` can be at most {max} bytes, given the largest capacity of a map")]
    QuotaTooLarge {
        /// The largest that these maps allow.
        max: usize,
    },
    /// It is empty or too long, or has a control character.
    #[error("a key is one line of 1 to {MAX_KEY_BYTES} bytes")]
    BadKey,
    /// The entry is of another type, or a newer build put something in it that a write would lose.
    #[error("the entry holds another type, or a newer form of this one")]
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
    saving: Saving<'w>,
    info: Res<'w, WorldInfo>,
}

impl AccountStorage<'_, '_> {
    /// The value under a key, if there is one. It must have been put there as a `T`, which is
    /// known by its full protobuf name.
    pub fn get<T: Described>(
        &self,
        character: Entity,
        key: &str,
    ) -> Result<Option<Versioned<T>>, StorageError> {
        check_entry_key(key)?;
        let (_, entries) = (self.accounts.get(character)).map_err(|_| StorageError::NoCharacter)?;
        let read = |entry: &AccountEntry| {
            let value = (entry.kind == T::full_name()).then(|| foreign::decode(&entry.data).ok());
            Ok(Versioned {
                value: value.flatten().ok_or(StorageError::Unreadable)?.0,
                version: entry.version,
            })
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
    /// its new version. Fields that a newer build stored, and that `T` lacks, are kept.
    pub fn put<T: Described>(
        &mut self,
        character: Entity,
        key: &str,
        value: &T,
        expected: u64,
    ) -> Result<u64, StorageError> {
        let quota = self.quota()?;
        let (id, mut entries, changes) = self.open(character, key, expected)?;
        let (kind, mut data) = (T::full_name(), value.encode_to_vec());
        if let Some(old) = entries.0.get(key).filter(|old| old.kind == kind)
            && (foreign::decode::<T>(&old.data).map_err(|_| StorageError::Unreadable)?).1
        {
            data = foreign::carry::<T>(&old.data, data);
        }
        let version = entries.version(LATEST) + 1;
        let entry = AccountEntry {
            key: key.to_owned(),
            version,
            kind,
            data: data.into(),
        };
        if !entries.has_room(&entry, quota) {
            return Err(StorageError::OverQuota);
        }
        for entry in [entry, empty(LATEST, version)] {
            let old = entries.0.insert(entry.key.clone(), entry.clone());
            changes.note(id, entry, old.is_some());
        }
        Ok(version)
    }

    /// Deletes an entry if it is at version `expected`.
    pub fn remove(
        &mut self,
        character: Entity,
        key: &str,
        expected: u64,
    ) -> Result<(), StorageError> {
        let (id, mut entries, changes) = self.open(character, key, expected)?;
        changes.note(id, empty(key, 0), entries.0.remove(key).is_some());
        Ok(())
    }

    /// Every map counts, since an account takes its entries to any of them.
    fn quota(&self) -> Result<usize, StorageError> {
        let capacities = self.info.game.maps.list().iter().map(|row| row.capacity);
        let max = (MAX_WORLD_BYTES / capacities.fold(1, u32::max) as usize).min(MAX_SECTION_BYTES);
        let StorageQuota(quota) = self.quota.as_deref().copied().unwrap_or_default();
        (quota <= max)
            .then_some(quota)
            .ok_or(StorageError::QuotaTooLarge { max })
    }

    /// What a write changes, if it is allowed.
    fn open(
        &mut self,
        character: Entity,
        key: &str,
        expected: u64,
    ) -> Result<(CharacterId, Mut<'_, AccountEntries>, &mut NewEntries), StorageError> {
        check_entry_key(key)?;
        let found = self.accounts.get_mut(character);
        let (character, entries) = found.map_err(|_| StorageError::NoCharacter)?;
        if !self.saving.is_on() {
            return Err(StorageError::NotSaving);
        }
        let current = entries.version(key);
        if current != expected {
            return Err(StorageError::Conflict { current });
        }
        Ok((character.id(), entries, &mut self.changes))
    }
}

fn empty(key: &str, version: u64) -> AccountEntry {
    AccountEntry {
        key: key.to_owned(),
        version,
        ..AccountEntry::default()
    }
}

fn check_entry_key(key: &str) -> Result<(), StorageError> {
    let is_valid = (1..=MAX_KEY_BYTES).contains(&key.len()) && !key.contains(char::is_control);
    is_valid.then_some(()).ok_or(StorageError::BadKey)
}

/// On every character: its account's entries, by key.
#[derive(Component, Default)]
struct AccountEntries(BTreeMap<String, AccountEntry>);

impl AccountEntries {
    fn version(&self, key: &str) -> u64 {
        self.0.get(key).map_or(0, |entry| entry.version)
    }

    /// An account that is over a lowered quota may still shrink its entries.
    fn has_room(&self, new: &AccountEntry, quota: usize) -> bool {
        let size = |it: &AccountEntry| ENTRY_BYTES + it.key.len() + it.kind.len() + it.data.len();
        let others = (self.0.values()).filter(|it| it.key != new.key && it.key != LATEST);
        others.map(size).sum::<usize>() + size(new) <= quota
            || (self.0.get(&new.key)).is_some_and(|old| size(new) <= size(old))
    }
}

/// What waits for the next commit, with whether the store has each entry.
#[derive(Default)]
struct NewEntries(BTreeMap<(CharacterId, String), (AccountEntry, bool)>);

table_resource!(NewEntries);

impl NewEntries {
    /// Version 0 deletes the entry. One that comes and goes between two commits leaves nothing
    /// behind.
    fn note(&mut self, character: CharacterId, entry: AccountEntry, existed: bool) {
        let slot = (character, entry.key.clone());
        let is_stored = self.0.remove(&slot).map_or(existed, |it| it.1);
        if entry.version != 0 || is_stored {
            self.0.insert(slot, (entry, is_stored));
        }
    }
}

struct StorageHooks;

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.add_hooks(&StorageHooks);
}

impl Hooks for StorageHooks {
    fn build(&self, app: &mut App) {
        app.init_resource::<NewEntries>()
            .register_required_components::<Character, AccountEntries>();
    }

    fn enter(&self, entity: &mut EntityWorldMut, held: &HeldCharacter, _: bool) {
        let by_key = held.account_entries.iter().cloned().map(|entry| {
            // A copy, or each would keep the whole message that it came in alive.
            let data = entry.data.to_vec().into();
            (entry.key.clone(), AccountEntry { data, ..entry })
        });
        if !held.account_entries.is_empty() {
            entity.insert(AccountEntries(by_key.collect()));
        }
    }

    fn add_to_commit(&self, world: &mut World, commit: &mut Commit) {
        let entries = std::mem::take(&mut world.resource_mut::<NewEntries>().0);
        for ((CharacterId(character), _), (entry, _)) in entries {
            let (ledger, entry) = (commit.ledger.get_or_insert_default(), Some(entry));
            ledger.entry_writes.push(EntryWrite { character, entry });
        }
    }
}
