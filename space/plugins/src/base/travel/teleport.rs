//! How a teleport begins.

use evershard_kernel::prelude::*;
use evershard_protocol::{
    calls,
    proto::{
        builtin::MoveTo3d,
        placement::{FindWorld, Placed, placed},
    },
};
use prost::Message;

use super::{
    Footprint, TeleportError, Travelling,
    arrival::{self, Arrival},
};
use crate::base::{CALL_TIMEOUT, Name, Position, followers::bring_followers, halt};

const MAX_GROUP: usize = 100;
const MEMBER_LEFT: &str = "a member of the group is no longer here, or is logging in again";

/// Begins a teleport of the character that it is given.
pub(crate) type Teleport = Box<dyn FnOnce(&mut World, Entity) + Send + Sync>;

/// Characters with the same party share a dungeon. One without gets a dungeon of its own.
#[derive(Component, Clone, Debug, PartialEq, Eq)]
pub struct Party(pub String);

/// On a member of one of the built-in parties, which counts instead of any [`Party`].
#[derive(Component, Clone, Debug, Default)]
pub(crate) struct Companions {
    /// That of the party's actor.
    pub address: String,
    /// These two are empty until the actor has been heard from.
    pub leader: u64,
    pub members: Vec<u64>,
}

/// Where a teleport leads.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    map: String,
    point: Option<Point>,
    party: Option<String>,
}

impl Destination {
    /// A map: where the character last was on it, if that is remembered, or else its spawn point.
    pub fn map(name: impl Into<String>) -> Self {
        Self {
            map: name.into(),
            point: None,
            party: None,
        }
    }

    /// At this point, or at the nearest that is free.
    #[must_use]
    pub fn at(self, point: Point) -> Self {
        Self {
            point: Some(point),
            ..self
        }
    }

    /// Into this party's dungeon, instead of that of the character's [`Party`].
    #[must_use]
    pub fn party(self, party: impl Into<String>) -> Self {
        Self {
            party: Some(party.into()),
            ..self
        }
    }

    pub(crate) fn into_teleport(self) -> Teleport {
        Box::new(|world, entity| self.begin(world, &[entity]))
    }

    /// Teleports one character, or several together.
    pub(crate) fn begin(self, world: &mut World, group: &[Entity]) {
        let Self { map, point, party } = self;
        let info = world.resource::<WorldInfo>();
        let here = point.filter(|_| map == info.row.map && party.is_none());
        if let Err(Rejection(why)) = check(world, group, &map, here.is_some()) {
            return refuse(world, group, &map, &why);
        }
        if let Some(point) = here {
            let free = |point| info.terrain().nearest_free(point);
            let point =
                (free(point).or_else(|| free(info.map().spawn))).unwrap_or(info.map().spawn);
            for &entity in group {
                let mut character = world.entity_mut(entity);
                halt(&mut character);
                character.insert((Position::from(point), Footprint::new(point)));
                bring_followers(world, entity);
                arrival::end(world, entity, map.clone(), Ok(()));
            }
            return;
        }
        let members = Vec::from_iter(group.iter().filter_map(|&it| world.get::<Character>(it)));
        let Some(first) = members.first() else {
            return;
        };
        let together = members.iter().filter(|_| members.len() > 1);
        let companions = world.get::<Companions>(group[0]);
        let find = FindWorld {
            map: map.clone(),
            party: match (party, companions, world.get::<Party>(group[0])) {
                (Some(party), ..) => format!("party:{party}"),
                // No client can name it.
                (_, Some(companions), _) => format!("actor:{}", companions.address),
                (.., Some(Party(party))) => format!("party:{party}"),
                _ => format!("alone:{}", first.id()),
            },
            companions: (companions.iter().flat_map(|it| it.members.iter().copied()))
                .filter(|&id| id != first.id().0)
                .collect(),
            account: first.account().0,
            character: first.id().0,
            region: (info
                .game
                .maps
                .get(&map)
                .and_then(|it| it.regions())
                .zip(point))
            .map(|(regions, point)| regions.region_at(point)),
            group: together.map(|member| member.id().0).collect(),
            ..FindWorld::default()
        };
        search(world, group, &find, map.clone(), map, point);
    }
}

