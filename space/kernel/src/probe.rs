//! A simulation's look into each world, after its plugins have run.

use std::sync::Arc;

use bevy_ecs::prelude::*;
use evershard_protocol::ids::{AccountId, CharacterId, Epoch, NetId, WorldId};

use crate::stable_id::IdRegistry;

/// Is shown every tick of every world but a scratch one.
pub type Probe = Arc<dyn Fn(Ticked<'_>) + Send + Sync>;

/// A world whose plugins have just run. Those who leave in this tick are still in it.
pub struct Ticked<'a> {
    pub id: WorldId,
    pub epoch: Epoch,
    pub tick: u64,
    /// The `seq` of the commit that was cut in this tick, if one was. It has all that came before.
    pub commit: Option<u64>,
    pub world: &'a mut World,
    pub occupants: Vec<Occupancy>,
}

/// A character in a world.
pub struct Occupancy {
    pub account: AccountId,
    pub character: CharacterId,
    pub entity: Entity,
    /// The login number and resume attempt of its connection, if it has one.
    pub connection: Option<(u64, u32)>,
}

impl Ticked<'_> {
    /// What clients know an entity by.
    pub fn id_of(&self, entity: Entity) -> Option<NetId> {
        Some(NetId(self.world.resource::<IdRegistry>().id_of(entity)?.id))
    }
}
