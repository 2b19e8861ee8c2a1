//! Entities that belong to a character. The `persistence` plugin saves them with it.

use bevy_ecs::{lifecycle::HookContext, world::DeferredWorld};
use evershard_kernel::prelude::*;
use evershard_protocol::{
    accounts::FOLLOWER_PREFIX,
    proto::store::{self, EntitySections},
};
use prost::Message;

use super::{Owner, Position, check_version, halt};

/// Of the section that a follower is saved as.
pub(crate) const FOLLOWER_VERSION: u32 = 1;

/// Makes an entity a follower of a character, such as its pet or its mount.
///
/// It is saved with the character, leaves the world with it, and appears wherever that next enters.
/// Its [`Owner`] is the character. Insert another to give it away, or remove this to set it free.
/// It has no effect on a character, or if it names anything but a character.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
#[relationship(relationship_target = Followers)]
#[component(on_insert = set_owner, on_discard = clear_owner)]
pub struct Follows(pub Entity);

/// On a character: every entity that [`Follows`] it. It is absent while there are none.
#[derive(Component, Debug)]
#[relationship_target(relationship = Follows)]
pub struct Followers(Vec<Entity>);

impl std::ops::Deref for Followers {
    type Target = [Entity];

    fn deref(&self) -> &[Entity] {
        &self.0
    }
}

/// The id and the sections of a follower, if this section of a character is one.
pub(crate) fn read_follower(section: &store::Section) -> Option<Result<EntitySections, Rejection>> {
    section.name.starts_with(FOLLOWER_PREFIX).then(|| {
        check_version(FOLLOWER_VERSION, section.version)?;
        EntitySections::decode(section.data.clone()).map_err(Rejection::new)
    })
}

/// The character that an entity is a follower of.
pub(crate) fn leader_of(world: &World, follower: Entity) -> Option<Entity> {
    let &Follows(leader) = world.get(follower)?;
    let is_character = |entity| world.get::<Character>(entity).is_some();
    (is_character(leader) && !is_character(follower)).then_some(leader)
}

/// Puts a follower where its character is.
pub(crate) fn put_with_leader(world: &mut World, follower: Entity) {
    if let Some(&position) = leader_of(world, follower).and_then(|it| world.get::<Position>(it)) {
        halt(world.entity_mut(follower).insert(position));
    }
}

/// After a teleport within the world.
pub(super) fn bring_followers(world: &mut World, character: Entity) {
    let followers = world.get::<Followers>(character).map(|all| all.to_vec());
    for follower in followers.into_iter().flatten() {
        if world.get::<Position>(follower).is_some() {
            put_with_leader(world, follower);
        }
    }
}

fn owner_of(world: &World, follower: Entity) -> Option<Owner> {
    let leader = world.get::<Character>(leader_of(world, follower)?)?;
    Some(Owner(leader.stable_id()))
}

fn set_owner(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if let Some(owner) = owner_of(&world, entity) {
        world.commands().entity(entity).try_insert(owner);
    }
}

fn clear_owner(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if owner_of(&world, entity).is_some() {
        world.commands().entity(entity).try_remove::<Owner>();
    }
}