fn check(world: &World, group: &[Entity], map: &str, stays_here: bool) -> Result<(), Rejection> {
    let maps = &world.resource::<WorldInfo>().game.maps;
    let found = (maps.get(map)).ok_or_else(|| format!("there is no map named {map:?}"))?;
    let (count, capacity) = (group.len(), found.row.capacity as usize);
    if count > MAX_GROUP {
        return Err(format!("a group has at most {MAX_GROUP} members, not {count}").into());
    }
    if count > capacity && !stays_here {
        return Err(format!("{map} takes at most {capacity}, and the group has {count}").into());
    }
    for &member in group {
        world.get::<Character>(member).ok_or(MEMBER_LEFT)?;
        if count > 1 && world.get::<Travelling>(member).is_some() {
            let name = world.get::<Name>(member).map_or("a member", |it| &it.name);
            return Err(format!("{name} is on the way somewhere already").into());
        }
    }
    Ok(())
}

fn refuse(world: &mut World, group: &[Entity], map: &str, why: &str) {
    for &entity in group {
        match world.get::<Travelling>(entity) {
            // Not for the player, who is still waiting to hear of the first.
            Some(_) => arrival::end(
                world,
                entity,
                map.into(),
                Err(TeleportError::AlreadyTravelling),
            ),
            None => arrival::fail(world, entity, map.into(), why.into()),
        }
    }
}

/// Ends a teleport that was under way, for those who are still here.
fn cancel(world: &mut World, group: &[Entity], map: &str, why: &str) {
    for &entity in group {
        if let Ok(mut traveller) = world.get_entity_mut(entity) {
            traveller.remove::<Travelling>();
        }
    }
    refuse(world, group, map, why);
}

/// Has appmgr find a world, and sends the characters there. `place` names it in errors.
pub(crate) fn search(
    world: &mut World,
    group: &[Entity],
    find: &impl calls::Call<Reply = Placed>,
    place: String,
    map: String,
    point: Option<Point>,
) {
    let mut characters = Vec::new();
    for &entity in group {
        let mut traveller = world.entity_mut(entity);
        halt(&mut traveller);
        if traveller.contains::<Travelling>() {
            return arrival::end(world, entity, map, Err(TeleportError::AlreadyTravelling));
        }
        traveller.insert(Travelling { map: map.clone() });
        characters.extend(traveller.get().map(Character::id));
    }
    let (group, point) = (group.to_vec(), point.map(MoveTo3d::from));
    let requests = world.resource::<Requests>();
    requests.call(find, CALL_TIMEOUT, move |world, _, reply| {
        let why = match reply {
            Ok(placed) if placed.result() == placed::Result::Running => {
                let arrival = Arrival {
                    map,
                    point,
                    world: placed.route.unwrap_or_default().world,
                };
                return depart(world, group, &characters, arrival);
            }
            Ok(placed) => format!("{place} cannot be entered: {}", placed.message),
            Err(error) => format!("{place} cannot be entered just now; try again ({error})"),
        };
        cancel(world, &group, &map, &why);
    });
}

fn depart(world: &mut World, group: Vec<Entity>, characters: &[CharacterId], arrival: Arrival) {
    let departure = || Departure::teleport(arrival.world, arrival.encode_to_vec());
    let mut departures = world.resource_mut::<Departures>();
    if let [alone] = characters {
        return departures.push(*alone, departure());
    }
    let members = characters.iter().map(|&it| (it, departure())).collect();
    departures.push_group(members, move |world| {
        cancel(world, &group, &arrival.map, MEMBER_LEFT);
    });
}
