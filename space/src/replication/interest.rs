//! Which entities, and which of their parts, one client may see.

use std::cell::OnceCell;

use bevy_ecs::prelude::*;
use evershard_shared::terrain::Point;

use super::{
    Audience, InTeam, ReplicationSettings,
    records::{Far, MOTION, Parts, Record, Records, Relations, Value, value_positions},
    sight::{Pair, Sight},
};
use crate::{
    basics::{StableId, cells::squared_distance},
    plugin_host::guarded,
};

/// Range is checked every so many ticks, at different ones for different clients. Despawns,
/// spawns, jumps and changes of audience take effect at once.
const SURVEY_TICKS: u64 = 4;
/// With more unsettled entities than this, the grid is the quicker way to find those nearby.
const FEW_UNSETTLED: usize = 64;

/// One client's point of view.
pub(super) struct Viewpoint<'a> {
    world: &'a World,
    records: &'a Records,
    entity: Entity,
    id: StableId,
    /// The viewer's own record.
    pub own: Option<u32>,
    pub point: Option<Point>,
    pub team: Option<&'a InTeam>,
    radius: f32,
    margin: f32,
    /// The first of the game's rules that panicked: the component that it is for, and the message.
    pub broken_rule: OnceCell<(Option<u32>, String)>,
}

impl<'a> Viewpoint<'a> {
    pub fn new(
        world: &'a World,
        records: &'a Records,
        settings: &ReplicationSettings,
        sight: &Sight,
    ) -> Self {
        let own = records.find(sight.entity);
        Self {
            world,
            records,
            entity: sight.entity,
            id: StableId {
                id: sight.character.0,
            },
            own,
            point: own.and_then(|own| records.pulses[own as usize].point),
            team: own.and_then(|own| records.records[own as usize].relations.team.as_ref()),
            radius: settings.view_radius,
            margin: settings.view_margin.max(0.0),
            broken_rule: OnceCell::new(),
        }
    }

    pub fn distance_squared(&self, record: u32) -> Option<f32> {
        Some(squared_distance(
            self.point?,
            self.records.pulses[record as usize].point?,
        ))
    }

    pub fn is_in_range(&self, record: u32, was_in_range: bool) -> bool {
        let radius = if was_in_range {
            self.radius + self.margin
        } else {
            self.radius
        };
        Some(record) == self.own
            || self
                .distance_squared(record)
                .is_some_and(|squared| squared <= radius * radius)
    }

    /// The parts of an entity that this client may see; 0 if it may not see the entity.
    pub fn parts(&self, index: u32, in_range: bool) -> Parts {
        let record = &self.records.records[index as usize];
        let (Relations { owner, team, gate }, reach) = (&record.relations, record.reach);
        let is_owner = *owner == Some(self.id);
        let is_teammate = || is_owner || (team.is_some() && team.as_ref() == self.team);
        let admits = |audience: Audience, in_range: bool| match audience {
            Audience::InRange => in_range,
            Audience::Everyone => true,
            Audience::Owner => is_owner,
            Audience::Team => is_teammate(),
            Audience::Rule(rule) => in_range && self.ask(rule, record),
        };
        let is_own = Some(index) == self.own;
        let (mut parts, near) = match *gate {
            Some(gate) if !is_own && !admits(gate, in_range) => return 0,
            Some(_) => (MOTION, true),
            None => (Parts::from(is_own), in_range),
        };
        parts |= reach.everyone
            | if near { reach.in_range } else { 0 }
            | if is_owner { reach.owner } else { 0 };
        if reach.team != 0 && is_teammate() {
            parts |= reach.team;
        }
        for position in value_positions(reach.ruled)
            .filter(|&position| admits(record.values[position].audience, near))
        {
            parts |= 2 << position;
        }
        if parts == 0 { 0 } else { parts | MOTION }
    }

    fn ask(&self, rule: fn(EntityRef, EntityRef) -> bool, record: &Record) -> bool {
        let entity = |entity: Entity| self.world.get_entity(entity).ok();
        let Some((viewer, subject)) = entity(self.entity).zip(entity(record.entity)) else {
            return false;
        };
        guarded(|| rule(viewer, subject)).unwrap_or_else(|message| {
            // A rule for a whole entity is put down to the plugin of one of its components.
            let is_ruled = |value: &&Value| matches!(value.audience, Audience::Rule(_));
            let suspect = record.values.iter().find(is_ruled).or(record.values.last());
            let _ = self
                .broken_rule
                .set((suspect.map(|value| value.component), message));
            false
        })
    }
}

