//! When a world commits, what goes in, and what waits for the answer.

use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::AccountId,
    proto::store::{CharacterWrite, Claim, Commit, EntityWrite, Release},
};

use super::{
    links::{Address, Durable},
    sections::{Forgotten, Sections, WorldSections, including_disabled},
};
use crate::{
    basics::{Character, WorldInfo, character::Unsettled, stable_id::Identified},
    services::{ledger, mail},
};

/// With nothing to write, a world still commits this often, to find out if it is superseded.
const IDLE_SECONDS: u64 = 5;
/// While the store is away, a world with this many durable calls for its next commit pauses.
const MAX_WAITING_DURABLE: usize = 65_536;
const MAX_WAITING_DURABLE_BYTES: usize = 64 << 20;

/// Tells `Phase::Save` whether this tick's state is wanted.
#[derive(Resource, Default)]
pub(crate) struct SaveSchedule {
    /// Sections must be brought up to date, commit or no commit.
    pub forced: bool,
    /// A commit is wanted as soon as none is in flight.
    pub wanted: bool,
    pub in_flight: bool,
    /// Set by [`cut`], if a commit can go out in this tick.
    cut: Option<Commit>,
}

impl SaveSchedule {
    pub fn is_due(&self) -> bool {
        self.forced || (self.wanted && !self.in_flight)
    }

    /// Whether this tick's commit was cut too early for something that asked for one.
    pub(super) fn has_latecomers(&self) -> bool {
        self.wanted && self.cut.is_some()
    }
}

/// What happens once a commit is acknowledged.
#[derive(Default)]
pub(super) struct Awaiting {
    pub durable: Vec<Durable>,
    durable_bytes: usize,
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

    pub fn hold(&mut self, durable: Vec<Durable>) {
        let next = &mut self.next_awaiting;
        next.durable_bytes += (durable.iter().map(|call| call.rpc.payload.len())).sum::<usize>();
        next.durable.extend(durable);
    }

    /// Whether the commit in flight must be answered before more durable calls are made.
    pub fn is_backed_up(&self) -> bool {
        let next = &self.next_awaiting;
        self.in_flight.is_some()
            && (next.durable.len() >= MAX_WAITING_DURABLE
                || next.durable_bytes >= MAX_WAITING_DURABLE_BYTES)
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
        let is_waiting = ledger::is_urgent(world);
        let mut schedule = world.resource_mut::<SaveSchedule>();
        schedule.in_flight = self.in_flight.is_some();
        schedule.wanted |= second_is_up || is_waiting || self.is_urgent();
    }

    /// At the end of a tick.
    pub fn poll(&mut self, world: &mut World, epoch: u64) -> Option<Commit> {
        let mut schedule = world.resource_mut::<SaveSchedule>();
        schedule.forced = false;
        let cut = schedule.cut.take()?;
        self.next.character_writes.extend(cut.character_writes);
        (self.next.entity_writes, self.next.ledger) = (cut.entity_writes, cut.ledger);
        self.next.collect = mail::receiving::wanted(world);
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
            ..
        } = &self.next_awaiting;
        matches!(self.ending, Ending::Soon | Ending::LastIsDue)
            || !(durable.is_empty()
                && released.is_empty()
                && turned_away.is_empty()
                && claims.is_empty())
    }
}

/// Takes all that the next commit will hold of the world, at one moment: just after the sections
/// were brought up to date. Whatever changes later in the tick waits for the commit after it.
pub(crate) fn cut(world: &mut World) {
    if world.resource::<SaveSchedule>().in_flight {
        return;
    }
    let mut cut = Commit {
        ledger: ledger::take(world),
        ..Commit::default()
    };
    let mut saved = including_disabled(
        world,
        World::query::<(
            &Identified,
            &mut Sections,
            Has<Character>,
            Option<&mut Unsettled>,
        )>,
    );
    for (&Identified(id), mut sections, is_character, unsettled) in saved.iter_mut(world) {
        if is_character {
            let settled = unsettled.is_some_and(|mut unsettled| unsettled.settle());
            (cut.character_writes).extend(character_write(id.id, &mut sections, settled));
        } else {
            cut.entity_writes.extend(entity_write(id.id, &mut sections));
        }
    }
    let forgotten = std::mem::take(&mut world.resource_mut::<Forgotten>().0);
    (cut.entity_writes).extend(forgotten.into_iter().map(despawned));
    let resources = &mut world.resource_mut::<WorldSections>().0;
    cut.entity_writes.extend(entity_write(0, resources));
    let mut schedule = world.resource_mut::<SaveSchedule>();
    (schedule.wanted, schedule.cut) = (false, Some(cut));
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
