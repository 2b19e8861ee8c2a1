//! A character's entity, from its claim to its release.

use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::{
        store::{CharacterWrite, HeldCharacter},
        world::Entered,
    },
};

use crate::{
    Character, Creation, Declarations, JoinCause, Joined, Online, Rejection, WorldInfo,
    batches::Address,
    character::CreationCheck,
    connections::{Connections, Greeting},
    guarded,
    info::hooks,
    sections::{Sections, Unrestored},
    stable_id::{Identified, StableId},
    write_on_demand,
};

/// Asks the running plugins whether the character may be here. A refusal also says whether the
/// character is to be deleted: the game has refused its creation, and nothing is saved of it.
pub(super) fn check(world: &World, held: &HeldCharacter) -> Result<(), (Rejection, bool)> {
    if let Some(creation) = &held.creation {
        for CreationCheck { plugin, check } in world.resource::<Declarations>().iter() {
            let panicked = format!("plugin `{plugin}` panicked while checking the new character");
            let verdict = guarded(|| check(creation)).map_err(|_| (panicked.into(), false))?;
            verdict.map_err(|why| (why.into(), held.sections.is_empty()))?;
        }
    }
    check_sections(world, held).map_err(|why| (why, false))
}

/// As [`check`], for a character that is here already.
pub(super) fn recheck(world: &World, entity: Entity) -> Result<(), Rejection> {
    let held = HeldCharacter {
        sections: world.get(entity).map(Sections::all).unwrap_or_default(),
        ..HeldCharacter::default()
    };
    check_sections(world, &held)
}

fn check_sections(world: &World, held: &HeldCharacter) -> Result<(), Rejection> {
    // It runs between ticks and changes nothing, so a panic need only cost this character.
    guarded(|| hooks(world).try_for_each(|feature| feature.check_character(world, held)))
        .map_err(|_| "a plugin panicked while reading the character")?
}

pub(super) fn spawn(
    world: &mut World,
    held: HeldCharacter,
    reloaded: bool,
    keeps_view: bool,
) -> Entity {
    let cause = match (&held.creation, reloaded) {
        (Some(_), _) => JoinCause::FirstEntry,
        (None, true) => JoinCause::Reloaded,
        (None, false) if keeps_view => JoinCause::Crossed,
        (None, false) => JoinCause::Entered,
    };
    let mut sections = Sections::loaded(&held.sections);
    sections.has_entry_data = held.creation.is_some() || !held.arrival.is_empty();
    let mut entity = world.spawn((Identified(StableId { id: held.id }), sections, Unrestored));
    hooks(entity.world()).for_each(|feature| feature.enter(&mut entity, &held, reloaded));
    entity.insert(Character::new(
        CharacterId(held.id),
        AccountId(held.account),
    ));
    if let Some(creation) = held.creation {
        entity.insert(Creation(creation.into()));
    }
    let entity = entity.id();
    write_on_demand(world, Joined { entity, cause });
    entity
}

pub(super) fn attach(
    world: &mut World,
    character: CharacterId,
    entity: Entity,
    address: Address,
    keeps_view: bool,
) {
    let info = world.resource::<WorldInfo>();
    let map = info.map().clone();
    let mut entered = Entered {
        world: info.id().0,
        map: info.row.map.clone(),
        me: character.0,
        tick_hz: info.tick_hz(),
        ..Entered::default()
    };
    hooks(world).for_each(|feature| feature.attach(&mut world.entity_mut(entity), &mut entered));
    entered.former_tick.take_if(|_| !keeps_view);
    let terrain = match entered.former_tick {
        Some(_) => map.encoded_terrain_name(),
        None => map.encoded_terrain().clone(),
    };
    world.entity_mut(entity).insert(Online);
    let mut connections = world.resource_mut::<Connections>();
    connections.attach(character, entity, address, Greeting { entered, terrain });
}

/// Takes the character out of the world, and returns what is still to be written of it.
pub(super) fn despawn(
    world: &mut World,
    entity: Entity,
    id: CharacterId,
) -> Option<CharacterWrite> {
    hooks(world).for_each(|feature| feature.leave(world, entity));
    let mut entity = world.entity_mut(entity);
    let write = entity.get_mut::<Sections>()?.take_character_write(id.0);
    entity.remove::<Character>();
    entity.despawn();
    write
}
