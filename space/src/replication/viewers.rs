//! Who had an entity in view at the end of the last tick.

use bevy_ecs::prelude::*;

use super::{
    records::Records,
    sight::{Sight, Sights},
    slots::Mark,
};

pub(crate) fn sees(world: &World, character: Entity, subject: Entity) -> bool {
    sights(world).any(|sight| sight.entity == character && has(world, sight, subject))
}

/// The characters that see it.
pub(crate) fn viewers_of(world: &World, subject: Entity) -> Vec<Entity> {
    let seeing = sights(world).filter(|sight| has(world, sight, subject));
    seeing.map(|sight| sight.entity).collect()
}

fn sights(world: &World) -> impl Iterator<Item = &Sight> {
    let sights = world.get_resource::<Sights>().into_iter();
    sights.flat_map(|sights| sights.all.iter().flatten())
}

fn has(world: &World, sight: &Sight, subject: Entity) -> bool {
    let record = (world.get_resource::<Records>()).and_then(|records| records.find(subject));
    let slot = record.and_then(|record| sight.slots.find(record));
    slot.is_some_and(|slot| sight.slots.has(slot, Mark::Used))
}
