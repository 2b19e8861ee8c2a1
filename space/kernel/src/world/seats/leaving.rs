//! Departures, and the releases that follow them.

use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::{
        game::CloseReason,
        placement::KickPlayer,
        relay::dismissed::Next,
        world::{FromWorld, problem},
    },
    wire::MAIN_LANE,
};
use tracing::info;

use super::{Seat, Seats};
use crate::{
    LeaveCause, SaveSchedule,
    commits::Commits,
    connections::Connections,
    world::{Departure, Departures, approach::keeps_view, entry},
};

impl Seats {
    /// Has a character leave at the end of this tick, unless it is leaving already.
    pub fn depart(&mut self, world: &mut World, character: CharacterId, mut departure: Departure) {
        if let Some(occupant) = self.occupant(character)
            && occupant.departure.is_none()
        {
            if matches!(departure.cause, LeaveCause::LoggedOut | LeaveCause::Kicked) {
                // No ticket of this login gets back in.
                departure.release.lowest_login = occupant.rank.0 + 1;
            }
            occupant.depart(world, departure);
        }
    }

    /// Sends away the account's character, if it is here under the kick's login or an earlier one.
    pub fn kick(&mut self, world: &mut World, kick: &KickPlayer) {
        let occupant = match self.seats.get_mut(&AccountId(kick.account)) {
            Some(Seat::Present(it)) if it.rank.0 <= kick.login && it.departure.is_none() => it,
            _ => return,
        };
        let (character, departure) = (occupant.character, Departure::kick(&kick.reason));
        if !kick.by_player || occupant.check_logout(world).is_ok() {
            return self.depart(world, character, departure);
        }
        // It stays as after a hang-up, and as after a reload, no ended login gets it back.
        (occupant.rank, occupant.login_ended) = ((kick.login, 0), true);
        self.drop_connection(world, character, Some(departure.next));
    }

    /// The character's player asks to log out.
    pub fn log_out(&mut self, world: &mut World, character: CharacterId) {
        let staying = self.occupant(character).filter(|it| it.departure.is_none());
        if let Some(Err(why)) = staying.map(|it| it.check_logout(world)) {
            let mut connections = world.resource_mut::<Connections>();
            return connections.report(character, problem::Kind::Logout, why.0);
        }
        let (cause, reason) = (LeaveCause::LoggedOut, CloseReason::LoggedOut);
        self.depart(
            world,
            character,
            Departure::closing(cause, reason, "logged out"),
        );
    }

    /// Whether the character is here, and would be released in the tick in which it departs.
    pub fn is_steady(&mut self, character: CharacterId) -> bool {
        self.occupant(character).is_some_and(|it| it.is_steady())
    }

    pub fn end_grace_periods(&mut self, world: &mut World) {
        // Everyone is connected.
        if world.resource_mut::<Connections>().count() == self.seats.len() {
            return;
        }
        for seat in self.seats.values_mut() {
            if let Seat::Present(occupant) = seat
                && occupant.is_steady()
                && occupant.has_timed_out(world)
            {
                let departure = Departure::closing(LeaveCause::TimedOut, CloseReason::TimedOut, "");
                occupant.depart(world, departure);
            }
        }
    }

    /// Freezes those who leave. Their sections must be up to date.
    pub fn release_departing(&mut self, world: &mut World) {
        // Every departure forces a save, so other ticks need not look.
        if !world.resource::<SaveSchedule>().forced {
            return;
        }
        for character in std::mem::take(&mut world.resource_mut::<Departures>().recalled) {
            if let Some(occupant) = self.occupant(character) {
                (occupant.departure).take_if(|it| keeps_view(&it.next));
            }
        }
        for (&account, seat) in &mut self.seats {
            // A claim in flight is answered first, or its verdict would find nobody.
            if let Seat::Present(occupant) = seat
                && occupant.challenger.is_none()
                && let Some(mut departure) = occupant.departure.take()
            {
                let character = occupant.character;
                if !keeps_view(&departure.next) {
                    info!(%account, %character, cause = ?departure.cause, "a character leaves");
                }
                let last_write = entry::despawn(world, occupant.entity, character);
                departure.release.character = character.0;
                (world.resource_mut::<Commits>()).release(account, last_write, departure.release);
                world.resource_mut::<Connections>().orphan(character);
                self.accounts.remove(&character);
                // Its claim need not wait for the answer, unless a call to its client does.
                if keeps_view(&departure.next) && !awaits_durable_call(world, character) {
                    end_view(world, character, departure.next.clone());
                }
                *seat = Seat::Releasing(character, departure.next);
            }
        }
    }

    pub fn finish_release(&mut self, world: &mut World, account: AccountId) {
        let seat = self.seats.remove(&account);
        if let Some(Seat::Refusing(applicant, next)) = seat {
            applicant.dismiss(world, next);
        } else if let Some(Seat::Releasing(character, next)) = seat {
            end_view(world, character, next);
        }
    }
}

fn awaits_durable_call(world: &World, character: CharacterId) -> bool {
    let made_now = &world.resource::<Connections>().durable;
    made_now.iter().any(|it| it.to == character)
        || world.resource::<Commits>().holds_call_for(character)
}

/// Tells a character's client that it has left, and the client's gateway what comes next.
fn end_view(world: &mut World, character: CharacterId, next: Next) {
    let mut connections = world.resource_mut::<Connections>();
    let left = FromWorld {
        left: true,
        moving: keeps_view(&next),
        crossing: keeps_view(&next),
        ..FromWorld::default()
    };
    connections.send_frame(character, MAIN_LANE, left);
    if let Some(connection) = connections.detach(character) {
        connections.batches.dismiss(connection.address, next);
    }
}
