//! Keeps a build from destroying the value of an existing resource.
//!
//! A resource of unknown type cannot be copied, and hiding it beforehand would break the builds
//! that read it. So an observer interrupts a build that is about to replace one; the resource
//! moves to the shelf, and the build begins again.

use std::{collections::BTreeSet, panic::resume_unwind};

use bevy_ecs::{
    component::ComponentId,
    entity::EntityCloner,
    lifecycle::{DiscardEvent, InsertEvent},
    prelude::*,
};

use super::nesting::Nesting;

/// Shelved values sit on this resource's entity. On an entity that is no resource's, Bevy would
/// take them for duplicates and drop them.
#[derive(Resource, Default)]
pub(super) struct Shelf;

/// The panic payload that interrupts a build.
pub(super) struct Replacing(pub ComponentId);

pub(super) fn shelve(world: &mut World, resource: ComponentId) {
    let (home, shelf) = places(world, resource);
    transfer(world, resource, home, shelf);
}

/// Puts a resource back if it is on the shelf, in place of any newer value.
pub(super) fn restore(world: &mut World, resource: ComponentId) {
    let (home, shelf) = places(world, resource);
    if world.entity(shelf).contains_id(resource) {
        world.remove_resource_by_id(resource);
        transfer(world, resource, shelf, home);
    }
}

/// Drops a shelved value if the resource has a newer one, and otherwise puts it back.
pub(super) fn settle(world: &mut World, resource: ComponentId) {
    let (home, shelf) = places(world, resource);
    if world.entity(home).contains_id(resource) {
        world.entity_mut(shelf).remove_by_id(resource);
    } else {
        restore(world, resource);
    }
}

fn places(world: &mut World, resource: ComponentId) -> (Entity, Entity) {
    let shelf = world.init_resource::<Shelf>();
    let entity = |id| {
        world
            .resource_entities()
            .get(id)
            .expect("it has held a value")
    };
    (entity(resource), entity(shelf))
}

fn transfer(world: &mut World, resource: ComponentId, from: Entity, to: Entity) {
    let mut cloner = EntityCloner::build_opt_in(world);
    cloner
        .move_components(true)
        .without_required_components(|cloner| {
            cloner.allow_by_ids(resource);
        });
    cloner.clone_entity(from, to);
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
