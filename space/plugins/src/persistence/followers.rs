//! Followers. Each is saved as one section of its character, and has no rows in the world. So the
//! rules that keep a character from being lost or doubled keep its followers too.
//!
//! In the world, a follower has `Sections` as any saved entity does, which keeps those that no
//! running plugin knows. Each save copies them into its character's before the commit is cut.

use evershard_protocol::{
    accounts::{FOLLOWER_PREFIX, POSITION_SECTION},
    proto::store::{self, EntitySections},
};
use prost::Message;

use super::children;
use crate::prelude::*;

/// The character whose sections had this follower at the last save.
#[derive(Component, Clone, Copy, PartialEq)]
struct SavedWith(Entity);

/// The id and the sections of each follower among a character's stored sections.
pub fn saved_followers(
    sections: &[store::Section],
) -> impl Iterator<Item = Result<EntitySections, Rejection>> {
    sections.iter().filter_map(|section| {
        let name = &section.name;
        Some(read_follower(section)?.map_err(|why| {
            format!("the character's saved `{name}` cannot be read, and was left as it is: {why}")
                .into()
        }))
    })
}

/// Spawns the followers of a character that has just come, with their sections still to restore.
pub(super) fn unpack(world: &mut World, character: Entity) -> Vec<Entity> {
    let stored = world.get::<Character>(character).and(world.get(character));
    let stored = stored.map(Sections::all).unwrap_or_default();
    let saved: Vec<_> = match saved_followers(&stored).collect() {
        Ok(saved) => saved,
        // It has passed its check as a rule. This tick is never committed, so the bytes stay.
        Err(Rejection(why)) => {
            world.resource_mut::<Blame>().on(PERSISTENCE, why);
            Vec::new()
        }
    };
    let spawn = |EntitySections {
                     entity: id,
                     sections,
                 }| {
        let is_taken = find_entity(world, id).is_some();
        let mut follower = world.spawn((
            Sections::loaded(&sections),
            Unrestored,
            SavedWith(character),
        ));
        if !is_taken {
            follower.insert(Identified(StableId { id }));
        }
        let follower = follower.insert(Follows(character)).id();
        identify(world, follower);
        follower
    };
    saved.into_iter().map(spawn).collect()
}

/// After its sections are restored. Only a reload leaves a follower where it was.
pub(super) fn place(world: &mut World, follower: Entity) {
    let has_arrived =
        leader_of(world, follower).is_some_and(|it| world.get::<Arrived>(it).is_some());
    let sections = world.get::<Sections>(follower);
    if sections.is_some_and(|it| it.get(POSITION_SECTION).is_some())
        && (has_arrived || world.get::<Position>(follower).is_none())
    {
        put_with_leader(world, follower);
    }
}

/// The character that an entity is to be saved with.
pub(super) fn carrier_of(world: &World, entity: Entity) -> Option<Entity> {
    leader_of(world, entity).filter(|_| world.get::<Transient>(entity).is_none())
}

/// Before the savers run: a follower is saved even if it has no persisted component.
pub(super) fn begin_saving(world: &mut World) {
    let mut new: QueryState<Entity, (With<Follows>, Without<Sections>)> =
        including_disabled(world, World::query_filtered);
    let new = new
        .iter(world)
        .filter(|&it| carrier_of(world, it).is_some());
    for follower in Vec::from_iter(new) {
        identify(world, follower);
        world.entity_mut(follower).insert(Sections::default());
    }
}

/// After the savers have run. Both ends of a change of hands are then in the same commit.
pub(super) fn pack(world: &mut World) {
    let mut all: QueryState<(Entity, &Identified), Or<(With<Follows>, With<SavedWith>)>> =
        including_disabled(world, World::query_filtered);
    for (entity, id) in Vec::from_iter(all.iter(world).map(|(entity, id)| (entity, id.0))) {
        let former = world.get::<SavedWith>(entity).copied();
        match carrier_of(world, entity) {
            Some(character) => {
                if former.is_none() {
                    forget_saved(world, id);
                }
                write(world, entity, id, character);
                if former != Some(SavedWith(character)) {
                    world.entity_mut(entity).insert(SavedWith(character));
                }
            }
            None if former.is_some() => {
                let mut freed = world.entity_mut(entity);
                if let Some(mut sections) = freed.remove::<SavedWith>().get_mut::<Sections>() {
                    sections.mark_unsaved();
                }
            }
            None => {}
        }
    }
    remove_former(world);
}

fn write(world: &mut World, follower: Entity, id: StableId, character: Entity) -> Option<()> {
    let name = format!("{FOLLOWER_PREFIX}{}", id.id);
    let is_new = world.get::<Sections>(character)?.get(&name).is_none();
    let mut own = world.get_mut::<Sections>(follower)?;
    if own.mark_saved() || is_new {
        let (entity, sections) = (id.id, own.all());
        let data = EntitySections { entity, sections }.encode_to_vec();
        (world.get_mut::<Sections>(character)?).write(&name, FOLLOWER_VERSION, data);
    }
    Some(())
}

/// Removes the sections of followers that were despawned, given away or set free.
fn remove_former(world: &mut World) {
    let mut characters: QueryState<Entity, (With<Character>, Without<Unrestored>)> =
        including_disabled(world, World::query_filtered);
    let mut former = Vec::new();
    for character in characters.iter(world) {
        let gone = listed(world, character).filter(|(_, follower)| follower.is_none());
        former.extend(gone.map(|(name, _)| (character, name.to_owned())));
    }
    for (character, name) in former {
        if let Some(mut sections) = world.get_mut::<Sections>(character) {
            sections.remove(&name);
        }
    }
}

/// The name of each follower's section of a character, and its entity if that is still saved there.
fn listed(world: &World, character: Entity) -> impl Iterator<Item = (&str, Option<Entity>)> {
    let names = (world.get::<Sections>(character).into_iter()).flat_map(Sections::names);
    names.filter_map(move |name| {
        let id = name.strip_prefix(FOLLOWER_PREFIX)?.parse().ok();
        let is_own = |it: &Entity| world.get(*it) == Some(&SavedWith(character));
        Some((
            name,
            id.and_then(|id| find_entity(world, id)).filter(is_own),
        ))
    })
}

/// Despawns the followers that a leaving character has saved, and those that are never saved.
pub(super) fn leave_with(world: &mut World, character: Entity) {
    let followers = (world.get::<Followers>(character).into_iter()).flat_map(|all| all.iter());
    let unsaved =
        followers.filter(|&it| leader_of(world, it).is_some() && carrier_of(world, it).is_none());
    let saved = listed(world, character).filter_map(|(_, follower)| follower);
    for follower in Vec::from_iter(saved.chain(unsaved)) {
        children::detach_saved(world, follower);
        world.try_despawn(follower).ok();
    }
}
