//! Saved entities that cross. The commit that deletes one here leaves it in the store for its next
//! region, which takes it from there in the commit that first saves it.

use std::{collections::BTreeSet, mem::take, time::Duration};

use evershard_protocol::{
    proto::store::{Commit, CommitAnswer, Transfer},
    regions::Region,
};
use prost::Message;
use tracing::warn;

use super::{arrivals, departures, links::Links};
use crate::prelude::*;

/// A neighbour says when it has left something, but that may be lost, and others cannot.
const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// With this much in a commit, the others wait for the next.
const BYTES_PER_COMMIT: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Transfers {
    /// The entities that leave if this tick is saved, and where to.
    pub due: Vec<(Entity, Region)>,
    /// The tick at which a commit was last answered.
    pub last_answer: Option<u64>,
    /// Whom the commit in flight leaves something for.
    receivers: BTreeSet<Region>,
    /// Those that are here, and that the store still has as transfers.
    taken: BTreeSet<u64>,
    unreadable: BTreeSet<u64>,
    /// The tick from which the store is to be asked again.
    next_poll: u64,
}

table_resource!(Transfers);

pub(super) fn poll(
    (mut transfers, mut links): (ResMut<Transfers>, ResMut<Links>),
    (info, mut schedule): (Res<WorldInfo>, ResMut<SaveSchedule>),
) {
    if take(&mut links.has_transfers) {
        transfers.next_poll = 0;
    }
    links.commit_age += u64::from(schedule.in_flight);
    schedule.wants_answer |= info.tick() >= transfers.next_poll;
}

pub(super) fn collect(world: &mut World, commit: &mut Commit) {
    let info = world.resource::<WorldInfo>();
    let (tick, interval) = (info.tick(), info.ticks_in(POLL_INTERVAL));
    let mut transfers = world.resource_mut::<Transfers>();
    commit.collect_transfers = tick >= transfers.next_poll;
    if commit.collect_transfers {
        transfers.next_poll = tick + interval;
    }
}

pub(super) fn add_to_commit(world: &mut World, commit: &mut Commit) {
    collect(world, commit);
    let (ledger, mut bytes) = (commit.ledger.get_or_insert_default(), 0);
    ledger
        .taken_transfers
        .extend(take(&mut world.resource_mut::<Transfers>().taken));
    for (root, to) in take(&mut world.resource_mut::<Transfers>().due) {
        if bytes >= BYTES_PER_COMMIT || world.get_entity(root).is_err() {
            continue;
        }
        let group = departures::with_descendants(world, root);
        if group.iter().all(|&it| world.get::<Sections>(it).is_none()) {
            departures::send_unsaved(world, &group, to);
            continue;
        }
        bytes += ledger
            .transfers
            .push_mut(departures::pack_group(world, &group, to))
            .encoded_len();
        world.resource_mut::<Transfers>().receivers.insert(to);
    }
}

pub(super) fn committed(world: &mut World, answer: &CommitAnswer) {
    let info = world.resource::<WorldInfo>();
    let (tick, second) = (info.tick(), u64::from(info.tick_hz()));
    let mut transfers = world.resource_mut::<Transfers>();
    transfers.last_answer = Some(tick);
    let receivers = take(&mut transfers.receivers);
    let mut links = world.resource_mut::<Links>();
    links.commit_age = 0;
    for receiver in receivers {
        (links.report_to(receiver).into_iter()).for_each(|it| it.has_transfers = true);
    }
    for transfer in &answer.transfers {
        let is_readable = is_readable(world, transfer);
        let mut transfers = world.resource_mut::<Transfers>();
        if !is_readable && transfers.unreadable.insert(transfer.id()) {
            warn!(
                entity = transfer.id(),
                "an entity that has crossed cannot be read, and stays in the store"
            );
        }
        if is_readable && transfers.taken.insert(transfer.id()) {
            // More may wait behind it.
            transfers.next_poll = transfers.next_poll.min(tick + second);
            arrivals::receive_group(world, transfer.entities.clone());
        }
    }
}

fn is_readable(world: &World, transfer: &Transfer) -> bool {
    let types = SectionType::active(world);
    let mut sections = transfer.entities.iter().flat_map(|it| &it.sections);
    sections.all(|section| {
        let known = types
            .iter()
            .find(|it| *it.name == section.name && !it.is_for_world());
        known.is_none_or(|it| (it.check)(section.version, &section.data).is_ok())
    })
}
