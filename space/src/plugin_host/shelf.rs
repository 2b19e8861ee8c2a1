//! Keeps a build from destroying the value of an existing resource.
//!
//! A resource of unknown type cannot be copied, and hiding it beforehand would break the builds
//! that read it. So an observer interrupts a build that is about to replace one; the resource
//! moves to the shelf, and the build begins again.
//!
//! This is the one place that unwinds without a panic. Bevy 0.20 gives safe code no other way to
//! stop an insertion, or to take a value of unknown type out of a world without dropping it.

use std::{
    collections::{BTreeMap, BTreeSet},
    panic::resume_unwind,
};

use bevy_ecs::{
    component::ComponentId,
    lifecycle::{DiscardEvent, InsertEvent},
    prelude::*,
    resource::IsResource,
};

use super::{fault::catch, nesting::Nesting};

/// The entities of shelved resources. They keep their values, but the world no longer takes them
/// for resources. (`EntityCloner` cannot move a value instead: it drops a sparse one twice.)
#[derive(Resource, Default)]
pub(super) struct Shelf(BTreeMap<ComponentId, Entity>);

/// The panic payload that interrupts a build.
pub(super) struct Replacing(pub ComponentId);

pub(super) fn shelve(world: &mut World, resource: ComponentId) {
    let Some(entity) = world.resource_entities().get(resource) else {
        return;
    };
    world
        .get_resource_or_init::<Shelf>()
        .0
        .insert(resource, entity);
    // Removing `IsResource` queues a command that drops the value. Unwinding from an earlier
    // command discards that one.
    world.flush();
    world
        .commands()
        .queue(|_: &mut World| -> () { resume_unwind(Box::new(())) });
    let _unwound = catch(|| {
        world.entity_mut(entity).remove::<IsResource>();
    });
}

/// Puts a resource back if it is on the shelf, in place of any newer value.
pub(super) fn restore(world: &mut World, resource: ComponentId) {
    let Some(shelved) = take(world, resource) else {
        return;
    };
    if let Some(newer) = world.resource_entities().get(resource) {
        world.entity_mut(newer).remove::<IsResource>();
        world.despawn(newer);
    }
    world.entity_mut(shelved).insert(IsResource::new(resource));
}

/// Drops a shelved value if the resource has a newer one, and otherwise puts it back.
pub(super) fn settle(world: &mut World, resource: ComponentId) {
    if !world.contains_resource_by_id(resource) {
        restore(world, resource);
    } else if let Some(shelved) = take(world, resource) {
        world.despawn(shelved);
    }
}

fn take(world: &mut World, resource: ComponentId) -> Option<Entity> {
    world.get_resource_mut::<Shelf>()?.0.remove(&resource)
}

/// Spawns the observers that watch one build. Replacing one of `guarded` interrupts it. When a
/// nested plugin inserts one of `kept`, which are on the shelf, the old value returns at once.
pub(super) fn watch(
    world: &mut World,
    guarded: Vec<ComponentId>,
    kept: BTreeSet<ComponentId>,
    nesting: &Nesting,
) -> Vec<Entity> {
    let mut observers = Vec::new();
    if !guarded.is_empty() {
        let watched = guarded.clone();
        let interrupt = Observer::new(move |discard: On<DiscardEvent>| {
            let trigger = discard.trigger();
            // A resource that is only taken out, as by `resource_scope`, leaves the archetype.
            let stays = |id| trigger.new_archetype.is_some_and(|new| new.contains(id));
            let mut discarded = trigger.components.iter().copied();
            if let Some(id) = discarded.find(|&id| watched.contains(&id) && stays(id)) {
                resume_unwind(Box::new(Replacing(id)));
            }
        });
        observers.push(world.spawn(interrupt.with_components(guarded)).id());
    }
    if !kept.is_empty() {
        let (nesting, mut waiting) = (nesting.clone(), kept.clone());
        let put_back = Observer::new(move |insert: On<InsertEvent>, mut commands: Commands| {
            for &id in insert.trigger().components {
                if waiting.remove(&id) && nesting.has_begun() {
                    commands.queue(move |world: &mut World| restore(world, id));
                }
            }
        });
        observers.push(world.spawn(put_back.with_components(kept)).id());
    }
    observers
}
