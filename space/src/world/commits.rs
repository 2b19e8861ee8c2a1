//! When a world commits, what goes in, and what waits for the answer.

use bevy_ecs::prelude::*;
use evershard_shared::{
    ids::AccountId,
    proto::store::{CharacterWrite, Claim, Commit, EntityWrite, Release},
};
use tracing::warn;

use super::{
    links::{Address, Durable},
    sections::{Forgotten, Sections, WorldSections},
};
use crate::{
    basics::{Character, WorldInfo, character::Unsettled, stable_id::Identified},
    services::{ledger, mail},
};

/// With nothing to write, a world still commits this often, to find out if it is superseded.
const IDLE_SECONDS: u64 = 5;
/// While the store is away, durable calls past this many are dropped, which "at most once" allows.
const MAX_WAITING_DURABLE: usize = 65_536;

/// Tells `Phase::Save` whether this tick's state is wanted.
#[derive(Resource, Default)]
pub(crate) struct SaveSchedule {
    /// Sections must be brought up to date, commit or no commit.
    pub forced: bool,
    /// A commit is wanted as soon as none is in flight.
    pub wanted: bool,
    pub in_flight: bool,
}

impl SaveSchedule {
    pub fn is_due(&self) -> bool {
        self.forced || (self.wanted && !self.in_flight)
    }
}

/// What happens once a commit is acknowledged.
#[derive(Default)]
pub(super) struct Awaiting {
    pub durable: Vec<Durable>,
    pub released: Vec<AccountId>,
    pub turned_away: Vec<Address>,
    /// In the order of the verdicts.
    pub claims: Vec<AccountId>,
}

/// The commit that is being gathered, and the one in flight.
#[derive(Default)]
pub(super) struct Commits {
    seq: u64,
    last_sent_tick: u64,
    next: Commit,
    next_awaiting: Awaiting,
    in_flight: Option<Awaiting>,
    ending: Ending,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Ending {
    #[default]
    NotYet,
    /// Any commit may turn out to be the last.
    Soon,
    LastIsDue,
    LastIsSent,
}

impl Commits {
    pub fn claim(&mut self, claim: Claim) {
        self.next_awaiting.claims.push(AccountId(claim.account));
        self.next.claims.push(claim);
    }

    pub fn release(
        &mut self,
        account: AccountId,
        last_write: Option<CharacterWrite>,
        release: Release,
    ) {
        self.next.character_writes.extend(last_write);
        self.next.releases.push(release);
        self.next_awaiting.released.push(account);
    }

    pub fn turn_away(&mut self, character: u64, address: Address) {
        self.next.turned_away.push(character);
        self.next_awaiting.turned_away.push(address);
    }

    pub fn hold(&mut self, mut durable: Vec<Durable>) {
        let room = MAX_WAITING_DURABLE - self.next_awaiting.durable.len();
        if durable.len() > room && room > 0 {
            warn!("the store is behind; durable calls are being dropped");
        }
        durable.truncate(room);
        self.next_awaiting.durable.append(&mut durable);
    }

    /// Makes the next commit the last, and has it go out even if nothing changed.
    pub fn finish(&mut self) {
        self.ending = Ending::LastIsDue;
    }

    /// Has a commit go out whenever none is in flight, even if nothing changed.
    pub fn hurry(&mut self) {
        self.ending = Ending::Soon;
    }

    /// Makes the commit in flight the last.
    pub fn seal(&mut self) {
        self.ending = Ending::LastIsSent;
    }

    /// Whether the last commit has been acknowledged.
    pub fn is_finished(&self) -> bool {
        self.ending == Ending::LastIsSent && self.in_flight.is_none()
    }

    /// The commit in flight was applied.
    pub fn acknowledge(&mut self) -> Option<Awaiting> {
        self.in_flight.take()
    }

