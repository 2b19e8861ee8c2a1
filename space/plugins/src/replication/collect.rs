//! Copies what changed in the world into the records.

use bevy_ecs::system::SystemState;
use evershard_protocol::wire::MAX_VALUE_BYTES;

use super::{
    hot::GONE,
    records::{NOBODY, Records, Relations},
    registry::Registry,
};
use crate::prelude::*;

/// Notes the despawned, runs every collector, and names the entities that are new.
pub(super) fn components(
    world: &mut World,
    state: &mut SystemState<(
        RemovedComponents<Identified>,
        Query<Entity, Added<Audience>>,
        ResMut<Records>,
    )>,
) -> Result {
    // First, so that a despawned entity's record keeps its audiences for this tick's calls.
    let (mut despawned, gated, mut records) = state.get_mut(world)?;
    for entity in despawned.read() {
        if let Some(index) = records.find(entity) {
            records.mark_despawned(index);
        }
    }
    records.empty_new();
    for entity in &gated {
        records.find_or_add(entity);
    }

    let tick = world.resource::<WorldInfo>().tick();
    let mut collectors = std::mem::take(&mut world.resource_mut::<Registry>().collectors);
    for collector in &mut collectors {
        // It runs the game's own throttle.
        let changes = guarded(|| collector.system.run((), world).map_err(Rejection::new));
        let applied = changes
            .map_err(Rejection::new)
            .flatten()
            .and_then(|changes| {
                let (mut records, name) = (
                    world.resource_mut::<Records>(),
                    collector.component.descriptor.name(),
                );
                (changes.into_iter())
                    .try_for_each(|it| apply(&mut records, collector.id, name, it, tick))
            });
        if let Err(Rejection(message)) = applied {
            (world.resource_mut::<Blame>()).on(&collector.component.plugin, message);
        }
    }
    world.resource_mut::<Registry>().collectors = collectors;

    for index in world.resource::<Records>().new.clone() {
        let entity = world.resource::<Records>().records[index as usize].entity;
        let id = identify(world, entity);
        world.resource_mut::<Records>().name(index, id, tick);
    }
    Ok(())
}

fn apply(
    records: &mut Records,
    id: u32,
    name: &str,
    (entity, change): (Entity, ComponentChange),
    tick: u64,
) -> Result<(), Rejection> {
    let index = match change {
        ComponentChange::Set(..) => records.find_or_add(entity),
        _ => records.find(entity).unwrap_or(NOBODY),
    };
    match change {
        ComponentChange::Set(_, bytes) if bytes.len() > MAX_VALUE_BYTES => {
            let bytes = bytes.len();
            return Err(
                format!("a {name} has {bytes} bytes; the limit is {MAX_VALUE_BYTES}").into(),
            );
        }
        ComponentChange::Set(audience, bytes) => (records
            .set_value(index, id, audience, bytes, tick))
        .map_err(|error| format!("a {name} is one too many: {error}"))?,
        ComponentChange::Audience(new) => records.edit_value(index, id, |it| it.audience = new),
        ComponentChange::Removed => records.edit_value(index, id, |it| it.bytes = None),
    }
    Ok(())
}

/// Follows owners, teams, entities' own audiences and priorities.
pub(super) fn relations(
    all: Query<(Option<&Owner>, Option<&InTeam>, Option<&Audience>)>,
    priorities: Query<&Priority>,
    changed: Query<
        Entity,
        Or<(
            Changed<Owner>,
            Changed<InTeam>,
            Changed<Audience>,
            Changed<Priority>,
        )>,
    >,
    mut removed: (
        RemovedComponents<Owner>,
        RemovedComponents<Audience>,
        RemovedComponents<Priority>,
    ),
    (joined_team, mut left_team): (
        Query<(), (Changed<InTeam>, With<Character>)>,
        RemovedComponents<InTeam>,
    ),
    ids: Res<IdRegistry>,
    mut records: ResMut<Records>,
) {
    let teamless: Vec<Entity> = left_team.read().collect();
    let removed = (removed.0.read().chain(removed.1.read())).chain(removed.2.read());
    let touched = (changed.iter().chain(removed)).chain(teamless.iter().copied());
    let touched = touched.filter_map(|entity| records.find(entity));
    let mut stale: Vec<u32> = touched.chain(records.new.iter().copied()).collect();
    let team_of = |records: &Records, owner: Option<&Owner>, team: Option<&InTeam>| {
        let of_owner = |&Owner(id): &Owner| match ids.entity(id) {
            Some(entity) => all.get(entity).ok()?.1.cloned(),
            None => {
                let ghost = records
                    .find_id(id)
                    .filter(|&it| records.hot.is_ghost[it as usize] && !records.hot.is(it, GONE));
                records.records[ghost? as usize].relations.team.clone()
            }
        };
        team.cloned().or_else(|| of_owner(owner?))
    };
    // What a character owns follows it from team to team.
    if std::mem::take(&mut records.teams_changed) || !teamless.is_empty() || !joined_team.is_empty()
    {
        stale.extend((0..).zip(&records.records).filter_map(|(index, record)| {
            let (owner, team, _) =
                (record.relations.owner).and_then(|_| all.get(record.entity).ok())?;
            (team_of(&records, owner, team) != record.relations.team).then_some(index)
        }));
    }
    for index in stale {
        if let Ok((owner, team, gate)) = all.get(records.records[index as usize].entity) {
            let team = team_of(&records, owner, team);
            let record = &mut records.records[index as usize];
            record.relations = Relations {
                owner: owner.map(|owner| owner.0),
                team,
                gate: gate.copied(),
            };
            // Above zero, so that nothing starves.
            let priority = priorities
                .get(record.entity)
                .ok()
                .filter(|it| !it.0.is_nan());
            record.weight = priority.map_or(1.0, |it| it.0.clamp(0.01, 1e4));
            records.unsettle(index);
        }
    }
}
