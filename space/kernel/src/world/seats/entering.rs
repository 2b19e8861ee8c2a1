//! Claims, their verdicts, and which connection wins an account.

use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::{
        game::CloseReason,
        node::{Done, Grant},
        relay::{Full, dismissed::Next},
        store::{Claim, HeldCharacter, Release, Verdict, verdict},
    },
};
use tracing::{debug, info};

use super::{Seat, Seats};
use crate::{
    LeaveCause, SaveSchedule, WorldInfo,
    commits::Commits,
    connections::close,
    world::{
        Departure, entry,
        occupant::{Applicant, Occupant, displaced, end_of_grace},
    },
};

/// How much of the map a tick's newcomers may get between them. A gateway copies it for each.
const TERRAIN_BYTES_PER_TICK: usize = 32 << 20;

impl Seats {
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
            let capacity = applicant.approach.capacity(world.resource());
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
                    applicant.approach.claim(&mut world.resource_mut(), claim);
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
            let is_dealt_with = !self.waiting.contains_key(&account);
            room -= usize::from(is_dealt_with && !applicant.approach.keeps_view());
        }
    }

    /// Turns away everyone who is not in the world yet.
    pub fn refuse_waiting(&mut self, world: &mut World, next: &Next) {
        for applicant in std::mem::take(&mut self.waiting).into_values() {
            applicant.dismiss(world, next.clone());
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
                let may_retry = is_held_elsewhere && applicant.address.is_some();
                match (outcome, applicant.approach.retried().filter(|_| may_retry)) {
                    (Ok(held), _) => self.seat(world, held, applicant, false),
                    (Err(_), Some(approach)) => self.wait_again(
                        world,
                        Applicant {
                            approach,
                            ..applicant
                        },
                    ),
                    (Err(next), None) => applicant.dismiss(world, next),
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
        let keeps_view = applicant.approach.keeps_view();
        match keeps_view {
            true => debug!(%account, %character, "a character enters, and keeps its view"),
            false => info!(%account, %character, reloaded, "a character enters"),
        }
        let login_ended = reloaded && held.login_ended;
        let entity = entry::spawn(world, held, reloaded, keeps_view);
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
            entry::attach(world, character, entity, address, keeps_view);
        }
        world.resource_mut::<SaveSchedule>().wanted |= !keeps_view;
        self.accounts.insert(character, account);
        self.seats.insert(account, Seat::Present(occupant));
    }
}

pub fn full(world: &World) -> Next {
    let info = world.resource::<WorldInfo>();
    Next::Full(Full {
        map: info.row.map.clone(),
        dungeon: info.is_dungeon(),
    })
}

fn ended() -> Next {
    Next::Close(close(CloseReason::LoginEnded, "this login has been ended"))
}
