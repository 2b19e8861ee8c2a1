//! Who is in a world, and who is on the way in or out.

mod entering;
mod leaving;

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
pub(super) use entering::full;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::relay::dismissed::Next,
};

use super::occupant::{Applicant, Occupant};
use crate::{Occupancy, batches::Address, connections::Connections};

/// An account's place in the world.
enum Seat {
    /// Its claim is not answered yet.
    Claiming(Applicant),
    Present(Occupant),
    /// Its release is not acknowledged yet.
    Releasing(CharacterId, Next),
    /// The same for one that never entered. Its client is told once the store shows the outcome.
    Refusing(Applicant, Next),
}

#[derive(Default)]
pub(super) struct Seats {
    seats: BTreeMap<AccountId, Seat>,
    /// For each account, the best connection that has not been dealt with.
    waiting: BTreeMap<AccountId, Applicant>,
    accounts: BTreeMap<CharacterId, AccountId>,
}

impl Seats {
    pub fn is_empty(&self) -> bool {
        self.seats.is_empty() && self.waiting.is_empty()
    }

    /// The characters that are in the world.
    pub fn present(&self) -> Vec<Occupancy> {
        let occupancy = |(&account, seat): (_, &Seat)| match seat {
            Seat::Present(occupant) => Some(Occupancy {
                account,
                character: occupant.character,
                entity: occupant.entity,
                connection: occupant.grace_ends.is_none().then_some(occupant.rank),
            }),
            _ => None,
        };
        self.seats.iter().filter_map(occupancy).collect()
    }

    pub fn present_count(&self) -> usize {
        self.accounts.len()
    }

    /// Whether anyone is to leave whose release is in no commit yet.
    pub fn has_departures(&self) -> bool {
        let departs = |seat: &Seat| matches!(seat, Seat::Present(it) if it.departure.is_some());
        self.seats.values().any(departs)
    }

    /// The connections that match have ended.
    pub fn disconnect(
        &mut self,
        world: &mut World,
        ended: impl Fn(Address) -> bool,
        attached: &[CharacterId],
    ) {
        let has_ended = |applicant: &Applicant| applicant.address.is_some_and(&ended);
        self.waiting.retain(|_, applicant| !has_ended(applicant));
        for seat in self.seats.values_mut() {
            if let Seat::Claiming(applicant)
            | Seat::Refusing(applicant, _)
            | Seat::Present(Occupant {
                challenger: Some(applicant),
                ..
            }) = seat
                && has_ended(applicant)
            {
                applicant.address = None;
            }
        }
        for &character in attached {
            self.drop_connection(world, character, None);
        }
    }

    /// Leaves a character without a connection, and tells its gateway `next` if there is one.
    pub fn drop_connection(
        &mut self,
        world: &mut World,
        character: CharacterId,
        next: Option<Next>,
    ) {
        let connection = world.resource_mut::<Connections>().detach(character);
        if let Some((connection, next)) = connection.zip(next) {
            world
                .resource_mut::<Connections>()
                .batches
                .dismiss(connection.address, next);
        }
        if let Some(occupant) = self.occupant(character) {
            occupant.begin_grace(world);
        }
    }

    fn occupant(&mut self, character: CharacterId) -> Option<&mut Occupant> {
        match self.seats.get_mut(self.accounts.get(&character)?)? {
            Seat::Present(occupant) => Some(occupant),
            _ => None,
        }
    }
}
