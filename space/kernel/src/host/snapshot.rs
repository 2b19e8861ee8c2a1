//! What a world has, and what has changed in it since some moment.

use std::{any::type_name, collections::BTreeSet};

use bevy_app::AppExit;
use bevy_ecs::{change_detection::Tick, component::ComponentId, prelude::*};

/// The resources in the world, apart from Bevy's own.
///
/// That leaves out message queues, which stay for good: Bevy can unregister one only by its type,
/// and one that is registered twice rotates twice a tick.
pub(super) fn present_resources(world: &World) -> BTreeSet<ComponentId> {
    world
        .iter_resources()
        .filter(|(_, info, _)| !info.name().starts_with("bevy_ecs::"))
        .map(|(id, ..)| id)
        .collect()
}

pub(super) fn changed_since(world: &World, id: ComponentId, since: Tick) -> bool {
    let ticks = world.get_resource_change_ticks_by_id(id);
    ticks.is_some_and(|ticks| ticks.is_changed(since, world.read_change_tick()))
}

/// The message queues that may hold messages of the tick that ran from `start` to `end`.
pub(super) fn queues_written(world: &World, start: Tick, end: Tick) -> BTreeSet<ComponentId> {
    let queue_type = type_name::<Messages<AppExit>>().split_inclusive('<').next();
    let is_newer = |id| {
        let ticks = world.get_resource_change_ticks_by_id(id);
        ticks.is_some_and(|ticks| ticks.is_added(end, world.read_change_tick()))
    };
    world
        .iter_resources()
        .filter(|(_, info, _)| queue_type.is_some_and(|prefix| info.name().starts_with(prefix)))
        .map(|(id, ..)| id)
        .filter(|&id| changed_since(world, id, start) && !is_newer(id))
        .collect()
}

/// The entities spawned after a change tick, apart from those that hold resources.
pub(super) fn spawned_since(world: &World, since: Tick) -> Vec<Entity> {
    let now = world.read_change_tick();
    world
        .iter_entities()
        .filter(|entity| entity.spawn_tick().is_newer_than(since, now))
        .filter(|entity| !entity.contains::<bevy_ecs::resource::IsResource>())
        .map(|entity| entity.id())
        .collect()
}
