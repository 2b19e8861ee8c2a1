//! Keeps the old value of a resource that a build replaces, so that it can be put back.
//!
//! Bevy drops the old value in place, and a value of unknown type can be neither copied nor taken
//! out. But two of one type can be swapped. So the same plugins are built once more in a spare
//! world, and just before a replacement the old value changes places with the spare world's.

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use bevy_ecs::{
    component::ComponentId,
    lifecycle::{DiscardEvent, InsertEvent},
    prelude::*,
    resource::IsResource,
    world::DeferredWorld,
};
use parking_lot::Mutex;

use super::nesting::Nesting;

pub(super) struct Backups {
    /// Most builds replace nothing, and never make it.
    spare: LazyLock<World, Box<dyn FnOnce() -> World + Send>>,
    /// The resources whose old values are in the spare world.
    pub saved: BTreeSet<ComponentId>,
}

impl Backups {
    pub fn new(make_spare: impl FnOnce() -> World + Send + 'static) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self {
            spare: LazyLock::new(Box::new(make_spare)),
            saved: BTreeSet::new(),
        }))
    }

    /// Puts the old value back, if it was saved.
    pub fn restore(&mut self, world: &mut DeferredWorld, resource: ComponentId) {
        if self.saved.remove(&resource) {
            self.swap(world, resource);
        }
    }

    fn save(&mut self, world: &mut DeferredWorld, resource: ComponentId) {
        if !self.saved.contains(&resource) && self.swap(world, resource).is_some() {
            self.saved.insert(resource);
        }
    }

    #[expect(unsafe_code, reason = "Bevy has no safe way to move an untyped value")]
    fn swap(&mut self, world: &mut DeferredWorld, resource: ComponentId) -> Option<()> {
        let info = world.components().get_info(resource)?;
        let (type_id, size) = (info.type_id()?, info.layout().size());
        let spare = LazyLock::force_mut(&mut self.spare);
        let theirs = spare.components().get_id(type_id)?;
        let theirs = spare.get_resource_mut_by_id(theirs)?.into_inner();
        let ours = world.get_resource_mut_by_id(resource)?.into_inner();
        // SAFETY: These are exclusive borrows, from two worlds, of values of the one Rust type
        // that `type_id` names. So this is `mem::swap`.
        unsafe { std::ptr::swap_nonoverlapping(ours.as_ptr(), theirs.as_ptr(), size) };
        Some(())
    }
}

/// Spawns the observers that save each of `existing` before it is replaced. When a nested plugin
/// replaces one of `in_use`, the old value returns at once.
pub(super) fn watch(
    world: &mut World,
    backups: &Arc<Mutex<Backups>>,
    existing: &BTreeSet<ComponentId>,
    mut in_use: BTreeSet<ComponentId>,
    nesting: Nesting,
) -> [Entity; 4] {
    let (saving, restoring, watched) = (backups.clone(), backups.clone(), existing.clone());
    let save = Observer::new(move |discard: On<DiscardEvent>, mut world: DeferredWorld| {
        let trigger = discard.trigger();
        // A resource that is only taken out, as by `resource_scope`, leaves the archetype.
        let stays = |id| trigger.new_archetype.is_some_and(|new| new.contains(id));
        for &id in trigger.components {
            if watched.contains(&id) && stays(id) {
                saving.lock().save(&mut world, id);
            }
        }
    });
    let restore = Observer::new(move |insert: On<InsertEvent>, mut world: DeferredWorld| {
        let mut backups = restoring.lock();
        for &id in insert.trigger().components {
            if backups.saved.contains(&id) && in_use.remove(&id) && nesting.has_begun() {
                backups.restore(&mut world, id);
            }
        }
    });
    // Bevy runs those two only for an entity that another observer watches a component of. To
    // have them watch each resource instead would leave 10 KB in the world for good.
    let on_discard = Observer::new(|_: On<Discard<IsResource>>| {});
    let on_insert = Observer::new(|_: On<Insert<IsResource>>| {});
    [save, restore, on_discard, on_insert].map(|it| world.spawn(it).id())
}
