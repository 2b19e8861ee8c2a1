//! Copies what changed in the world into the records.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bevy_ecs::{prelude::*, system::BoxedSystem};
use evershard_protocol::{proto::Described, wire::packed::pack};

use super::{
    Audience, AudienceOf, ComponentRules, InTeam, Priority,
    records::{Records, Relations},
    registry::Registry,
};
use crate::{
    basics::{
        Character, Owner, WorldInfo,
        stable_id::{IdRegistry, Identified, identify},
    },
    plugin_host::guarded,
    world::Blame,
};

/// The largest replicated value or RPC. A plugin that exceeds it is treated as if it had panicked.
pub(super) const MAX_VALUE_BYTES: usize = 2 << 20;
/// How long a value below its threshold has to rest before it is sent all the same.
const SETTLING: Duration = Duration::from_millis(500);

/// What a throttle remembers of one entity.
struct Throttled<C> {
    sent: C,
    sent_tick: u64,
    /// When it last changed, if the latest value is held back.
    held_since: Option<u64>,
}

/// The system that encodes each changed `C`.
pub(super) fn collector<C: Component + Described>(
    id: u32,
    plugin: String,
    rules: Arc<ComponentRules<C>>,
) -> BoxedSystem {
    let mut throttled: BTreeMap<Entity, Throttled<C>> = BTreeMap::new();
    let mut due: Vec<Entity> = Vec::new();
    let system = move |values: Query<(&C, Option<&AudienceOf<C>>)>,
                       changed: Query<Entity, Changed<C>>,
                       redirected: Query<Entity, Changed<AudienceOf<C>>>,
                       mut removed: RemovedComponents<C>,
                       mut undirected: RemovedComponents<AudienceOf<C>>,
                       info: Res<WorldInfo>,
                       mut records: ResMut<Records>,
                       mut blame: ResMut<Blame>| {
        for entity in removed.read().filter(|&entity| !values.contains(entity)) {
            throttled.remove(&entity);
            records.remove_value(entity, id);
        }
        due.extend(&changed);
        if rules.threshold.is_some() || !rules.interval.is_zero() {
            throttle(&rules, &info, &mut throttled, &mut due, |entity| {
                values.get(entity).ok().map(|(value, _)| value)
            });
        }
        let audience = |own: Option<&AudienceOf<C>>| own.map_or(rules.audience, |own| own.audience);
        for (entity, (value, own)) in due
            .drain(..)
            .filter_map(|entity| Some((entity, values.get(entity).ok()?)))
        {
            let mut bytes = value.encode_to_vec();
            if !rules.packed.is_empty() {
                bytes = pack(&rules.packed, &bytes).expect("prost wrote these bytes");
            }
            if bytes.len() > MAX_VALUE_BYTES {
                blame.on(
                    &plugin,
                    format!(
                        "a {} has {} bytes; the limit is {MAX_VALUE_BYTES}",
                        C::NAME,
                        bytes.len()
                    ),
                );
            } else if let Err(error) = records.set_value(entity, id, audience(own), bytes) {
                blame.on(&plugin, format!("a {} is one too many: {error}", C::NAME));
            }
        }
        for entity in redirected.iter().chain(undirected.read()) {
            if let Ok((_, own)) = values.get(entity) {
                records.set_audience(entity, id, audience(own));
            }
        }
    };
    Box::new(IntoSystem::into_system(system))
}

