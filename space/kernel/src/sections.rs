//! Saved state as the store has it: named bytes, which the kernel commits without reading.

use std::collections::{BTreeMap, BTreeSet};

use bevy_ecs::{
    entity_disabling::DefaultQueryFilters, lifecycle::HookContext, prelude::*, world::DeferredWorld,
};
use bytes::Bytes;
use evershard_protocol::proto::store::{CharacterWrite, EntityWrite, Section};

use crate::{
    Character,
    stable_id::{Identified, StableId},
    table_resource,
};

/// The sections of a character or a saved entity, known to a running plugin or not.
#[derive(Component, Default)]
#[component(on_remove = forget)]
pub struct Sections {
    stored: BTreeMap<String, Stored>,
    /// Written or removed since the last commit.
    dirty: BTreeSet<String>,
    /// A character's summary, if it is yet to be committed.
    pub summary: Option<Bytes>,
    /// The store still has the character's creation data or arrival point.
    pub(crate) has_entry_data: bool,
    /// The character has been saved since it entered, so the store can forget those.
    pub is_settled: bool,
}

/// The sections of the world's resources.
#[derive(Default)]
pub struct WorldSections {
    pub own: Sections,
    /// Saved entities that have gone since the last commit.
    pub(crate) forgotten: BTreeSet<u64>,
}

table_resource!(WorldSections);

/// Marks an entity whose sections have not been turned into components yet.
#[derive(Component)]
#[component(storage = "SparseSet")]
pub struct Unrestored;

#[derive(Clone, Debug, Default)]
pub struct Stored {
    pub version: u32,
    pub data: Bytes,
    /// It has fields that this build does not know, which a write must keep.
    pub has_foreign_fields: bool,
}

impl Sections {
    pub fn loaded(sections: &[Section]) -> Self {
        let mut loaded = Self::default();
        for Section {
            name,
            version,
            data,
        } in sections
        {
            // A copy, or each section would keep the whole message that it came in alive.
            loaded.write(name, *version, data.to_vec());
        }
        loaded.dirty.clear();
        loaded
    }

    pub fn get(&self, name: &str) -> Option<&Stored> {
        self.stored.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.stored.keys().map(String::as_str)
    }

    pub fn note_foreign_fields(&mut self, name: &str, has_some: bool) {
        if let Some(stored) = self.stored.get_mut(name) {
            stored.has_foreign_fields = has_some;
        }
    }

    pub fn write(&mut self, name: &str, version: u32, data: Vec<u8>) {
        if (self.get(name)).is_none_or(|old| old.version != version || old.data != data) {
            let stored = self.stored.entry(name.to_owned()).or_default();
            (stored.version, stored.data) = (version, data.into());
            self.dirty.insert(name.to_owned());
        }
    }

    pub fn remove(&mut self, name: &str) {
        if self.stored.remove(name).is_some() {
            self.dirty.insert(name.to_owned());
        }
    }

    pub(crate) fn is_dirty(&self) -> bool {
        !self.dirty.is_empty()
    }

    /// For sections that are saved in some other way. Returns whether any had changed.
    pub fn mark_saved(&mut self) -> bool {
        !std::mem::take(&mut self.dirty).is_empty()
    }

    /// Has the next commit write them all.
    pub fn mark_unsaved(&mut self) {
        self.dirty.extend(self.stored.keys().cloned());
    }

    pub fn all(&self) -> Vec<Section> {
        self.names().filter_map(|name| self.section(name)).collect()
    }

    pub(crate) fn take_character_write(&mut self, character: u64) -> Option<CharacterWrite> {
        let settled = self.is_settled && std::mem::take(&mut self.has_entry_data);
        (settled || !self.dirty.is_empty() || self.summary.is_some()).then(|| {
            let ((sections, removed), summary) = (self.take_changes(), self.summary.take());
            CharacterWrite {
                character,
                sections,
                removed,
                summary,
                settled,
            }
        })
    }

    pub(crate) fn take_entity_write(&mut self, entity: u64) -> Option<EntityWrite> {
        (!self.dirty.is_empty()).then(|| {
            let (sections, removed) = self.take_changes();
            EntityWrite {
                entity,
                sections,
                removed,
                despawned: false,
            }
        })
    }

    /// The sections to write, and the names to remove.
    fn take_changes(&mut self) -> (Vec<Section>, Vec<String>) {
        let (mut written, mut removed) = (Vec::new(), Vec::new());
        for name in std::mem::take(&mut self.dirty) {
            match self.section(&name) {
                Some(section) => written.push(section),
                None => removed.push(name),
            }
        }
        (written, removed)
    }

    fn section(&self, name: &str) -> Option<Section> {
        self.get(name).map(|stored| Section {
            name: name.to_owned(),
            version: stored.version,
            data: stored.data.clone(),
        })
    }
}

/// The queries that `make` creates match disabled entities too, whichever component disables them.
pub fn including_disabled<T>(world: &mut World, make: impl FnOnce(&mut World) -> T) -> T {
    let filters = std::mem::replace(&mut *world.resource_mut(), DefaultQueryFilters::empty());
    let made = make(world);
    *world.resource_mut::<DefaultQueryFilters>() = filters;
    made
}

/// Has the next commit delete what the world has saved of an entity, before it writes anything.
pub fn forget_saved(world: &mut World, id: StableId) {
    world
        .resource_mut::<WorldSections>()
        .forgotten
        .insert(id.id);
}

fn forget(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    // Its last changes would be lost while others' were saved. A release takes `Character` off first.
    assert!(
        world.get::<Character>(entity).is_none(),
        "a character was despawned or cleared; use `WorldControl::kick` to send one away"
    );
    if let Some(&Identified(id)) = world.get(entity)
        && !id.is_character()
    {
        world
            .resource_mut::<WorldSections>()
            .forgotten
            .insert(id.id);
    }
}