    /// Before the plugins run.
    pub fn schedule(&self, world: &mut World) {
        let info = world.resource::<WorldInfo>();
        // Offset by the id, so that worlds which started together do not commit together.
        let second_is_up = (info.tick() + info.id().0).is_multiple_of(info.tick_hz().into());
        let has_mail = ledger::is_urgent(world);
        let mut schedule = world.resource_mut::<SaveSchedule>();
        schedule.in_flight = self.in_flight.is_some();
        schedule.wanted |= second_is_up || has_mail || self.is_urgent();
    }

    /// After the plugins ran. `saved` says whether `Phase::Save` found itself due.
    pub fn poll(&mut self, world: &mut World, epoch: u64, saved: bool) -> Option<Commit> {
        let mut schedule = world.resource_mut::<SaveSchedule>();
        schedule.forced = false;
        if self.in_flight.is_some() || !saved {
            return None;
        }
        schedule.wanted = false;
        self.gather_writes(world);
        let info = world.resource::<WorldInfo>();
        let overdue = info.tick() - self.last_sent_tick >= IDLE_SECONDS * u64::from(info.tick_hz());
        if self.next == Commit::default() && !self.is_urgent() && !overdue {
            return None;
        }
        (self.seq, self.last_sent_tick) = (self.seq + 1, info.tick());
        if self.ending == Ending::LastIsDue {
            self.ending = Ending::LastIsSent;
        }
        self.in_flight = Some(std::mem::take(&mut self.next_awaiting));
        Some(Commit {
            world: info.id().0,
            epoch,
            seq: self.seq,
            ..std::mem::take(&mut self.next)
        })
    }

    fn is_urgent(&self) -> bool {
        let Awaiting {
            durable,
            released,
            turned_away,
            claims,
        } = &self.next_awaiting;
        matches!(self.ending, Ending::Soon | Ending::LastIsDue)
            || !(durable.is_empty()
                && released.is_empty()
                && turned_away.is_empty()
                && claims.is_empty())
    }

    fn gather_writes(&mut self, world: &mut World) {
        let forgotten = std::mem::take(&mut world.resource_mut::<Forgotten>().0);
        let mut saved = world.query::<(
            &Identified,
            &mut Sections,
            Has<Character>,
            Option<&mut Unsettled>,
        )>();
        let mut is_occupied = false;
        for (&Identified(id), mut sections, is_character, unsettled) in saved.iter_mut(world) {
            if is_character {
                is_occupied = true;
                let settled = unsettled.is_some_and(|mut unsettled| unsettled.settle());
                self.next
                    .character_writes
                    .extend(character_write(id.id, &mut sections, settled));
            } else {
                self.next
                    .entity_writes
                    .extend(entity_write(id.id, &mut sections));
            }
        }
        self.next
            .entity_writes
            .extend(forgotten.into_iter().map(despawned));
        self.next.entity_writes.extend(entity_write(
            0,
            &mut world.resource_mut::<WorldSections>().0,
        ));
        self.next.ledger = ledger::take(world);
        if is_occupied {
            self.next.collect = mail::receiving::wanted_kinds(world);
        }
    }
}

pub(super) fn character_write(
    character: u64,
    sections: &mut Sections,
    settled: bool,
) -> Option<CharacterWrite> {
    (settled || sections.is_dirty()).then(|| {
        let summary = sections.summary.take();
        let (sections, removed) = sections.take_changes();
        CharacterWrite {
            character,
            sections,
            removed,
            summary,
            settled,
        }
    })
}

fn entity_write(entity: u64, sections: &mut Sections) -> Option<EntityWrite> {
    sections.is_dirty().then(|| {
        let (sections, removed) = sections.take_changes();
        EntityWrite {
            entity,
            sections,
            removed,
            despawned: false,
        }
    })
}

fn despawned(entity: u64) -> EntityWrite {
    EntityWrite {
        entity,
        despawned: true,
        ..EntityWrite::default()
    }
}
