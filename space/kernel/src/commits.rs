//! When a world commits, what goes in, and what waits for the answer.

use std::collections::BTreeSet;

use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::store::{CharacterWrite, Claim, Commit, EntityWrite, Ledger, Release},
};

use crate::{
    Character, WorldInfo,
    actor::ActorState,
    batches::Address,
    connections::Durable,
    info::hooks,
    sections::{Sections, WorldSections, including_disabled},
    stable_id::Identified,
    table_resource,
};

/// With nothing to write, a world still commits this often, to find out if it is superseded.
const IDLE_SECONDS: u64 = 5;
/// While the store is away, a world with this many durable calls for its next commit pauses.
const MAX_WAITING_DURABLE: usize = 65_536;
const MAX_WAITING_DURABLE_BYTES: usize = 64 << 20;

/// The systems of `Phase::Save` that bring sections up to date. A commit is cut straight after.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub struct SaveSections;

/// Tells `Phase::Save` whether this tick's state is wanted.
#[derive(Default)]
pub struct SaveSchedule {
    /// Sections must be brought up to date, commit or no commit.
    pub(crate) forced: bool,
    /// A commit is wanted as soon as none is in flight.
    pub wanted: bool,
    /// A commit is wanted for its answer alone. Unless one is cut anyway, it is *bare*: it saves
    /// nothing, so its cost does not grow with the world.
    pub wants_answer: bool,
    pub in_flight: bool,
    /// Set by [`cut`], if a commit can go out in this tick.
    cut: Option<Box<Commit>>,
}

table_resource!(SaveSchedule);

impl SaveSchedule {
    /// A run condition.
    pub fn is_due(schedule: Res<Self>) -> bool {
        schedule.forced || (schedule.wanted && !schedule.in_flight)
    }

    /// How many ticks it is until the save that comes every second. 0 in the tick of one.
    pub fn ticks_until_regular(info: &WorldInfo) -> u64 {
        // Offset by the id, so that worlds which started together do not commit together.
        let tick = info.tick() + info.id().0;
        tick.next_multiple_of(info.tick_hz().into()) - tick
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.cut.is_some()
    }

    /// Whether something asked for a commit after this tick's was cut.
    pub(crate) fn is_wanted_again(&self) -> bool {
        self.wanted && self.is_cut()
    }
}

/// What happens once a commit is acknowledged.
#[derive(Default)]
pub(crate) struct Awaiting {
    pub durable: Vec<Durable>,
    durable_bytes: usize,
    pub released: Vec<AccountId>,
    pub turned_away: Vec<Address>,
    /// In the order of the verdicts.
    pub claims: Vec<AccountId>,
    /// How many of those a bare commit will do for.
    claims_without_saving: usize,
}

/// The commit that is being gathered, and the one in flight. Large fields of resources are boxed,
/// since Bevy gives each resource of each world room for several values.
#[derive(Default)]
pub(crate) struct Commits {
    pub seq: u64,
    last_sent_tick: u64,
    next: Box<Commit>,
    next_awaiting: Box<Awaiting>,
    in_flight: Option<Box<Awaiting>>,
    pub ending: Ending,
}

table_resource!(Commits);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Ending {
    #[default]
    NotYet,
    /// Any commit may turn out to be the last. One goes out whenever none is in flight.
    Soon,
    /// The next commit is the last, and goes out even if nothing changed.
    LastIsDue,
    LastIsSent,
}

impl Commits {
    pub fn claim(&mut self, claim: Claim) {
        self.next_awaiting.claims.push(AccountId(claim.account));
        self.next.claims.push(claim);
    }

