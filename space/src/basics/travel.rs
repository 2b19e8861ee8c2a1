//! How a teleport begins, by gameplay or by a call such as `Enter`.

use bevy_app::{App, PreUpdate};
use bevy_ecs::prelude::*;
use evershard_assets::MAX_MAP_NAME_BYTES;
use evershard_protocol::{
    proto::{
        Described,
        builtin::{Enter, MoveTo},
        placement::{FindSeat, FindWorld},
    },
    terrain::Point,
};

pub(crate) use super::arrival::Arrival;
use super::{
    Character, Position, TeleportEnded, TeleportError, WorldControl, WorldInfo, arrival,
    control::Order, portals::Footprint,
};
use crate::{
    movement,
    plugin_host::guarded,
    replication::{Call, ReplicationAppExt, RpcRules, Rpcs},
    world::Quest,
};

const MAX_PARTY_BYTES: usize = 64;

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

    /// At this point, or on the nearest free tile.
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
}

/// Any way out of a world that keeps the connection.
pub(crate) enum Trip {
    Map(Destination),
    Match(FindSeat),
}

/// A call with which a client asks for a trip.
pub(crate) trait TripCall: Described {
    /// The error is shown to the player.
    fn judge(&self, character: EntityRef<'_>, world: &World) -> Result<Trip, String>;
}

/// On a character from when it asks to leave, until it has left or is told that it cannot.
#[derive(Component)]
#[component(storage = "SparseSet")]
pub(crate) struct Travelling {
    pub map: String,
}

/// Characters with the same party share a dungeon. One without gets a dungeon of its own.
#[derive(Component, Clone, Debug, PartialEq, Eq)]
pub struct Party(pub String);

/// On a character during the tick in which it came in from outside, as opposed to by a reload.
#[derive(Component)]
pub(crate) struct Arrived {
    /// Its saved position is not to be used.
    pub at_given_point: bool,
}

/// Moves the character within the world, or returns what the host must do to move it out.
pub(super) fn begin(world: &mut World, entity: Entity, trip: Trip) -> Option<Order> {
    let character = world.get::<Character>(entity)?;
    let (account, character) = (character.account(), character.id());
    let (quest, arrival) = match trip {
        Trip::Match(find) => {
            let created = find.create.as_ref().and(find.seat.as_ref());
            let map = created.and_then(|seat| seat.maps.first().cloned());
            let map = map.unwrap_or_default();
            (
                Quest::Seat(find),
                Arrival {
                    map,
                    ..Arrival::default()
                },
            )
        }
        Trip::Map(Destination { map, point, party }) => {
            let info = world.resource::<WorldInfo>();
            if info.maps.get(&map).is_none() {
                let error = TeleportError::Refused(format!("there is no map named {map:?}"));
                arrival::fail(world, entity, map, error);
                return None;
            }
            if let Some(point) = point.filter(|_| map == info.map().row.name && party.is_none()) {
                move_within(world, entity, point);
                return None;
            }
            let party = match party.or_else(|| Some(world.get::<Party>(entity)?.0.clone())) {
                Some(party) => format!("party:{party}"),
                None => format!("alone:{character}"),
            };
            let find = FindWorld {
                map: map.clone(),
                party,
                account: account.0,
                ..FindWorld::default()
            };
            let point = point.map(|Point { x, z }| MoveTo { x, z });
            (
                Quest::World(find),
                Arrival {
                    map,
                    point,
                    world: 0,
                },
            )
        }
    };
    let (mut traveller, map) = (world.entity_mut(entity), arrival.map.clone());
    movement::halt(&mut traveller);
    if traveller.contains::<Travelling>() {
        // Not for the player, who is still waiting to hear of the first.
        let result = Err(TeleportError::AlreadyTravelling);
        world.write_message(TeleportEnded {
            entity,
            map,
            result,
        });
        return None;
    }
    traveller.insert(Travelling { map });
    Some(Order::Leave {
        character,
        quest,
        arrival,
    })
}

fn move_within(world: &mut World, entity: Entity, point: Point) {
    let here = world.resource::<WorldInfo>().map();
    let point = here.grid.nearest_free(point).unwrap_or(here.spawn);
    let (map, result) = (here.row.name.clone(), Ok(()));
    let mut character = world.entity_mut(entity);
    movement::halt(&mut character);
    character.insert((Position::from(point), Footprint::new(point)));
    world.write_message(TeleportEnded {
        entity,
        map,
        result,
    });
}

impl TripCall for Enter {
    fn judge(&self, character: EntityRef<'_>, world: &World) -> Result<Trip, String> {
        if self.map.len() > MAX_MAP_NAME_BYTES
            || self.party.len() > MAX_PARTY_BYTES
            || self.party.contains(char::is_control)
        {
            return Err(format!(
                "a map's name has at most {MAX_MAP_NAME_BYTES} bytes, and a party's \
                 {MAX_PARTY_BYTES} with no control characters"
            ));
        }
        let info = world.resource::<WorldInfo>();
        let policy = info
            .enter_policy
            .as_ref()
            .ok_or("this game does not let players choose where to go")?;
        info.maps
            .get(&self.map)
            .ok_or_else(|| format!("there is no map named {:?}", self.map))?;
        policy(character, self)?;
        let party = (!self.party.is_empty()).then(|| self.party.clone());
        Ok(Trip::Map(Destination {
            party,
            ..Destination::map(&self.map)
        }))
    }
}

pub(crate) fn answer_trip_calls<T: TripCall>(
    mut params: ParamSet<(
        (&World, MessageReader<Call<T>>),
        (Rpcs, ResMut<WorldControl>, Query<(), With<Travelling>>),
    )>,
) {
    let (world, mut calls) = params.p0();
    let judge = |call: &Call<T>| {
        let character = (world.get_entity(call.caller)).map_err(|_| "the character has left")?;
        // The game's policy changes nothing, so its panic need not cost the world a tick.
        guarded(|| call.judge(character, world))
            .unwrap_or_else(|_| Err("the game could not decide".into()))
    };
    let verdicts: Vec<_> = calls.read().map(|it| (it.clone(), judge(it))).collect();
    let (mut rpcs, mut control, travelling) = params.p1();
    for (call, verdict) in verdicts {
        match verdict {
            Ok(_) if travelling.contains(call.caller) || control.has_trip_for(call.caller) => {
                rpcs.refuse(&call, TeleportError::AlreadyTravelling.to_string());
            }
            Ok(trip) => control.travel(call.caller, trip, Some(call.origin)),
            Err(why) => rpcs.refuse(&call, why),
        }
    }
}

/// After saved positions are restored, so that standing on a portal is not walking into it.
fn note_arrivals(
    mut commands: Commands,
    new: Query<(Entity, &Position), (With<Character>, Without<Footprint>)>,
) {
    for (entity, position) in &new {
        commands
            .entity(entity)
            .insert(Footprint::new(position.point()))
            .remove::<Arrived>();
    }
}

pub(super) fn add(app: &mut App) {
    app.add_message::<TeleportEnded>()
        .accept_with(RpcRules::<Enter>::new().rate(5.0, 20))
        .add_systems(
            PreUpdate,
            (
                note_arrivals,
                answer_trip_calls::<Enter>.run_if(on_message::<Call<Enter>>),
            ),
        );
}
