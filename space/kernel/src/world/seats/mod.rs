//! Who is in a world, who is on the way in or out, and which connection wins an account.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::{
        game::CloseReason,
        node::{Done, Grant},
        placement::KickPlayer,
        relay::{Full, dismissed::Next},
        store::{Claim, HeldCharacter, Release, Verdict, verdict},
        world::{FromWorld, problem},
    },
    wire::MAIN_LANE,
};
use tracing::{debug, info};

use super::{
    Departure, Departures, entry,
    occupant::{Applicant, Occupant, displaced, end_of_grace},
};
use crate::{
    LeaveCause, Occupancy, SaveSchedule, WorldInfo,
    batches::Address,
    commits::Commits,
    connections::{Connections, close},
};

/// How much of the map a tick's newcomers may get between them. A gateway copies it for each.
const TERRAIN_BYTES_PER_TICK: usize = 32 << 20;

/// How often a character that crosses a border is claimed while its release is on the way.
const MAX_CROSSING_CLAIMS: u8 = 20;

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

    /// A character that the world held when it was loaded.
    pub fn reseat(&mut self, world: &mut World, held: HeldCharacter) {
        let grant = Grant {
            account: held.account,
            character: held.id,
            login: held.login,
        };
        let unconnected = Applicant {
            grant,
            ..Applicant::default()
        };
        self.seat(world, held, unconnected, true);
    }

    pub fn apply(&mut self, world: &mut World, applicant: Applicant) {
        let account = AccountId(applicant.grant.account);
        let (winner, loser) = match self.waiting.remove(&account) {
            Some(rival) if rival.rank() > applicant.rank() => (rival, Some(applicant)),
            rival => (applicant, rival),
        };
        // A dismissal for an older view of the winner's own connection is ignored by its gateway.
        if let Some(loser) = loser {
            loser.dismiss(world, displaced());
        }
        self.waiting.insert(account, winner);
    }

    /// Deals with each waiting connection whose account is not in the middle of a change.
    pub fn admit(&mut self, world: &mut World) {
        if self.waiting.is_empty() {
            return;
        }
        let terrain = world.resource::<WorldInfo>().map().encoded_terrain();
        let mut room = TERRAIN_BYTES_PER_TICK.div_ceil(terrain.len().max(1));
        for (account, applicant) in std::mem::take(&mut self.waiting) {
            if room == 0 {
                self.waiting.insert(account, applicant);
                continue;
            }
            let Grant {
                character, login, ..
            } = applicant.grant;
            // The region that it comes from has seen room here, and cannot take it back.
            let capacity = match applicant.crossing {
                Some(_) => u32::MAX,
                None => world.resource::<WorldInfo>().capacity,
            };
            let claim = Claim {
                account: account.0,
                character,
                login,
                capacity,
            };
            let is_full = self.accounts.len() >= capacity as usize;
            // Otherwise it waits, since a claim may be refused in favour of its own reservation.
            let has_room = self.seats.len() < capacity as usize;
            match self.seats.get_mut(&account) {
                None if applicant.to_holder => applicant.dismiss(world, Next::Reroute(Done {})),
                None if is_full => {
                    if let Some(address) = applicant.address {
                        world
                            .resource_mut::<Commits>()
                            .turn_away(character, address);
                    }
                }
                None if has_room => {
                    let mut commits = world.resource_mut::<Commits>();
                    match applicant.crossing {
                        Some(_) => commits.claim_without_saving(claim),
                        None => commits.claim(claim),
                    }
                    self.seats.insert(account, Seat::Claiming(applicant));
                }
                Some(Seat::Present(occupant)) if occupant.is_steady() => {
                    if applicant.rank() < occupant.rank {
                        let next = occupant.login_ended.then(ended);
                        applicant.dismiss(world, next.unwrap_or_else(displaced));
                    } else if occupant.character.0 != character
                        && let Err(why) = occupant.check_logout(world)
                    {
                        let why = format!("the account's other character cannot log out: {why}");
                        applicant.dismiss(world, Next::Close(close(CloseReason::TryAgain, &why)));
                    } else if occupant.character.0 != character {
                        let release = Release {
                            lowest_login: login,
                            ..Release::default()
                        };
                        let departure = Departure {
                            cause: LeaveCause::Displaced,
                            next: displaced(),
                            release,
                        };
                        occupant.depart(world, departure);
                        self.waiting.insert(account, applicant);
                    } else if login > occupant.rank.0 {
                        world.resource_mut::<Commits>().claim(claim);
                        occupant.challenger = Some(applicant);
                    } else {
                        occupant.connect(world, applicant);
                    }
                }
                _ => drop(self.waiting.insert(account, applicant)),
            }
            room -=
                usize::from(applicant.crossing.is_none() && !self.waiting.contains_key(&account));
        }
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

    /// Turns away everyone who is not in the world yet.
    pub fn refuse_waiting(&mut self, world: &mut World, next: &Next) {
        for applicant in std::mem::take(&mut self.waiting).into_values() {
            applicant.dismiss(world, next.clone());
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
                (occupant.departure).take_if(|it| it.cause == LeaveCause::Crossed);
            }
        }
        for (&account, seat) in &mut self.seats {
            // A claim in flight is answered first, or its verdict would find nobody.
            if let Seat::Present(occupant) = seat
                && occupant.challenger.is_none()
                && let Some(mut departure) = occupant.departure.take()
            {
                let character = occupant.character;
                if departure.cause != LeaveCause::Crossed {
                    info!(%account, %character, cause = ?departure.cause, "a character leaves");
                }
                let last_write = entry::despawn(world, occupant.entity, character);
                departure.release.character = character.0;
                (world.resource_mut::<Commits>()).release(account, last_write, departure.release);
                world.resource_mut::<Connections>().orphan(character);
                self.accounts.remove(&character);
                // Its claim need not wait for the answer, unless a call to its client does.
                if matches!(departure.next, Next::Cross(_))
                    && !world.resource::<Commits>().holds_call_for(character)
                    && !world
                        .resource::<Connections>()
                        .durable
                        .iter()
                        .any(|it| it.to == character)
                {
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

    pub fn judge(&mut self, world: &mut World, account: AccountId, verdict: Verdict) {
        debug!(%account, verdict = ?verdict.result(), "a claim was answered");
        let is_held_elsewhere = verdict.result() == verdict::Result::HeldElsewhere;
        let outcome = match (verdict.result(), verdict.character) {
            (verdict::Result::Granted, Some(held)) => Ok(held),
            (verdict::Result::StaleLogin, _) => Err(displaced()),
            (verdict::Result::EndedLogin, _) => Err(ended()),
            (verdict::Result::NoSeat, _) => Err(full(world)),
            (verdict::Result::NoSuchCharacter, _) => Err(Next::Close(close(
                CloseReason::CharacterRefused,
                "the character does not exist",
            ))),
            _ => Err(Next::Reroute(Done {})),
        };
        match self.seats.get_mut(&account) {
            Some(&mut Seat::Claiming(applicant)) => {
                self.seats.remove(&account);
                match outcome {
                    Ok(held) => self.seat(world, held, applicant, false),
                    Err(_)
                        if is_held_elsewhere
                            && applicant.address.is_some()
                            && applicant
                                .crossing
                                .is_some_and(|claims| claims < MAX_CROSSING_CLAIMS) =>
                    {
                        let crossing = applicant.crossing.map(|claims| claims + 1);
                        self.wait_again(
                            world,
                            Applicant {
                                crossing,
                                ..applicant
                            },
                        );
                    }
                    Err(next) => applicant.dismiss(world, next),
                }
            }
            Some(Seat::Present(occupant)) => {
                let Some(challenger) = occupant.challenger.take() else {
                    return;
                };
                match outcome {
                    // It was already on its way out, so the newer login follows it.
                    Ok(_) if occupant.departure.is_some() => {
                        world.resource_mut::<SaveSchedule>().forced = true;
                        self.wait_again(world, challenger);
                    }
                    // Its login was ended while the claim was on its way.
                    Ok(_) if challenger.rank() < occupant.rank => {
                        challenger.dismiss(world, ended())
                    }
                    Ok(_) => occupant.connect(world, challenger),
                    Err(next) => {
                        world.resource_mut::<SaveSchedule>().forced = true;
                        challenger.dismiss(world, next);
                    }
                }
            }
            _ => {}
        }
    }

    /// Whoever waits already came later, and so wins a tie: it is the same connection.
    fn wait_again(&mut self, world: &mut World, applicant: Applicant) {
        let later = (self.waiting).insert(AccountId(applicant.grant.account), applicant);
        later.into_iter().for_each(|it| self.apply(world, it));
    }

    fn seat(
        &mut self,
        world: &mut World,
        held: HeldCharacter,
        applicant: Applicant,
        reloaded: bool,
    ) {
        let (account, character) = (AccountId(held.account), CharacterId(held.id));
        if let Err((why, creation_refused)) = entry::check(world, &held) {
            info!(%account, %character, why = why.0, "a character is refused");
            let release = Release {
                character: character.0,
                creation_refused,
                ..Release::default()
            };
            world
                .resource_mut::<Commits>()
                .release(account, None, release);
            let next = Next::Close(close(CloseReason::CharacterRefused, &why.0));
            self.seats.insert(account, Seat::Refusing(applicant, next));
            return;
        }
        match applicant.crossing {
            Some(_) => debug!(%account, %character, "a character has crossed"),
            None => info!(%account, %character, reloaded, "a character enters"),
        }
        let login_ended = reloaded && held.login_ended;
        let is_crossing = applicant.crossing.is_some();
        let entity = entry::spawn(world, held, reloaded, is_crossing);
        let occupant = Occupant {
            character,
            entity,
            rank: applicant.rank(),
            login_ended,
            grace_ends: applicant.address.is_none().then(|| end_of_grace(world)),
            challenger: None,
            departure: None,
        };
        if let Some(address) = applicant.address {
            entry::attach(world, character, entity, address, is_crossing);
        }
        world.resource_mut::<SaveSchedule>().wanted |= !is_crossing;
        self.accounts.insert(character, account);
        self.seats.insert(account, Seat::Present(occupant));
    }

    fn occupant(&mut self, character: CharacterId) -> Option<&mut Occupant> {
        match self.seats.get_mut(self.accounts.get(&character)?)? {
            Seat::Present(occupant) => Some(occupant),
            _ => None,
        }
    }
}

/// Tells a character's client that it has left, and the client's gateway what comes next.
fn end_view(world: &mut World, character: CharacterId, next: Next) {
    let (mut connections, crossing) = (
        world.resource_mut::<Connections>(),
        matches!(next, Next::Cross(_)),
    );
    let left = FromWorld {
        left: true,
        moving: crossing,
        crossing,
        ..FromWorld::default()
    };
    connections.send_frame(character, MAIN_LANE, left);
    if let Some(connection) = connections.detach(character) {
        connections.batches.dismiss(connection.address, next);
    }
}

pub(super) fn full(world: &World) -> Next {
    let info = world.resource::<WorldInfo>();
    Next::Full(Full {
        map: info.row.map.clone(),
        dungeon: info.is_dungeon(),
    })
}

fn ended() -> Next {
    Next::Close(close(CloseReason::LoginEnded, "this login has been ended"))
}
