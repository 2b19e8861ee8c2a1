//! Sending a character out of a world.

use bevy_ecs::world::World;
use evershard_protocol::{
    ids::CharacterId,
    proto::{
        game::CloseReason,
        node::{Done, Route},
        relay::dismissed::Next,
        store::Release,
    },
};

use crate::{LeaveCause, connections::close, table_resource};

/// How a character goes, and what its client is told once that is committed.
pub struct Departure {
    pub(super) cause: LeaveCause,
    pub(super) next: Next,
    pub(super) release: Release,
}

/// Those that features send away. Each leaves at the end of the next tick that runs, so that
/// plugins hear of it first.
#[derive(Default)]
pub struct Departures {
    pub(super) singles: Vec<(CharacterId, Departure)>,
    pub(super) groups: Vec<Group>,
    pub(super) recalled: Vec<CharacterId>,
}

table_resource!(Departures);

pub(super) struct Group {
    pub members: Vec<(CharacterId, Departure)>,
    pub on_failure: Box<dyn FnOnce(&mut World) + Send + Sync>,
}

impl Departures {
    /// It has no effect on a character that has left, or is leaving already.
    pub fn push(&mut self, character: CharacterId, departure: Departure) {
        self.singles.push((character, departure));
    }

    /// Whether this tick has sent the character away, other than seamlessly.
    pub fn has_other_than_seamless(&self, character: CharacterId) -> bool {
        let mut own = self.singles.iter().filter(|(it, _)| *it == character);
        own.any(|(_, it)| it.cause != LeaveCause::Crossed)
    }

    /// Keeps a character that is about to leave seamlessly here after all.
    pub fn recall(&mut self, character: CharacterId) {
        self.recalled.push(character);
    }

    /// All are released in one commit. If one of them cannot be, all stay and `on_failure` runs.
    pub fn push_group(
        &mut self,
        members: Vec<(CharacterId, Departure)>,
        on_failure: impl FnOnce(&mut World) + Send + Sync + 'static,
    ) {
        let on_failure = Box::new(on_failure);
        self.groups.push(Group {
            members,
            on_failure,
        });
    }
}

impl Departure {
    pub fn kick(reason: &str) -> Self {
        Self::closing(LeaveCause::Kicked, CloseReason::Kicked, reason)
    }

    /// `arrival` comes back in the destination's `HeldCharacter`.
    pub fn teleport(destination: u64, arrival: Vec<u8>) -> Self {
        Self {
            cause: LeaveCause::Teleported,
            next: Next::Reroute(Done {}),
            release: Release {
                destination,
                arrival: arrival.into(),
                ..Release::default()
            },
        }
    }

    /// Into the world at `route`, where its client's view goes on.
    pub fn seamless(route: Route) -> Self {
        Self {
            cause: LeaveCause::Crossed,
            release: Release {
                destination: route.world,
                ..Release::default()
            },
            next: Next::Cross(route),
        }
    }

    pub(super) fn closing(cause: LeaveCause, reason: CloseReason, message: &str) -> Self {
        Self {
            cause,
            next: Next::Close(close(reason, message)),
            release: Release::default(),
        }
    }
}
