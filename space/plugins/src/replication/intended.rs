//! What clients had in view at the end of the last tick.

use std::collections::BTreeMap;

use evershard_protocol::{ids::NetId, wire::packed::unpack};

use super::{
    records::{Records, Relations},
    registry::Registry,
    slots::Mark,
    view::{ClientView, ClientViews},
};
use crate::prelude::*;

/// What one client is meant to have of one entity.
#[derive(Clone)]
pub struct Seen {
    /// Where it is.
    pub point: Option<Point>,
    /// Protobuf bytes, by full name.
    pub components: BTreeMap<String, Vec<u8>>,
}

pub(super) fn viewers(world: &World, subject: Entity, only: Option<Entity>) -> Vec<Entity> {
    let record = world.resource::<Records>().find(subject);
    let sees = |view: &&ClientView| {
        only.is_none_or(|it| it == view.entity)
            && record.is_some_and(|it| view.slots.find(it).is_some())
    };
    let views = world.resource::<ClientViews>().all.iter().flatten();
    views.filter(sees).map(|view| view.entity).collect()
}

/// The audience of an entity's component, by its full name, with the owner and the team that it goes by.
pub fn audience_of(
    world: &World,
    entity: Entity,
    component: &str,
) -> Option<(Audience, Option<StableId>, Option<InTeam>)> {
    let (records, registry) = (
        world.get_resource::<Records>()?,
        world.get_resource::<Registry>()?,
    );
    let id = registry
        .component_types()
        .find(|it| it.name == component)?
        .id;
    let record = &records.records[records.find(entity)? as usize];
    let value = record.values.iter().find(|it| it.component == id)?;
    let Relations { owner, team, gate } = record.relations.clone();
    Some((
        gate.filter(|_| matches!(value.audience, Audience::InRange | Audience::Everyone))
            .unwrap_or(value.audience),
        owner,
        team,
    ))
}

/// The view that a character's client is meant to have, for a simulation to compare with its own.
pub fn intended_view(world: &World, character: CharacterId) -> Option<BTreeMap<NetId, Seen>> {
    let mut views = world.get_resource::<ClientViews>()?.all.iter().flatten();
    let slots = &views.find(|view| view.character == character)?.slots;
    let (records, registry) = (world.resource::<Records>(), world.resource::<Registry>());
    let entities = slots.chosen(|block| block[Mark::Used]).map(|slot| {
        let record = &records.records[slots.record(slot) as usize];
        let shown = slots.pairs[slot as usize].shown;
        let values = record.values.iter().enumerate();
        let components = values.filter_map(|(position, value)| {
            let component = registry.component(value.component)?;
            let bytes = unpack(&component.packed, record.value_for(shown, position)?).ok()?;
            Some((component.descriptor.full_name().to_owned(), bytes))
        });
        let seen = Seen {
            point: match records.hot.is_ghost[slots.record(slot) as usize] {
                true => records.hot.point(slots.record(slot)),
                false => world.get::<Position>(record.entity).map(|at| at.point()),
            },
            components: components.collect(),
        };
        (NetId(record.id.id), seen)
    });
    Some(entities.collect())
}
