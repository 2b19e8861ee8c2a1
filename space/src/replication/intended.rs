//! The view that a client is meant to have, for a simulation to hold against the one that it has.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use evershard_shared::ids::{CharacterId, NetId};

use super::{Sights, records::Records, registry::Registry};
use crate::{Position, world::Seen};

pub(crate) fn sight_of(world: &World, character: CharacterId) -> Option<BTreeMap<NetId, Seen>> {
    let sight = world.get_resource::<Sights>()?.0.get(&character)?;
    let (records, registry) = (world.resource::<Records>(), world.resource::<Registry>());
    let entities = sight.pairs.iter().flatten().map(|pair| {
        let record = &records.records[pair.record as usize];
        let values = record.values.iter().enumerate();
        let components = values.filter_map(|(position, value)| {
            registry.as_decoded(value.component, record.value_for(pair, position)?)
        });
        let seen = Seen {
            point: world.get::<Position>(record.entity).map(|at| at.point()),
            components: components.collect(),
        };
        (NetId(record.id.id), seen)
    });
    Some(entities.collect())
}
