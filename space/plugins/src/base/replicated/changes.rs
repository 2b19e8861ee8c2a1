//! Finds and encodes the values of one replicated component that are to be sent.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bevy_ecs::system::BoxedSystem;
use evershard_kernel::prelude::*;
use evershard_protocol::{proto::world::PackedField, wire::packed::pack};
use prost_reflect::MessageDescriptor;

use super::{Audience, AudienceOf};

/// How long a value below its threshold has to rest before it is sent all the same.
const SETTLING: Duration = Duration::from_millis(500);

/// A system that returns what has changed since it last ran.
type Collector = BoxedSystem<(), Vec<(Entity, ComponentChange)>>;

/// A replicated component, with its Rust type erased.
#[derive(Clone)]
pub(crate) struct ComponentType {
    pub descriptor: MessageDescriptor,
    pub packed: Vec<PackedField>,
    pub plugin: String,
    pub make_collector: Arc<dyn Fn() -> Collector + Send + Sync>,
}

pub(crate) enum ComponentChange {
    Set(Audience, Vec<u8>),
    Audience(Audience),
    Removed,
}

/// How often a component's values are sent.
pub(super) struct Throttle<C> {
    pub interval: Duration,
    pub threshold: Option<fn(&C, &C) -> bool>,
}

/// What a throttle remembers of one entity.
struct Throttled<C> {
    sent: C,
    sent_tick: u64,
    /// When it last changed, if the latest value is held back.
    held_since: Option<u64>,
}

pub(super) fn collector<C: Component + Described>(
    usual: Audience,
    packed: Vec<PackedField>,
    throttle: Throttle<C>,
) -> Collector {
    let mut throttled = BTreeMap::new();
    let system = move |values: Query<(&C, Option<&AudienceOf<C>>)>,
                       changed: Query<Entity, Changed<C>>,
                       redirected: Query<Entity, Changed<AudienceOf<C>>>,
                       mut removed: RemovedComponents<C>,
                       mut undirected: RemovedComponents<AudienceOf<C>>,
                       info: Res<WorldInfo>| {
        let mut changes = Vec::new();
        for entity in removed.read().filter(|&entity| !values.contains(entity)) {
            throttled.remove(&entity);
            changes.push((entity, ComponentChange::Removed));
        }
        let get = |entity| {
            let (value, own) = values.get(entity).ok()?;
            Some((entity, value, own.map_or(usual, |own| own.audience)))
        };
        let mut due: Vec<_> = changed.iter().collect();
        if throttle.threshold.is_some() || !throttle.interval.is_zero() {
            due = throttle.select(&info, &mut throttled, due, |it| Some(get(it)?.1));
        }
        for (entity, value, audience) in due.into_iter().filter_map(get) {
            let mut bytes = value.encode_to_vec();
            if !packed.is_empty() {
                bytes = pack(&packed, &bytes).expect("prost wrote these bytes");
            }
            changes.push((entity, ComponentChange::Set(audience, bytes)));
        }
        for (entity, _, audience) in redirected.iter().chain(undirected.read()).filter_map(get) {
            changes.push((entity, ComponentChange::Audience(audience)));
        }
        changes
    };
    Box::new(IntoSystem::into_system(system))
}

impl<C: Clone> Throttle<C> {
    /// Given the entities that changed, returns those whose values are to be sent now.
    fn select<'a>(
        &self,
        info: &WorldInfo,
        throttled: &'a mut BTreeMap<Entity, Throttled<C>>,
        changed: Vec<Entity>,
        value_of: impl Fn(Entity) -> Option<&'a C>,
    ) -> Vec<Entity> {
        let (tick, mut due) = (info.tick(), Vec::new());
        let (interval, settling) = (info.ticks_in(self.interval), info.ticks_in(SETTLING));
        let sent_now = |value: &C| Throttled {
            sent: value.clone(),
            sent_tick: tick,
            held_since: None,
        };
        for entity in changed {
            if let Some(known) = throttled.get_mut(&entity) {
                known.held_since = Some(tick);
            } else if let Some(first) = value_of(entity) {
                throttled.insert(entity, sent_now(first));
                due.push(entity);
            }
        }
        for (&entity, known) in throttled {
            if let Some(changed) = known.held_since
                && tick - known.sent_tick >= interval
                && let Some(value) = value_of(entity)
                && (tick - changed >= settling
                    || (self.threshold).is_none_or(|differs| differs(&known.sent, value)))
            {
                *known = sent_now(value);
                due.push(entity);
            }
        }
        due
    }
}
