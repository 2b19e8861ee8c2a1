//! Who is in a world, who is on the way in or out, and which connection wins an account.

mod occupant;
mod scene;

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::{AccountId, CharacterId, SessionId},
    proto::{
        game::CloseReason,
        node::{Done, Grant},
        relay::dismissed::Next,
        store::{Claim, HeldCharacter, Release, Verdict, verdict},
        world::FromWorld,
    },
    wire::MAIN_LANE,
};
use tracing::{debug, info};

use self::occupant::Occupant;
pub(super) use self::{
    occupant::{Applicant, Departure},
    scene::Scene,
};
use super::{GatewayId, arrival, commits::SaveSchedule, links::close};
use crate::{
    basics::{LeaveCause, WorldInfo},
    services::matches::Match,
};

/// How much of the map a tick's newcomers may get between them. A gateway copies it for each.
const TERRAIN_BYTES_PER_TICK: usize = 32 << 20;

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
    grace_ticks: u64,
}

impl Seats {
    pub fn new(grace_ticks: u64) -> Self {
        Self {
            grace_ticks,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.seats.is_empty() && self.waiting.is_empty()
    }

    /// The characters that are in the world.
    pub fn present(&self) -> impl Iterator<Item = (CharacterId, Entity)> + '_ {
        self.seats.values().filter_map(|seat| match seat {
            Seat::Present(occupant) => Some((occupant.character, occupant.entity)),
            _ => None,
        })
    }

