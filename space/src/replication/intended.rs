//! The view that a client is meant to have, for a simulation to hold against the one that it has.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use evershard_protocol::ids::{CharacterId, NetId};

use super::{Sights, records::Records, registry::Registry, slots::Mark};
use crate::{Position, world::Seen};

pub(crate) fn sight_of(world: &World, character: CharacterId) -> Option<BTreeMap<NetId, Seen>> {
    let mut sights = world.get_resource::<Sights>()?.all.iter().flatten();
    let slots = &sights.find(|sight| sight.character == character)?.slots;
    let (records, registry) = (world.resource::<Records>(), world.resource::<Registry>());
    let entities = slots.chosen(|block| block[Mark::Used]).map(|slot| {
        let record = &records.records[slots.record(slot) as usize];
        let shown = slots.pairs[slot as usize].shown;
        let values = record.values.iter().enumerate();
        let components = values.filter_map(|(position, value)| {
            registry.as_decoded(value.component, record.value_for(shown, position)?)
        });
        let seen = Seen {
            point: world.get::<Position>(record.entity).map(|at| at.point()),
            components: components.collect(),
        };
        (NetId(record.id.id), seen)
    });
    Some(entities.collect())
}
