//! How a teleport ends, in the world that it started from or in the one that the character reaches.

use bevy_ecs::prelude::*;
use evershard_assets::maps::Map;
use evershard_protocol::{
    proto::{builtin::MoveTo, world::problem},
    terrain::Point,
};
use prost::Message as _;

use super::{Character, WorldInfo};
use crate::world::links::Links;

/// A teleport is over. Each has one of these, in the world where the character then is.
#[derive(Message, Clone, Debug, PartialEq, Eq)]
pub struct TeleportEnded {
    /// The character.
    pub entity: Entity,
    /// The map that was asked for; empty for a match that was joined.
    pub map: String,
    /// `Ok` on arrival. The player is told of an error.
    pub result: Result<(), TeleportError>,
}

/// Why a character is not where it was sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TeleportError {
    /// It has not left, for this reason.
    #[error("{0}")]
    Refused(String),
    /// It has not left, because another teleport was under way.
    #[error("the character is on its way somewhere already")]
    AlreadyTravelling,
    /// It has not left, because its world was reloaded first.
    #[error("the teleport was interrupted; try again")]
    Interrupted,
    /// It left, but the destination was full or gone. It has entered this world instead.
    #[error("the destination was full or gone")]
    Diverted,
}

/// For a character that is still in the world that it meant to leave.
pub(crate) fn fail(world: &mut World, entity: Entity, map: String, error: TeleportError) {
    if let Some(character) = world.get::<Character>(entity).map(Character::id) {
        let mut links = world.resource_mut::<Links>();
        links.report(character, problem::Kind::Teleport, error.to_string());
        let result = Err(error);
        world.write_message(TeleportEnded {
            entity,
            map,
            result,
        });
    }
}

/// Travels in a release. It says where to, since the character may end up somewhere else.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Arrival {
    #[prost(string, tag = "1")]
    pub map: String,
    #[prost(message, optional, tag = "2")]
    pub point: Option<MoveTo>,
    /// 0 until one is found.
    #[prost(uint64, tag = "3")]
    pub world: u64,
}

/// On a character whose stay began with the end of a teleport, for its client's `Entered`.
#[derive(Component)]
pub(crate) struct Teleported {
    pub error: Option<TeleportError>,
    /// No connection has been told yet.
    pub is_news: bool,
}

impl Arrival {
    /// The point on `map` that these bytes ask for, if any.
    pub fn read(bytes: &[u8], map: &Map) -> Option<Point> {
        let arrival = Self::decode(bytes).ok();
        let MoveTo { x, z } = arrival.filter(|it| it.map == map.row.name)?.point?;
        map.grid.nearest_free(Point::new(x, z))
    }

    /// Ends the teleport, if any, that has brought a character here with these bytes.
    pub fn finish(world: &mut World, entity: Entity, bytes: &[u8]) {
        let Some(arrival) = Self::decode(bytes).ok().filter(|_| !bytes.is_empty()) else {
            return;
        };
        let info = world.resource::<WorldInfo>();
        // Any copy of a public map will do.
        let is_as_good = !info.is_dungeon() || arrival.world == 0;
        let is_there =
            arrival.world == info.id().0 || is_as_good && arrival.map == info.map().row.name;
        let result = is_there.then_some(()).ok_or(TeleportError::Diverted);
        end_on_entry(world, entity, arrival.map, result);
    }
}

/// For a character that has just been spawned, and has no client yet.
pub(super) fn end_on_entry(
    world: &mut World,
    entity: Entity,
    map: String,
    result: Result<(), TeleportError>,
) {
    let error = result.clone().err();
    world.entity_mut(entity).insert(Teleported {
        error,
        is_news: true,
    });
    world.write_message(TeleportEnded {
        entity,
        map,
        result,
    });
}
