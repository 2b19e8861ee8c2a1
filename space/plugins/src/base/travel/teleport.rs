//! How a teleport begins.

use evershard_kernel::prelude::*;
use evershard_protocol::{
    calls,
    proto::{
        builtin::MoveTo,
        placement::{FindWorld, Placed, placed},
    },
};
use prost::Message;

use super::{
    Footprint, TeleportError, Travelling,
    arrival::{self, Arrival},
};
use crate::base::{CALL_TIMEOUT, Position, halt};

/// Begins a teleport of the character that it is given.
pub(crate) type Teleport = Box<dyn FnOnce(&mut World, Entity) + Send + Sync>;

/// Characters with the same party share a dungeon. One without gets a dungeon of its own.
#[derive(Component, Clone, Debug, PartialEq, Eq)]
pub struct Party(pub String);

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

    pub(crate) fn into_teleport(self) -> Teleport {
        Box::new(|world, entity| self.begin(world, entity))
    }

    fn begin(self, world: &mut World, entity: Entity) {
        let Self { map, point, party } = self;
        let info = world.resource::<WorldInfo>();
        if info.game.maps.get(&map).is_none() {
            let why = format!("there is no map named {map:?}");
            return arrival::fail(world, entity, map, why);
        }
        if let Some(point) = point.filter(|_| map == info.row.map && party.is_none()) {
            let point = (info.map().grid.nearest_free(point)).unwrap_or(info.map().spawn);
            let mut character = world.entity_mut(entity);
            halt(&mut character);
            character.insert((Position::from(point), Footprint::new(point)));
            return arrival::end(world, entity, map, Ok(()));
        }
        let Some(character) = world.get::<Character>(entity) else {
            return;
        };
        let find = FindWorld {
            map: map.clone(),
            party: match party.or_else(|| Some(world.get::<Party>(entity)?.0.clone())) {
                Some(party) => format!("party:{party}"),
                None => format!("alone:{}", character.id()),
            },
            account: character.account().0,
            ..FindWorld::default()
        };
        search(world, entity, &find, map.clone(), map, point);
    }
}

/// Has appmgr find a world, and sends the character there. `place` names it in errors.
pub(crate) fn search(
    world: &mut World,
    entity: Entity,
    find: &impl calls::Call<Reply = Placed>,
    place: String,
    map: String,
    point: Option<Point>,
) {
    let mut traveller = world.entity_mut(entity);
    halt(&mut traveller);
    if traveller.contains::<Travelling>() {
        // Not for the player, who is still waiting to hear of the first.
        return arrival::end(world, entity, map, Err(TeleportError::AlreadyTravelling));
    }
    traveller.insert(Travelling { map: map.clone() });
    let point = point.map(|Point { x, z }| MoveTo { x, z });
    let requests = world.resource::<Requests>();
    requests.call(find, CALL_TIMEOUT, move |world, _, reply| {
        let Some(character) = world.get(entity).map(Character::id) else {
            return;
        };
        let why = match reply {
            Ok(placed) if placed.result() == placed::Result::Running => {
                let found = placed.route.unwrap_or_default().world;
                let arrival = Arrival {
                    map,
                    point,
                    world: found,
                };
                let departure = Departure::teleport(found, arrival.encode_to_vec());
                return (world.resource_mut::<Departures>().0).push((character, departure));
            }
            Ok(placed) => format!("{place} cannot be entered: {}", placed.message),
            Err(error) => format!("{place} cannot be entered just now; try again ({error})"),
        };
        world.entity_mut(entity).remove::<Travelling>();
        arrival::fail(world, entity, map, why);
    });
}
