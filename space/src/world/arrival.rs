//! A character's entity, from its claim to its release.

use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::{
        store::{CharacterWrite, HeldCharacter},
        world::Entered,
    },
};

use super::{
    commits::character_write,
    links::{Address, Greeting, Links},
    sections::{EntryCheck, Sections, Unrestored},
};
use crate::{
    basics::{
        Character, Creation, Facing, JoinCause, Joined, Name, Online, Owner, Position, Speed,
        StableId, WorldInfo,
        arrival::Teleported,
        character::{CreationCheck, Unsettled},
        stable_id::Identified,
        stay,
        travel::{Arrival, Arrived},
    },
    persistence::children,
    plugin_host::{Declarations, guarded},
    services::{mail::sending::ReturnedLetters, storage::AccountEntries},
};

/// Why a character may not enter.
pub(super) struct Refusal {
    pub why: String,
    /// The game has refused its creation, and nothing has been saved of it.
    pub deletes: bool,
}

/// Asks the running plugins whether the character may be here.
pub(super) fn check(world: &World, held: &HeldCharacter) -> Result<(), Refusal> {
    let refusal = |why, deletes| Refusal { why, deletes };
    if let Some(creation) = &held.creation {
        let checks = world.resource::<Declarations>().iter::<CreationCheck>();
        for (plugin, CreationCheck(check)) in checks {
            let panicked = format!("plugin `{plugin}` panicked while checking the new character");
            let verdict = guarded(|| check(creation)).map_err(|_| refusal(panicked, false))?;
            verdict.map_err(|why| refusal(why, held.sections.is_empty()))?;
        }
    }
    check_sections(world, held).map_err(|why| refusal(why, false))
}

fn check_sections(world: &World, held: &HeldCharacter) -> Result<(), String> {
    let mut checks = world.resource::<Declarations>().iter::<EntryCheck>();
    checks.try_for_each(|(plugin, EntryCheck(check))| {
        // It runs between ticks and changes nothing, so a panic need only cost this character.
        guarded(|| check(world, held)).unwrap_or_else(|_| {
            Err(format!(
                "plugin `{plugin}` panicked while reading the character"
            ))
        })
    })
}

/// As [`check`], for a character that is here already.
pub(super) fn recheck(world: &World, entity: Entity) -> Result<(), String> {
    let sections = world
        .get::<Sections>(entity)
        .map(Sections::all)
        .unwrap_or_default();
    check_sections(
        world,
        &HeldCharacter {
            sections,
            ..HeldCharacter::default()
        },
    )
}

pub(super) fn spawn(world: &mut World, held: HeldCharacter, reloaded: bool) -> Entity {
    let map = world.resource::<WorldInfo>().map().clone();
    let arrival = Arrival::read(&held.arrival, &map);
    let id = StableId { id: held.id };
    let cause = match (&held.creation, reloaded) {
        (Some(_), _) => JoinCause::FirstEntry,
        (None, true) => JoinCause::Reloaded,
        (None, false) => JoinCause::Entered,
    };
    let mut entity = world.spawn((
        Character::new(CharacterId(held.id), AccountId(held.account)),
        Name { name: held.name },
        (Identified(id), Owner(id)),
        (
            Position::from(arrival.unwrap_or(map.spawn)),
            Facing::default(),
            Speed::default(),
        ),
        (Sections::loaded(held.sections), Unrestored),
        AccountEntries::loaded(held.account_entries),
        ReturnedLetters(held.returned_letters),
        Unsettled::new(held.creation.is_some() || !held.arrival.is_empty()),
    ));
    if let Some(creation) = held.creation {
        entity.insert(Creation(creation.into()));
    }
    if !reloaded || arrival.is_some() {
        entity.insert(Arrived {
            at_given_point: arrival.is_some(),
        });
    }
    let entity = entity.id();
    world.write_message(Joined { entity, cause });
    Arrival::finish(world, entity, &held.arrival);
    if reloaded {
        stay::end_interrupted_teleport(world, entity);
    }
    entity
}

pub(super) fn attach(world: &mut World, character: CharacterId, entity: Entity, address: Address) {
    let info = world.resource::<WorldInfo>();
    let map = info.map();
    let mut entered = Entered {
        world: info.id().0,
        map: map.row.name.clone(),
        me: character.0,
        tick_hz: info.tick_hz(),
        speed: world.get::<Speed>(entity).copied().unwrap_or_default().0,
        ..Entered::default()
    };
    let terrain = map.encoded_terrain().clone();
    if let Some(mut teleport) = world.get_mut::<Teleported>(entity) {
        entered.teleported = std::mem::take(&mut teleport.is_news);
        entered.teleport_failure = teleport.error.iter().map(ToString::to_string).collect();
    }
    let greeting = Greeting { entered, terrain };
    world.entity_mut(entity).insert(Online);
    world
        .resource_mut::<Links>()
        .attach(character, entity, address, greeting);
}

pub(super) fn detach(world: &mut World, entity: Entity) {
    world.entity_mut(entity).remove::<Online>();
}

/// Takes the character out of the world, and returns what is still to be written of it.
pub(super) fn despawn(
    world: &mut World,
    entity: Entity,
    character: CharacterId,
) -> Option<CharacterWrite> {
    children::detach_saved(world, entity);
    let mut entity = world.entity_mut(entity);
    let settled = entity
        .get_mut::<Unsettled>()
        .is_some_and(|mut unsettled| unsettled.settle());
    let write = character_write(character.0, &mut *entity.get_mut::<Sections>()?, settled);
    entity.remove::<Character>();
    entity.despawn();
    write
}