    /// The same, with their accounts and connections.
    pub fn occupancies(&self) -> impl Iterator<Item = super::Occupancy> + '_ {
        self.seats.iter().filter_map(|(&account, seat)| match seat {
            Seat::Present(occupant) => Some(super::Occupancy {
                account,
                character: occupant.character,
                entity: occupant.entity,
                connection: occupant.grace_ends.is_none().then_some(occupant.rank),
            }),
            _ => None,
        })
    }

    /// The account's character, if it is here under `login` or an earlier one.
    pub fn character_of(&self, account: AccountId, login: u64) -> Option<CharacterId> {
        match self.seats.get(&account)? {
            Seat::Present(occupant) if occupant.rank.0 <= login => Some(occupant.character),
            _ => None,
        }
    }

    /// Whether anyone is to leave whose release is in no commit yet.
    pub fn has_departures(&self) -> bool {
        let departs = |seat: &Seat| matches!(seat, Seat::Present(it) if it.departure.is_some());
        self.seats.values().any(departs)
    }

    /// A character that the world held when it was loaded.
    pub fn reseat(&mut self, scene: &mut Scene, held: HeldCharacter) {
        let grant = Grant {
            account: held.account,
            character: held.id,
            login: held.login,
        };
        self.seat(
            scene,
            held,
            Applicant {
                address: None,
                grant,
                attempt: 0,
                to_holder: false,
            },
            true,
        );
    }

    pub fn apply(&mut self, scene: &mut Scene, applicant: Applicant) {
        let account = AccountId(applicant.grant.account);
        let (winner, loser) = match self.waiting.remove(&account) {
            Some(rival) if rival.rank() > applicant.rank() => (rival, Some(applicant)),
            rival => (applicant, rival),
        };
        // A dismissal for an older view of the winner's own connection is ignored by its gateway.
        if let Some(loser) = loser {
            scene.dismiss(loser, displaced());
        }
        self.waiting.insert(account, winner);
    }

    /// Deals with each waiting connection whose account is not in the middle of a change.
    pub fn admit(&mut self, scene: &mut Scene) {
        if self.waiting.is_empty() {
            return;
        }
        let terrain = scene.world.resource::<WorldInfo>().map().encoded_terrain();
        let mut room = TERRAIN_BYTES_PER_TICK.div_ceil(terrain.len().max(1));
        for (account, applicant) in std::mem::take(&mut self.waiting) {
            if room == 0 {
                self.waiting.insert(account, applicant);
                continue;
            }
            let Grant {
                character, login, ..
            } = applicant.grant;
            let claim = Claim {
                account: account.0,
                character,
                login,
            };
            let capacity = scene.world.resource::<WorldInfo>().map().row.capacity as usize;
            // In a match the store decides, since it knows whom seats are reserved for.
            let is_full = self.seats.len() >= capacity && !scene.world.contains_resource::<Match>();
            match self.seats.get_mut(&account) {
                None if applicant.to_holder => scene.dismiss(applicant, Next::Reroute(Done {})),
                None if is_full => {
                    if let Some(address) = applicant.address {
                        scene.commits.turn_away(character, address);
                    }
                }
                None => {
                    scene.commits.claim(claim);
                    self.seats.insert(account, Seat::Claiming(applicant));
                }
                Some(Seat::Present(occupant))
                    if occupant.challenger.is_none() && occupant.departure.is_none() =>
                {
                    if applicant.rank() < occupant.rank {
                        let next = if occupant.login_ended {
                            ended
                        } else {
                            displaced
                        };
                        scene.dismiss(applicant, next());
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
                        occupant.depart(scene, departure);
                        self.waiting.insert(account, applicant);
                    } else if login > occupant.rank.0 {
                        scene.commits.claim(claim);
                        occupant.challenger = Some(applicant);
                    } else {
                        occupant.connect(scene, applicant, self.grace_ticks);
                    }
                }
                Some(_) => drop(self.waiting.insert(account, applicant)),
            }
            room -= usize::from(!self.waiting.contains_key(&account));
        }
    }

    /// The connections that match have ended.
    pub fn disconnect(
        &mut self,
        scene: &mut Scene,
        ended: impl Fn((GatewayId, SessionId)) -> bool,
        attached: &[CharacterId],
    ) {
        let has_ended = |applicant: &Applicant| {
            applicant
                .address
                .is_some_and(|address| ended(address.connection()))
        };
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
        attached
            .iter()
            .for_each(|&character| self.drop_link(scene, character, None));
    }

    /// Leaves a character without a connection, telling its gateway `next` if that is news to it.
    pub fn drop_link(&mut self, scene: &mut Scene, character: CharacterId, next: Option<Next>) {
        let grace_ticks = self.grace_ticks;
        let link = scene.links().detach(character);
        if let Some((link, next)) = link.zip(next) {
            scene.links().batches.dismiss(link.address, next);
        }
        if let Some(occupant) = self.occupant(character) {
            occupant.begin_grace(scene, grace_ticks);
        }
    }

    /// Has a character leave at the end of this tick, unless it is leaving already.
    pub fn depart(&mut self, scene: &mut Scene, character: CharacterId, mut departure: Departure) {
        if let Some(occupant) = self
            .occupant(character)
            .filter(|occupant| occupant.departure.is_none())
        {
            if matches!(departure.cause, LeaveCause::LoggedOut | LeaveCause::Kicked) {
                // No ticket of this login gets back in.
                departure.release.lowest_login = occupant.rank.0 + 1;
            }
            occupant.depart(scene, departure);
        }
    }

    pub fn end_grace_periods(&mut self, scene: &mut Scene) {
        // Everyone is connected.
        if scene.links().len() == self.seats.len() {
            return;
        }
        let tick = scene.world.resource::<WorldInfo>().tick();
        for seat in self.seats.values_mut() {
            if let Seat::Present(
                occupant @ Occupant {
                    challenger: None,
                    departure: None,
                    ..
                },
            ) = seat
                && occupant.grace_ends.is_some_and(|end| end <= tick)
            {
                occupant.depart(
                    scene,
                    Departure::closing(LeaveCause::TimedOut, CloseReason::TimedOut, ""),
                );
            }
        }
    }

    /// Turns away everyone who is not in the world yet.
    pub fn refuse_waiting(&mut self, scene: &mut Scene, next: &Next) {
        for applicant in std::mem::take(&mut self.waiting).into_values() {
            scene.dismiss(applicant, next.clone());
        }
    }

    /// Freezes those who leave. Their sections must be up to date.
    pub fn release_departing(&mut self, scene: &mut Scene) {
        // Every departure forces a save, so other ticks need not look.
        if !scene.world.resource::<SaveSchedule>().forced {
            return;
        }
        for (&account, seat) in &mut self.seats {
            // A claim in flight is answered first, or its verdict would find nobody.
            if let Seat::Present(
                occupant @ Occupant {
                    challenger: None, ..
                },
            ) = seat
                && let Some(Departure {
                    cause,
                    next,
                    release,
                }) = occupant.departure.take()
            {
                let character = occupant.character;
                info!(%account, %character, ?cause, "a character leaves");
                let last_write = arrival::despawn(scene.world, occupant.entity, character);
                scene.commits.release(
                    account,
                    last_write,
                    Release {
                        character: character.0,
                        ..release
                    },
                );
                scene.links().orphan(character);
                self.accounts.remove(&character);
                *seat = Seat::Releasing(character, next);
            }
        }
    }

    pub fn finish_release(&mut self, scene: &mut Scene, account: AccountId) {
        let seat = self.seats.remove(&account);
        if let Some(Seat::Refusing(applicant, next)) = seat {
            scene.dismiss(applicant, next);
        } else if let Some(Seat::Releasing(character, next)) = seat {
            let mut links = scene.links();
            links.send_frame(
                character,
                MAIN_LANE,
                FromWorld {
                    left: true,
                    ..FromWorld::default()
                },
            );
            if let Some(link) = links.detach(character) {
                links.batches.dismiss(link.address, next);
            }
        }
    }

    pub fn judge(&mut self, scene: &mut Scene, account: AccountId, verdict: Verdict) {
        debug!(%account, verdict = ?verdict.result(), "a claim was answered");
        let outcome = match (verdict.result(), verdict.character) {
            (verdict::Result::Granted, Some(held)) => Ok(held),
            (verdict::Result::StaleLogin, _) => Err(displaced()),
            (verdict::Result::EndedLogin, _) => Err(ended()),
            (verdict::Result::NoSeat, _) => Err(Next::Full(scene.full())),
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
                    Ok(held) => self.seat(scene, held, applicant, false),
                    Err(next) => scene.dismiss(applicant, next),
                }
            }
            Some(Seat::Present(occupant)) => {
                let Some(challenger) = occupant.challenger.take() else {
                    return;
                };
                match outcome {
                    // It was already on its way out, so the newer login follows it.
                    Ok(_) if occupant.departure.is_some() => {
                        scene.world.resource_mut::<SaveSchedule>().forced = true;
                        // Whoever waits came later, and so wins a tie: it is the same connection.
                        let later = self.waiting.insert(account, challenger);
                        later.into_iter().for_each(|it| self.apply(scene, it));
                    }
                    Ok(_) => occupant.connect(scene, challenger, self.grace_ticks),
                    Err(next) => {
                        scene.world.resource_mut::<SaveSchedule>().forced = true;
                        scene.dismiss(challenger, next);
                    }
                }
            }
            _ => {}
        }
    }

    fn seat(
        &mut self,
        scene: &mut Scene,
        held: HeldCharacter,
        applicant: Applicant,
        reloaded: bool,
    ) {
        let (account, character) = (AccountId(held.account), CharacterId(held.id));
        if let Err(arrival::Refusal { why, deletes }) = arrival::check(scene.world, &held) {
            info!(%account, %character, why, "a character is refused");
            scene.commits.release(
                account,
                None,
                Release {
                    character: character.0,
                    creation_refused: deletes,
                    ..Release::default()
                },
            );
            let next = Next::Close(close(CloseReason::CharacterRefused, &why));
            self.seats.insert(account, Seat::Refusing(applicant, next));
            return;
        }
        info!(%account, %character, reloaded, "a character enters");
        let login_ended = reloaded && held.login_ended;
        let entity = arrival::spawn(scene.world, held, reloaded);
        let tick = scene.world.resource::<WorldInfo>().tick();
        let occupant = Occupant {
            character,
            entity,
            rank: applicant.rank(),
            login_ended,
            grace_ends: applicant
                .address
                .is_none()
                .then_some(tick + self.grace_ticks),
            challenger: None,
            departure: None,
        };
        if let Some(address) = applicant.address {
            arrival::attach(scene.world, character, entity, address);
        }
        scene.world.resource_mut::<SaveSchedule>().wanted = true;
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

fn displaced() -> Next {
    Next::Close(close(
        CloseReason::Displaced,
        "the account has logged in somewhere else",
    ))
}

fn ended() -> Next {
    Next::Close(close(CloseReason::LoginEnded, "this login has been ended"))
}