    pub fn claim_without_saving(&mut self, claim: Claim) {
        self.claim(claim);
        self.next_awaiting.claims_without_saving += 1;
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

    /// Whether a durable call to this character waits for any commit.
    pub fn holds_call_for(&self, character: CharacterId) -> bool {
        let mut awaiting = self.in_flight.iter().chain([&self.next_awaiting]);
        awaiting.any(|it| it.durable.iter().any(|call| call.to == character))
    }

    /// Whether the commit in flight must be answered before more durable calls are made.
    pub fn is_backed_up(&self) -> bool {
        let next = &self.next_awaiting;
        self.in_flight.is_some()
            && (next.durable.len() >= MAX_WAITING_DURABLE
                || next.durable_bytes >= MAX_WAITING_DURABLE_BYTES)
    }

    /// Whether the last commit has been acknowledged.
    pub fn is_finished(&self) -> bool {
        self.ending == Ending::LastIsSent && self.in_flight.is_none()
    }

    pub fn is_in_flight(&self) -> bool {
        self.in_flight.is_some()
    }

    /// The commit in flight was applied.
    pub fn acknowledge(&mut self) -> Option<Box<Awaiting>> {
        self.in_flight.take()
    }

    /// Before the plugins run.
    pub fn schedule(world: &mut World) {
        let (commits, info) = (world.resource::<Self>(), world.resource::<WorldInfo>());
        let second_is_up = SaveSchedule::ticks_until_regular(info) == 0;
        let is_urgent =
            info.is_actor() || commits.is_urgent() || hooks(world).any(|it| it.wants_commit(world));
        let in_flight = commits.in_flight.is_some();
        let mut schedule = world.resource_mut::<SaveSchedule>();
        schedule.in_flight = in_flight;
        schedule.wanted |= second_is_up || is_urgent;
    }

    /// At the end of a tick: the commit to send, if one was cut and is worth sending.
    pub fn poll(world: &mut World) -> Option<Commit> {
        let mut schedule = world.resource_mut::<SaveSchedule>();
        schedule.forced = false;
        let (cut, wants_answer) = (schedule.cut.take(), schedule.wants_answer);
        let cut = cut
            .map(|it| *it)
            .or_else(|| Self::bare(world, wants_answer))?;
        world.resource_mut::<SaveSchedule>().wants_answer = false;
        world.resource_scope(|world, mut commits: Mut<Self>| {
            commits.complete(cut, wants_answer, world.resource())
        })
    }

    /// Never while anything waits that may only be committed together with the world's state.
    fn bare(world: &mut World, wants_answer: bool) -> Option<Commit> {
        let commits = world.resource::<Self>();
        let is_wanted = wants_answer || !commits.next.claims.is_empty();
        if !is_wanted
            || commits.is_in_flight()
            || commits.is_urgent()
            || commits.ending != Ending::NotYet
        {
            return None;
        }
        let mut commit = Commit::default();
        hooks(world).for_each(|feature| feature.add_to_bare_commit(world, &mut commit));
        Some(commit)
    }

    fn complete(&mut self, cut: Commit, wants_answer: bool, info: &WorldInfo) -> Option<Commit> {
        let gathered = std::mem::take(&mut *self.next);
        let commit = Commit {
            character_writes: in_order(gathered.character_writes, cut.character_writes),
            releases: gathered.releases,
            turned_away: gathered.turned_away,
            claims: gathered.claims,
            ..cut
        };
        let overdue = info.tick() - self.last_sent_tick >= IDLE_SECONDS * u64::from(info.tick_hz());
        // An actor's space finds out for it whether it is superseded.
        let overdue = overdue && !info.is_actor();
        if commit == Commit::default() && !self.is_urgent() && !overdue && !wants_answer {
            return None;
        }
        (self.seq, self.last_sent_tick) = (self.seq + 1, info.tick());
        if self.ending == Ending::LastIsDue {
            self.ending = Ending::LastIsSent;
        }
        self.in_flight = Some(std::mem::take(&mut self.next_awaiting));
        Some(Commit {
            world: info.id().0,
            epoch: info.row.epoch,
            seq: self.seq,
            ..commit
        })
    }

    fn is_urgent(&self) -> bool {
        let next = &self.next_awaiting;
        matches!(self.ending, Ending::Soon | Ending::LastIsDue)
            || next.durable.len() + next.released.len() + next.turned_away.len() + next.claims.len()
                > next.claims_without_saving
    }
}

/// A character is released after the cut, so its last write has to follow the one in the cut.
fn in_order(last_writes: Vec<CharacterWrite>, mut cut: Vec<CharacterWrite>) -> Vec<CharacterWrite> {
    let released = BTreeSet::from_iter(last_writes.iter().map(|it| it.character));
    let mut all = Vec::from_iter(cut.extract_if(.., |it| released.contains(&it.character)));
    all.extend(last_writes.into_iter().chain(cut));
    all
}

/// Takes all that the next commit will hold of the world, at one moment: just after the sections
/// were brought up to date. Whatever changes later in the tick waits for the commit after it.
pub(crate) fn cut(world: &mut World) {
    if world.resource::<SaveSchedule>().in_flight {
        return;
    }
    let mut cut = Commit::default();
    hooks(world).for_each(|feature| feature.add_to_commit(world, &mut cut));
    cut.ledger.take_if(|ledger| *ledger == Ledger::default());
    // Before the writes, since an entity may have been forgotten and then saved anew.
    for entity in std::mem::take(&mut world.resource_mut::<WorldSections>().forgotten) {
        cut.entity_writes.push(EntityWrite {
            entity,
            despawned: true,
            ..EntityWrite::default()
        });
    }
    let mut saved: QueryState<(&Identified, &mut Sections, Has<Character>)> =
        including_disabled(world, World::query);
    for (&Identified(id), mut sections, is_character) in saved.iter_mut(world) {
        if is_character {
            (cut.character_writes).extend(sections.take_character_write(id.id));
        } else {
            cut.entity_writes.extend(sections.take_entity_write(id.id));
        }
    }
    let info = world.resource::<WorldInfo>().clone();
    let resources = &mut world.resource_mut::<WorldSections>().into_inner().own;
    // An actor that has only read the clock has no reason to commit.
    if !info.is_actor() || resources.is_dirty() || !cut.entity_writes.is_empty() {
        info.clock.save(resources);
    }
    cut.entity_writes.extend(resources.take_entity_write(0));
    if let Some(mut actor) = world.get_resource_mut::<ActorState>() {
        actor.add_to_commit(&info, &mut cut);
        if actor.is_deleted {
            world.resource_mut::<Commits>().ending = Ending::LastIsDue;
        }
    }
    let mut schedule = world.resource_mut::<SaveSchedule>();
    (schedule.wanted, schedule.cut) = (false, Some(Box::new(cut)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_characters_last_write_follows_its_write_in_the_cut() {
        let write = |character, name: &str| CharacterWrite {
            character,
            removed: vec![name.into()],
            ..CharacterWrite::default()
        };
        let cut = vec![write(1, "cut"), write(2, "cut")];
        let expected = [write(2, "cut"), write(2, "last"), write(1, "cut")];
        assert_eq!(in_order(vec![write(2, "last")], cut), expected);
    }
}