/// Replaces the entities that changed by those whose values are to be sent now.
fn throttle<'a, C: Clone + 'a>(
    rules: &ComponentRules<C>,
    info: &WorldInfo,
    throttled: &mut BTreeMap<Entity, Throttled<C>>,
    entities: &mut Vec<Entity>,
    value_of: impl Fn(Entity) -> Option<&'a C>,
) {
    let (tick, interval, settling) = (
        info.tick(),
        info.ticks_in(rules.interval),
        info.ticks_in(SETTLING),
    );
    entities.retain(
        |&entity| match (throttled.get_mut(&entity), value_of(entity)) {
            (Some(known), _) => {
                known.held_since = Some(tick);
                false
            }
            (None, Some(first)) => throttled
                .insert(
                    entity,
                    Throttled {
                        sent: first.clone(),
                        sent_tick: tick,
                        held_since: None,
                    },
                )
                .is_none(),
            (None, None) => false,
        },
    );
    for (&entity, known) in throttled {
        if let Some(changed) = known.held_since
            && tick - known.sent_tick >= interval
            && let Some(value) = value_of(entity)
            && (tick - changed >= settling
                || rules
                    .threshold
                    .is_none_or(|differs| differs(&known.sent, value)))
        {
            *known = Throttled {
                sent: value.clone(),
                sent_tick: tick,
                held_since: None,
            };
            entities.push(entity);
        }
    }
}

/// Notes the despawned, runs every collector, and names the entities that are new.
pub(super) fn components(
    world: &mut World,
    state: &mut bevy_ecs::system::SystemState<(
        RemovedComponents<Identified>,
        Query<Entity, Added<Audience>>,
        ResMut<Records>,
    )>,
) -> Result {
    // First, so that a despawned entity's record keeps its audiences for this tick's calls.
    let (mut despawned, gated, mut records) = state.get_mut(world)?;
    for entity in despawned.read() {
        if let Some(index) = records.find(entity) {
            records.bury(index);
        }
    }
    for entity in &gated {
        records.find_or_add(entity);
    }

    let mut collectors = std::mem::take(&mut world.resource_mut::<Registry>().collectors);
    for collector in &mut collectors {
        // It runs the game's own throttle.
        let collected = guarded(|| {
            collector
                .system
                .run((), world)
                .map_err(|error| error.to_string())
        });
        if let Err(message) = collected.flatten() {
            world
                .resource_mut::<Blame>()
                .on(collector.plugin(), message);
        }
    }
    world.resource_mut::<Registry>().collectors = collectors;

    let tick = world.resource::<WorldInfo>().tick();
    for index in world.resource::<Records>().new.clone() {
        let id = identify(
            world,
            world.resource::<Records>().records[index as usize].entity,
        );
        world.resource_mut::<Records>().name(index, id, tick);
    }
    Ok(())
}

/// Follows owners, teams, entities' own audiences and priorities.
pub(super) fn relations(
    all: Query<(
        Option<&Owner>,
        Option<&InTeam>,
        Option<&Audience>,
        Option<&Priority>,
    )>,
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
    let touched = changed
        .iter()
        .chain(removed.0.read())
        .chain(removed.1.read())
        .chain(removed.2.read());
    let touched = touched.chain(teamless.iter().copied());
    let mut stale: Vec<u32> = touched
        .filter_map(|entity| records.find(entity))
        .chain(records.new.iter().copied())
        .collect();
    let team_of = |owner: Option<&Owner>, team: Option<&InTeam>| {
        team.or_else(|| all.get(ids.entity(owner?.0)?).ok()?.1)
            .cloned()
    };
    // What a character owns follows it from team to team.
    if !teamless.is_empty() || !joined_team.is_empty() {
        stale.extend((0..).zip(&records.records).filter_map(|(index, record)| {
            let (owner, team, ..) = record
                .relations
                .owner
                .and_then(|_| all.get(record.entity).ok())?;
            (team_of(owner, team) != record.relations.team).then_some(index)
        }));
    }
    for index in stale {
        let record = &mut records.records[index as usize];
        if let Ok((owner, team, gate, priority)) = all.get(record.entity) {
            record.relations = Relations {
                owner: owner.map(|owner| owner.0),
                team: team_of(owner, team),
                gate: gate.copied(),
            };
            // Above zero, so that nothing starves.
            record.weight = priority
                .map(|priority| priority.0)
                .filter(|weight| !weight.is_nan())
                .map_or(1.0, |weight| weight.clamp(0.01, 1e4));
            records.unsettle(index);
        }
    }
}