/// Scratch space, and the result of a survey of one client's view.
#[derive(Default)]
pub(super) struct Survey {
    /// By record: the last survey that found it in view.
    stamps: Vec<u64>,
    stamp: u64,
    /// Slots with something to send.
    pub dirty: Vec<u32>,
    /// About how many bytes of motion that is.
    pub motion_bytes: usize,
    /// Whether any of it is more than a spawned entity's motion.
    pub has_more: bool,
    /// Slots to despawn.
    pub lost: Vec<u32>,
    /// Whether something in view is following a course, so that the client needs the tick.
    pub under_way: bool,
}

impl Survey {
    /// Brings the pairs up to date with this tick. `frame` is the one that will carry the despawns.
    pub fn run(
        &mut self,
        sight: &mut Sight,
        from: &Viewpoint,
        tick: u64,
        frame: u64,
        has_calls: bool,
    ) {
        let records = from.records;
        self.stamp += 1;
        self.stamps.resize(records.pulses.len(), 0);
        self.dirty.clear();
        self.lost.clear();
        (self.motion_bytes, self.has_more, self.under_way) = (0, false, false);
        // It is new, has jumped or has changed its team.
        let viewer_changed = sight.pairs.is_empty()
            || from
                .own
                .is_some_and(|own| records.pulses[own as usize].unsettled);
        // A call may name an entity that has only just come into range.
        let thorough = viewer_changed
            || has_calls
            || (tick + sight.character.0).is_multiple_of(SURVEY_TICKS)
            || records.unsettled.len() > FEW_UNSETTLED;

        for slot in 0..sight.pairs.len() as u32 {
            let Some(pair) = &mut sight.pairs[slot as usize] else {
                continue;
            };
            let pulse = &records.pulses[pair.record as usize];
            if thorough || pulse.unsettled || pulse.ruled {
                self.stamps[pair.record as usize] = self.stamp;
                let in_range = from.is_in_range(pair.record, pair.in_range);
                if pulse.unsettled || pulse.ruled || in_range != pair.in_range || viewer_changed {
                    let shown = if pulse.gone {
                        0
                    } else {
                        from.parts(pair.record, in_range)
                    };
                    if shown == 0 {
                        self.lost.extend(sight.remove(slot, frame).then_some(slot));
                        continue;
                    }
                    // What it lost before its spawn went out, the client has never heard of.
                    pair.told = if pair.spawned {
                        pair.told | shown
                    } else {
                        shown
                    };
                    pair.dirty = (pair.dirty | (shown ^ pair.shown)) & pair.told;
                    (pair.in_range, pair.shown) = (in_range, shown);
                }
            }
            pair.dirty |= pulse.changed & pair.shown;
            self.under_way |= pulse.under_way;
            if pair.dirty != 0 {
                self.dirty.push(slot);
                self.motion_bytes += usize::from(pulse.motion_len) + 2;
                self.has_more |= pair.dirty != MOTION || !pair.spawned;
            }
        }

        if thorough {
            let afar = [
                Some(Far::Everyone),
                Some(Far::Owner(from.id)),
                from.team.cloned().map(Far::Team),
            ];
            let afar = afar
                .into_iter()
                .flatten()
                .flat_map(|far| records.seen_from_afar(far));
            from.own
                .into_iter()
                .chain(afar)
                .for_each(|record| self.discover(sight, from, record));
            if let Some(point) = from.point {
                records
                    .cells
                    .within(point, from.radius)
                    .for_each(|(_, record)| self.discover(sight, from, record));
            }
        } else {
            records
                .unsettled
                .iter()
                .for_each(|&record| self.discover(sight, from, record));
        }
    }

    #[inline]
    fn discover(&mut self, sight: &mut Sight, from: &Viewpoint, record: u32) {
        if std::mem::replace(&mut self.stamps[record as usize], self.stamp) == self.stamp
            || from.records.pulses[record as usize].gone
        {
            return;
        }
        let in_range = from.is_in_range(record, false);
        let shown = from.parts(record, in_range);
        if shown != 0 {
            let pair = Pair {
                record,
                in_range,
                spawned: false,
                shown,
                told: shown,
                dirty: shown,
                urgency: 0.0,
            };
            self.dirty.push(sight.add(pair));
            self.has_more = true;
        }
    }
}
