//! One character's stay: the connection that asks for it, has it, or loses it.

use std::time::Duration;

use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::CharacterId,
    proto::{game::CloseReason, node::Grant, relay::dismissed::Next},
};

use super::{Departure, approach::Approach, entry};
use crate::{
    Disconnected, Leaving, Online, Rejection, Resumed, SaveSchedule, WorldInfo,
    batches::Address,
    connections::{Connections, close},
    info::hooks,
    write_on_demand,
};

/// How long past its grace period a veto can keep a character that has no connection.
const MAX_VETO_HOLD: Duration = Duration::from_secs(120);

/// A connection that asks for a character.
#[derive(Clone, Copy, Default)]
pub(super) struct Applicant {
    /// `None` once the connection has ended.
    pub address: Option<Address>,
    pub grant: Grant,
    pub attempt: u32,
    /// It came only because a character of its account was here.
    pub to_holder: bool,
    pub approach: Approach,
}

impl Applicant {
    pub fn rank(&self) -> (u64, u32) {
        (self.grant.login, self.attempt)
    }

    pub fn dismiss(self, world: &mut World, next: Next) {
        if let Some(address) = self.address {
            (world.resource_mut::<Connections>().batches).dismiss(address, next);
        }
    }
}

pub(super) fn displaced() -> Next {
    let why = "the account has logged in somewhere else";
    Next::Close(close(CloseReason::Displaced, why))
}

/// The tick at which a character leaves if it loses its connection now.
pub(super) fn end_of_grace(world: &World) -> u64 {
    let info = world.resource::<WorldInfo>();
    info.tick() + info.ticks_in(info.game.grace)
}

/// A character that is in the world.
pub(super) struct Occupant {
    pub character: CharacterId,
    pub entity: Entity,
    /// The login number and resume attempt of its latest connection.
    pub rank: (u64, u32),
    /// Its rank stands for the end of the last login, not for a newer one.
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
    pub fn connect(&mut self, world: &mut World, winner: Applicant) {
        let mut connections = world.resource_mut::<Connections>();
        if let Some(loser) = connections.detach(self.character) {
            connections.batches.dismiss(loser.address, displaced());
        }
        (self.rank, self.login_ended) = (winner.rank(), false);
        let Some(address) = winner.address else {
            return self.begin_grace(world);
        };
        self.grace_ends = None;
        let entity = self.entity;
        entry::attach(world, self.character, entity, address, false);
        write_on_demand(world, Resumed { entity });
    }

    pub fn begin_grace(&mut self, world: &mut World) {
        if self.grace_ends.is_none() {
            self.grace_ends = Some(end_of_grace(world));
            let entity = world.entity_mut(self.entity).remove::<Online>().id();
            write_on_demand(world, Disconnected { entity });
            world.resource_mut::<SaveSchedule>().wanted = true;
        }
    }

    pub fn depart(&mut self, world: &mut World, departure: Departure) {
        let (entity, cause) = (self.entity, departure.cause);
        write_on_demand(world, Leaving { entity, cause });
        world.resource_mut::<SaveSchedule>().forced = true;
        self.departure = Some(departure);
    }

    pub fn check_logout(&self, world: &mut World) -> Result<(), Rejection> {
        hooks(world).try_for_each(|feature| feature.check_logout(world, self.entity))
    }

    /// Whether it has been without a connection for long enough to leave.
    pub fn has_timed_out(&self, world: &mut World) -> bool {
        let info = world.resource::<WorldInfo>();
        let overdue = self.grace_ends.and_then(|end| info.tick().checked_sub(end));
        let longest = info.ticks_in(MAX_VETO_HOLD);
        overdue.is_some_and(|ticks| ticks >= longest || self.check_logout(world).is_ok())
    }

    /// Whether it is neither leaving nor waiting for the claim of a newer login.
    pub fn is_steady(&self) -> bool {
        self.challenger.is_none() && self.departure.is_none()
    }
}
