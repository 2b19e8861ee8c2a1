//! Saved children. They belong to the world, so they stay when a character that is their parent
//! leaves, and are its children again when it is back.

use std::collections::BTreeSet;

use bevy_ecs::{lifecycle::HookContext, world::DeferredWorld};
use evershard_protocol::regions::sections::PARENT as SECTION;
use prost::Message;

use crate::prelude::*;

/// The parent of an entity, which is not in the world.
#[derive(Component)]
#[component(immutable, on_insert = list, on_discard = unlist)]
struct AbsentParent(StableId);

/// Every [`AbsentParent`], with its child.
#[derive(Default)]
pub(super) struct Orphans(BTreeSet<(StableId, StableId)>);

table_resource!(Orphans);

pub(super) fn add(app: &mut App) {
    SectionType::custom(SECTION, restore, || save).declare(app);
}

/// Takes out of an entity's hierarchy whatever is saved, so that it can be despawned.
pub(super) fn detach_saved(world: &mut World, root: Entity) {
    let character = world.get::<Character>(root).map(Character::stable_id);
    let mut unsaved = vec![root];
    while let Some(parent) = unsaved.pop() {
        let children = world.get::<Children>(parent).map(|all| all.to_vec());
        for child in children.into_iter().flatten() {
            let Ok(mut child) = world.get_entity_mut(child) else {
                continue;
            };
            if !child.contains::<Sections>() {
                unsaved.push(child.id());
                continue;
            }
            if let Some(id) = character.filter(|_| parent == root && !child.contains::<Character>())
            {
                child.insert(AbsentParent(id));
            }
            child.remove::<ChildOf>();
        }
    }
}

/// Gives an entity that has just come the children that wait for it.
pub(super) fn reattach(world: &mut World, parent: Entity) {
    let Some(&Identified(id)) = world.get(parent) else {
        return;
    };
    let all = (id, StableId { id: 0 })..=(id, StableId { id: u64::MAX });
    let waiting: Vec<_> = world.resource::<Orphans>().0.range(all).copied().collect();
    for (_, child) in waiting {
        if let Some(child) = find_entity(world, child.id) {
            let mut child = world.entity_mut(child);
            (child.remove::<AbsentParent>()).insert_if_new(ChildOf(parent));
        }
    }
}

fn restore(child: &mut EntityWorldMut, parent: StableId) {
    match child.resource::<IdRegistry>().entity(parent) {
        Some(parent) => child.insert(ChildOf(parent)),
        None => child.insert(AbsentParent(parent)),
    };
}

fn save(
    mut saved: Query<(Entity, &mut Sections), Without<Character>>,
    parents: Query<(Option<&ChildOf>, Option<&AbsentParent>)>,
    ids: Query<&Identified, With<Sections>>,
    mut commands: Commands,
) {
    for (entity, mut sections) in &mut saved {
        let (child_of, absent) = parents.get(entity).unwrap_or_default();
        let parent = match child_of {
            Some(child_of) => ids.get(child_of.parent()).ok().map(|it| it.0),
            None => absent.map(|it| it.0),
        };
        match parent {
            Some(parent) => sections.write(SECTION, 1, parent.encode_to_vec()),
            None => sections.remove(SECTION),
        }
        if child_of.is_some() && absent.is_some() {
            commands.entity(entity).remove::<AbsentParent>();
        }
    }
}

fn pair(world: &DeferredWorld, child: Entity) -> Option<(StableId, StableId)> {
    let parent = world.get::<AbsentParent>(child)?.0;
    Some((parent, world.get::<Identified>(child)?.0))
}

fn list(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let pair = pair(&world, entity);
    world.resource_mut::<Orphans>().0.extend(pair);
}

fn unlist(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if let Some(pair) = pair(&world, entity) {
        world.resource_mut::<Orphans>().0.remove(&pair);
    }
}
