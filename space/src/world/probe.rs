//! A simulation's look into each world, after its plugins have run.

use std::{collections::BTreeMap, sync::Arc};

use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::{AccountId, CharacterId, Epoch, NetId, WorldId},
    terrain::Point,
};

use super::HostedWorld;
use crate::{basics::stable_id::IdRegistry, replication::sight_of};

/// Is shown every tick of every world.
pub type Probe = Arc<dyn Fn(Ticked<'_>) + Send + Sync>;

/// A world whose plugins have just run. Those who leave in this tick are still in it.
#[allow(missing_docs)]
pub struct Ticked<'a> {
    pub id: WorldId,
    pub epoch: Epoch,
    pub tick: u64,
    pub world: &'a mut World,
    pub occupants: Vec<Occupancy>,
}

/// A character in a world.
#[allow(missing_docs)]
pub struct Occupancy {
    pub account: AccountId,
    pub character: CharacterId,
    pub entity: Entity,
    /// The login number and resume attempt of its connection, if it has one.
    pub connection: Option<(u64, u32)>,
}

/// What one client is meant to have of one entity.
#[derive(Clone)]
pub struct Seen {
    /// Where it is.
    pub point: Option<Point>,
    /// Protobuf bytes, by full name.
    pub components: BTreeMap<String, Vec<u8>>,
}

impl Ticked<'_> {
    /// What clients know an entity by.
    pub fn id_of(&self, entity: Entity) -> Option<NetId> {
        Some(NetId(self.world.resource::<IdRegistry>().id_of(entity)?.id))
    }

    /// The view that a character's client is meant to have, if it has a client.
    pub fn sight(&self, character: CharacterId) -> Option<BTreeMap<NetId, Seen>> {
        sight_of(self.world, character)
    }
}

impl HostedWorld {
    pub(super) fn show_to_probe(&mut self, tick: u64) {
        if let Some(probe) = &self.game_spec.probe {
            probe(Ticked {
                id: self.info().id(),
                epoch: self.epoch,
                tick,
                occupants: self.seats.occupancies().collect(),
                world: &mut self.world,
            });
        }
    }
}
