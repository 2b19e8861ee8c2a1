//! How a teleport ends, in the world that it started from or in the one that the character reaches.

use evershard_kernel::{connections::Connections, prelude::*};
use evershard_protocol::proto::{builtin::MoveTo3d, world::problem};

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

/// On a character from when it asks to leave, until it has left or is told that it cannot.
#[derive(Component)]
#[component(storage = "SparseSet")]
pub(crate) struct Travelling {
    pub map: String,
}

/// On a character during the tick in which it came in from outside, as opposed to by a reload.
#[derive(Component)]
pub(crate) struct Arrived {
    /// Its saved position is not to be used.
    pub at_given_point: bool,
}

/// Goes in a release. It says where to, since the character may end up somewhere else.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Arrival {
    #[prost(string, tag = "1")]
    pub map: String,
    #[prost(message, optional, tag = "2")]
    pub point: Option<MoveTo3d>,
    /// 0 until one is found.
    #[prost(uint64, tag = "3")]
    pub world: u64,
}

/// On a character whose stay began with the end of a teleport, for its client's `Entered`.
#[derive(Component)]
pub(crate) struct Teleported {
    pub error: Option<TeleportError>,
    /// No connection has been told yet.
    pub is_unreported: bool,
}

pub(super) fn end(
    world: &mut World,
    entity: Entity,
    map: String,
    result: Result<(), TeleportError>,
) {
    write_on_demand(
        world,
        TeleportEnded {
            entity,
            map,
            result,
        },
    );
}

/// For a character that is still in the world that it meant to leave.
pub(super) fn fail(world: &mut World, entity: Entity, map: String, why: String) {
    if let Some(character) = world.get::<Character>(entity).map(Character::id) {
        (world.resource_mut::<Connections>()).report(
            character,
            problem::Kind::Teleport,
            why.clone(),
        );
        end(world, entity, map, Err(TeleportError::Refused(why)));
    }
}
