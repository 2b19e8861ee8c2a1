//! Asks a game's rules for the characters near a border, and sends the answers with each ghost.
//!
//! The answers are for the region's own characters too, so they hold while either of the two crosses.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    export::Streams,
    ownership::Sources,
    update::{Verdict, ViewerState},
    viewers::Viewers,
};
use crate::{
    prelude::*,
    replication::{
        hot::RULED,
        records::{MOTION, Parts, Record, Records, value_positions},
    },
};

pub(super) fn export(world: &mut World) {
    if !world.resource::<Records>().has_rules() && world.resource::<Viewers>().is_empty() {
        return;
    }
    let mut viewers = std::mem::take(&mut *world.resource_mut::<Viewers>());
    let mut streams = std::mem::take(&mut *world.resource_mut::<Streams>());
    let own = send_viewers(world, &mut viewers, &mut streams);
    let subjects = subjects(&mut world.resource_mut(), &streams);
    if !subjects.is_empty() {
        let ghosts = copies_of_ghosts(world, &mut viewers);
        let own = own.iter().map(|&(id, it)| (id, world.entity(it)));
        let copy = |&(id, it)| Some((id, viewers.copies.as_ref()?.entity(it)));
        let all = Vec::from_iter(own.chain(ghosts.iter().filter_map(copy)));
        let verdicts = judge(world, &subjects, &all);
        let records = &mut world.resource_mut::<Records>().records;
        for (slot, verdicts) in subjects.into_iter().zip(verdicts) {
            send_verdicts(slot, &mut records[slot as usize], verdicts, &mut streams);
        }
    }
    *world.resource_mut() = viewers;
    *world.resource_mut() = streams;
}

/// The region's entities under a rule that a neighbour has. The others' verdicts would go out of date.
fn subjects(records: &mut Records, streams: &Streams) -> Vec<u32> {
    let Records { records, hot, .. } = records;
    let all = 0..records.len() as u32;
    let own = all.filter(|&it| hot.is(it, RULED) && !hot.is_ghost[it as usize]);
    let (subjects, others): (_, Vec<_>) = own.partition(|&it| streams.is_exported(it));
    (others.into_iter()).for_each(|it| records[it as usize].verdicts.clear());
    subjects
}

/// Returns the region's characters that a neighbour has.
fn send_viewers(
    world: &World,
    viewers: &mut Viewers,
    streams: &mut Streams,
) -> Vec<(StableId, Entity)> {
    let (records, mut own) = (world.resource::<Records>(), Vec::new());
    for (slot, &Record { id, entity, .. }) in (0..).zip(&records.records) {
        if !streams.is_exported(slot) || !id.is_character() {
            continue;
        }
        let Ok(character) = world.get_entity(entity) else {
            continue;
        };
        own.push((id, entity));
        let changes = viewers.follow(id, character, world, records.has_rules());
        streams.for_each_with(slot, |update, is_whole| {
            let state = if is_whole {
                viewers.whole(id)
            } else {
                changes.clone()
            };
            if state != ViewerState::default() {
                update.viewers.push(ViewerState { slot, ..state });
            }
        });
    }
    let (ids, table) = (
        BTreeSet::from_iter(own.iter().map(|it| it.0)),
        world.resource::<GhostTable>(),
    );
    viewers.retain(|id| ids.contains(&id) || table.get(id).is_some());
    own
}

/// One whose region has fallen silent may have changed since, and is left out.
fn copies_of_ghosts(world: &mut World, viewers: &mut Viewers) -> Vec<(StableId, Entity)> {
    let (table, sources) = (world.resource::<GhostTable>(), world.resource::<Sources>());
    let is_current = |record| (sources.unclaimed.get(record)).is_none_or(|it| it.from.is_none());
    let characters =
        (table.records.iter()).filter(|(id, record)| id.is_character() && is_current(record));
    let ids = Vec::from_iter(characters.map(|it| *it.0));
    let copy = |id| Some((id, viewers.copy_of(id, world)?));
    ids.into_iter().filter_map(copy).collect()
}

/// For each subject, what its rules allow to each viewer that is in range or about to be.
fn judge(
    world: &World,
    subjects: &[u32],
    viewers: &[(StableId, EntityRef)],
) -> Vec<BTreeMap<StableId, Parts>> {
    let (records, reach) = (
        world.resource::<Records>(),
        Borders::reach(world.resource()),
    );
    let place =
        |(index, it): (usize, &(_, EntityRef))| Some((it.1.get::<Position>()?.point(), index));
    let mut cells = Cells::default();
    cells.rebuild(reach / 2.0, viewers.iter().enumerate().filter_map(place));
    let of_subject = |&index: &u32| {
        let record = &records.records[index as usize];
        let (subject, point) = (
            world.get_entity(record.entity).ok()?,
            records.hot.point(index)?,
        );
        let near = cells.within(point, reach).map(|it| viewers[it.1]);
        let all = near.map(|(id, viewer)| (id, allowed(record, viewer, subject)));
        Some(all.filter(|it| it.1 != 0).collect())
    };
    subjects
        .iter()
        .map(|it| of_subject(it).unwrap_or_default())
        .collect()
}

/// A rule that panics allows nothing. Its plugin is not blamed, since a copy lacks some components.
fn allowed(record: &Record, viewer: EntityRef, subject: EntityRef) -> Parts {
    let ask = |audience| match audience {
        Audience::Rule(rule) => Some(guarded(|| rule(viewer, subject)).unwrap_or(false)),
        _ => None,
    };
    let gate = match record.relations.gate.and_then(ask) {
        Some(false) => return 0,
        Some(true) => MOTION,
        None => 0,
    };
    let ruled = value_positions(record.reach.ruled);
    let allowed = ruled.filter(|&it| ask(record.values[it].audience) == Some(true));
    allowed.fold(gate, |all, position| all | 2 << position)
}

fn send_verdicts(
    slot: u32,
    record: &mut Record,
    new: BTreeMap<StableId, Parts>,
    streams: &mut Streams,
) {
    let old = std::mem::replace(&mut record.verdicts, new);
    let (new, values) = (&record.verdicts, &record.values);
    let verdict = |(viewer, &parts): (&StableId, &Parts)| Verdict {
        slot,
        viewer: viewer.id,
        gate: parts & MOTION != 0,
        components: value_positions(parts)
            .map(|it| values[it].component)
            .collect(),
    };
    let ended = old
        .keys()
        .filter(|it| !new.contains_key(it))
        .map(|it| (it, &0));
    let changed = new.iter().filter(|it| old.get(it.0) != Some(it.1));
    let changes = Vec::from_iter(ended.chain(changed).map(verdict));
    streams.for_each_with(slot, |update, is_whole| match is_whole {
        true => update.verdicts.extend(new.iter().map(verdict)),
        false => update.verdicts.extend_from_slice(&changes),
    });
}
