//! One character's stay: the connection that asks for it, has it, or loses it.

use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::CharacterId,
    proto::{game::CloseReason, node::Grant, relay::dismissed::Next, store::Release},
};

use super::{Scene, displaced};
use crate::{
    basics::{Disconnected, LeaveCause, Leaving, Resumed, WorldInfo},
    world::{
        arrival,
        commits::SaveSchedule,
        links::{Address, close},
    },
};

/// A connection that asks for a character.
#[derive(Clone, Copy)]
pub(in crate::world) struct Applicant {
    /// `None` once the connection has ended.
    pub address: Option<Address>,
    pub grant: Grant,
    pub attempt: u32,
    /// It came only because a character of its account was here.
    pub to_holder: bool,
}

impl Applicant {
    pub fn rank(&self) -> (u64, u32) {
        (self.grant.login, self.attempt)
    }
}

/// How a character goes, and what its client is told once that is committed.
pub(in crate::world) struct Departure {
    pub cause: LeaveCause,
    pub next: Next,
    pub release: Release,
}

impl Departure {
    pub fn closing(cause: LeaveCause, reason: CloseReason, message: &str) -> Self {
        Self {
            cause,
            next: Next::Close(close(reason, message)),
            release: Release::default(),
        }
    }
}

/// A character that is in the world.
pub(super) struct Occupant {
    pub character: CharacterId,
    pub entity: Entity,
    /// The login number and resume attempt of its latest connection.
    pub rank: (u64, u32),
    /// Its rank came from the store, and stands for the end of the last login, not for a newer one.
    pub login_ended: bool,
    /// The tick at which it leaves, while it has no connection.
    pub grace_ends: Option<u64>,
    /// A newer login, whose claim is not answered yet.
    pub challenger: Option<Applicant>,
    /// It leaves at the end of this tick.
    pub departure: Option<Departure>,
}

impl Occupant {
    /// Gives the character to a connection that has won it.
    pub fn connect(&mut self, scene: &mut Scene, winner: Applicant, grace_ticks: u64) {
        let mut links = scene.links();
        if let Some(loser) = links.detach(self.character) {
            links.batches.dismiss(loser.address, displaced());
        }
        (self.rank, self.login_ended) = (winner.rank(), false);
        let Some(address) = winner.address else {
            return self.begin_grace(scene, grace_ticks);
        };
        self.grace_ends = None;
        arrival::attach(scene.world, self.character, self.entity, address);
        scene.world.write_message(Resumed {
            entity: self.entity,
        });
    }

    pub fn begin_grace(&mut self, scene: &mut Scene, grace_ticks: u64) {
        if self.grace_ends.is_none() {
            self.grace_ends = Some(scene.world.resource::<WorldInfo>().tick() + grace_ticks);
            arrival::detach(scene.world, self.entity);
            scene.world.write_message(Disconnected {
                entity: self.entity,
            });
            scene.world.resource_mut::<SaveSchedule>().wanted = true;
        }
    }

    pub fn depart(&mut self, scene: &mut Scene, departure: Departure) {
        scene.world.write_message(Leaving {
            entity: self.entity,
            cause: departure.cause,
        });
        scene.world.resource_mut::<SaveSchedule>().forced = true;
        self.departure = Some(departure);
    }
}
