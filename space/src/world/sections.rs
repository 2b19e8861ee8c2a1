//! Saved state as the store has it: named bytes, which the host commits without reading.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bevy_ecs::{
    entity_disabling::DefaultQueryFilters, lifecycle::HookContext, prelude::*, world::DeferredWorld,
};
use bytes::Bytes;
use evershard_protocol::proto::store::{HeldCharacter, Section};

use crate::{
    basics::{Character, stable_id::Identified},
    plugin_host::Declarations,
};

/// The sections of a character or a saved entity, known to a running plugin or not.
#[derive(Component, Default)]
#[component(on_remove = forget)]
pub(crate) struct Sections {
    stored: BTreeMap<String, Stored>,
    /// Written or removed since the last commit.
    dirty: BTreeSet<String>,
    /// A character's summary, if it is yet to be committed.
    pub summary: Option<Bytes>,
}

/// The sections of the world's resources.
#[derive(Resource, Default)]
pub(crate) struct WorldSections(pub Sections);

/// Marks an entity whose sections have not been turned into components yet.
#[derive(Component)]
pub(crate) struct Unrestored;

/// Saved entities that have gone since the last commit.
#[derive(Resource, Default)]
pub(crate) struct Forgotten(pub BTreeSet<u64>);

/// Decides whether a character may be in the world, from what the store has of it.
#[derive(Clone)]
pub(crate) struct EntryCheck(
    pub Arc<dyn Fn(&World, &HeldCharacter) -> Result<(), String> + Send + Sync>,
);

/// Decides whether the running plugins can work with what the store has of the world itself.
pub(crate) struct WorldCheck(pub fn(&World) -> Result<(), String>);

#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub version: u32,
    pub data: Bytes,
    pub care: Care,
}

/// What overwriting a section has to respect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Care {
    None,
    /// It has fields that this build does not know.
    ForeignFields,
}

impl Sections {
    pub fn loaded(sections: Vec<Section>) -> Self {
        let stored = sections.into_iter().map(
            |Section {
                 name,
                 version,
                 data,
             }| {
                // A copy, or each section would keep the whole message that it came in alive.
                let data = Bytes::copy_from_slice(&data);
                (
                    name,
                    Stored {
                        version,
                        data,
                        care: Care::None,
                    },
                )
            },
        );
        Self {
            stored: stored.collect(),
            ..Self::default()
        }
    }

    pub fn get(&self, name: &str) -> Option<&Stored> {
        self.stored.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.stored.keys().map(String::as_str)
    }

    pub fn take_care(&mut self, name: &str, care: Care) {
        if let Some(stored) = self.stored.get_mut(name) {
            stored.care = care;
        }
    }

    pub fn write(&mut self, name: &str, version: u32, data: Vec<u8>) {
        match self.stored.get_mut(name) {
            Some(stored) if stored.version == version && stored.data == data => return,
            Some(stored) => (stored.version, stored.data) = (version, data.into()),
            None => {
                let stored = Stored {
                    version,
                    data: data.into(),
                    care: Care::None,
                };
                self.stored.insert(name.to_owned(), stored);
            }
        }
        self.dirty.insert(name.to_owned());
    }

    pub fn remove(&mut self, name: &str) {
        if self.stored.remove(name).is_some() {
            self.dirty.insert(name.to_owned());
        }
    }

    pub fn is_dirty(&self) -> bool {
        !self.dirty.is_empty() || self.summary.is_some()
    }

    /// The sections to write, and the names to remove.
    pub fn take_changes(&mut self) -> (Vec<Section>, Vec<String>) {
        let (mut written, mut removed) = (Vec::new(), Vec::new());
        for name in std::mem::take(&mut self.dirty) {
            match self.stored.get(&name) {
                Some(stored) => written.push(stored.to_section(name)),
                None => removed.push(name),
            }
        }
        (written, removed)
    }

    pub fn all(&self) -> Vec<Section> {
        self.stored
            .iter()
            .map(|(name, stored)| stored.to_section(name.clone()))
            .collect()
    }
}

impl Stored {
    fn to_section(&self, name: String) -> Section {
        Section {
            name,
            version: self.version,
            data: self.data.clone(),
        }
    }
}

/// The error names the first section that a running plugin cannot read.
pub(super) fn check_world(world: &World) -> Result<(), String> {
    let mut checks = world.resource::<Declarations>().iter::<WorldCheck>();
    checks.try_for_each(|(_, WorldCheck(check))| check(world))
}

/// The queries that `make` creates match disabled entities too, whichever component disables them.
pub(crate) fn including_disabled<T>(world: &mut World, make: impl FnOnce(&mut World) -> T) -> T {
    let filters = std::mem::replace(&mut *world.resource_mut(), DefaultQueryFilters::empty());
    let made = make(world);
    *world.resource_mut::<DefaultQueryFilters>() = filters;
    made
}

fn forget(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    // Its last changes would be lost while others' were saved. The host takes `Character` off first.
    assert!(
        world.get::<Character>(entity).is_none(),
        "a character was despawned or cleared; use `WorldControl::kick` to send one away"
    );
    if let Some(id) = world
        .get::<Identified>(entity)
        .map(|identified| identified.0)
        && !id.is_character()
    {
        world.resource_mut::<Forgotten>().0.insert(id.id);
    }
}
