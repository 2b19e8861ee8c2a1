//! Ghosts, as gameplay reads them. They are no Bevy entities, so no query can match one.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use bevy_ecs::system::SystemParam;
use bytes::Bytes;
use evershard_kernel::prelude::*;
use evershard_protocol::{proto::world::ComponentType, wire::packed::unpack};

use super::{Envelope, messages};
use crate::base::{Cells, Facing, Hitbox, InTeam, Owner, Position, Rewind};

const CELL_SIZE: f32 = 8.0;

/// A read-only copy of an entity that is across a border, as it was a tick or two ago.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Ghost {
    /// Its entity's id, the same in every region.
    pub id: StableId,
    /// Where it is. An obstacle may have no position.
    pub position: Option<Position>,
    /// Which way it points.
    pub facing: Facing,
    /// Whose it is. A character owns itself.
    pub owner: Option<Owner>,
    /// Its team, or else its owner's.
    pub team: Option<InTeam>,
    /// The body that a [shot](crate::base::Hitscan::shot_at_ghosts) can hit.
    pub hitbox: Option<Hitbox>,
    /// Where this region's clients have seen it, if its entity has a `Rewind`.
    pub(crate) rewind: Option<Box<Rewind>>,
    pub(crate) components: Vec<GhostComponent>,
    /// The index of the neighbour that has its entity, and its slot there. `None` while that is not known.
    pub(crate) source: Option<(usize, u32)>,
}

#[derive(Clone, Debug)]
pub(crate) struct GhostComponent {
    pub listed: Arc<ComponentType>,
    /// As clients are sent it.
    pub bytes: Bytes,
}

impl Ghost {
    /// Its `C`, if that is replicated. It is decoded at each call.
    ///
    /// Gameplay can read a component whatever its audience.
    pub fn get<C: Described>(&self) -> Option<C> {
        let GhostComponent { listed, bytes } = self.component::<C>()?;
        C::decode(&*unpack(&listed.packed, bytes).ok()?).ok()
    }

    /// Whether it has a replicated `C`.
    pub fn has<C: Described>(&self) -> bool {
        self.component::<C>().is_some()
    }

    /// Whether it is a player's character.
    pub fn is_character(&self) -> bool {
        self.id.is_character()
    }

    /// The protobuf bytes of a replicated component, by its full name.
    #[cfg(feature = "scripting")]
    pub(crate) fn encoded(&self, name: &str) -> Option<Vec<u8>> {
        let found = self.components.iter().find(|it| it.listed.name == name)?;
        unpack(&found.listed.packed, &found.bytes).ok()
    }

    #[cfg(feature = "scripting")]
    pub(crate) fn has_named(&self, name: &str) -> bool {
        self.components.iter().any(|it| it.listed.name == name)
    }

    fn component<C: Described>(&self) -> Option<&GhostComponent> {
        let is_package = |it: &str| it.trim_end_matches('.') == C::PACKAGE;
        let mut all = self.components.iter();
        all.find(|it| it.listed.name.strip_suffix(C::NAME).is_some_and(is_package))
    }
}

/// The `replication` plugin fills it, by the indexes of its own records.
#[derive(Default)]
pub(crate) struct GhostTable {
    pub by_record: Vec<Option<Ghost>>,
    pub records: BTreeMap<StableId, u32>,
    /// Whether a ghost has ever had a `Rewind`. If not, no tick goes through them for that.
    pub has_rewinds: bool,
    /// Made by a tick's first question.
    pub cells: OnceLock<Cells<u32>>,
}

table_resource!(GhostTable);

impl GhostTable {
    #[inline]
    pub fn at(&self, record: u32) -> Option<&Ghost> {
        self.by_record.get(record as usize)?.as_ref()
    }

    #[inline]
    pub fn at_mut(&mut self, record: u32) -> Option<&mut Ghost> {
        self.by_record.get_mut(record as usize)?.as_mut()
    }

    pub fn get(&self, id: StableId) -> Option<&Ghost> {
        self.at(*self.records.get(&id)?)
    }

    pub fn within(&self, centre: Point, radius: f32) -> impl Iterator<Item = &Ghost> {
        let cells = self.cells.get_or_init(|| {
            let place = |&record: &u32| Some((self.at(record)?.position?.point(), record));
            let mut cells = Cells::default();
            cells.rebuild(CELL_SIZE, self.records.values().filter_map(place));
            cells
        });
        (cells.within(centre, radius)).filter_map(|(_, record)| self.at(record))
    }
}

/// Finds what is across this region's borders, and sends it messages. A world that is no region
/// has no ghosts.
#[derive(SystemParam)]
pub struct Ghosts<'w, 's> {
    table: Option<Res<'w, GhostTable>>,
    commands: Commands<'w, 's>,
}

impl Ghosts<'_, '_> {
    /// Every ghost at most `radius` from `centre`. [`Nearby`](crate::base::Nearby) finds the rest.
    pub fn within(&self, centre: Point, radius: f32) -> impl Iterator<Item = &Ghost> {
        (self.table.iter()).flat_map(move |table| table.within(centre, radius))
    }

    /// The ghost of the entity with this id, if that is across a border and near it.
    pub fn get(&self, id: StableId) -> Option<&Ghost> {
        self.table.as_ref()?.get(id)
    }

    /// Every ghost, by id.
    pub fn iter(&self) -> impl Iterator<Item = &Ghost> {
        (self.table.iter()).flat_map(|table| table.records.values().filter_map(|&it| table.at(it)))
    }

    /// Sends a message to the entity with this id, whether that is here or has a ghost here. It
    /// comes as an [`EntityMessage<T>`](super::EntityMessage) within a tick or two, at most once,
    /// and follows an entity that is crossing. It is not saved, so move value by letter instead.
    pub fn send<T: Described>(&mut self, to: StableId, message: T) {
        let envelope = Envelope::new(to, &message);
        (self.commands).queue(|world: &mut World| messages::post_envelope(world, envelope));
    }
}
