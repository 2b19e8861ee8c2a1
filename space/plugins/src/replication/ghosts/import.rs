//! Keeps the ghosts up to date with the neighbours' updates.

use std::time::Duration;

use evershard_protocol::{
    terrain::Terrain,
    wire::motion::{Course, Motion},
};
use prost::{Message, encoding::decode_varint};

use super::{
    calls::RecentCalls,
    ownership::{GhostWriter, Source, Sources, Unclaimed},
    update::{Identity, State, Update, Verdict},
    viewers::Viewers,
};
use crate::{
    prelude::*,
    replication::{
        hot::UNDER_WAY,
        records::{NOBODY, Parts, Records, Relations},
        registry::Registry,
    },
};

/// How long the ghosts of a neighbour that is away stand before they go.
const FADING: Duration = Duration::from_secs(5);
/// How long a new stream has to send them again.
const RESENDING: Duration = Duration::from_millis(500);

struct Importer<'a> {
    ghosts: GhostWriter<'a>,
    viewers: &'a mut Viewers,
    /// The terrain without obstacles, by which courses are followed.
    walls: &'a Terrain,
}

pub(super) fn import(
    (mut sources, mut table, mut records): (ResMut<Sources>, ResMut<GhostTable>, ResMut<Records>),
    (mut info, mut borders, mut registry): (ResMut<WorldInfo>, ResMut<Borders>, ResMut<Registry>),
    (mut recent, mut walls): (ResMut<RecentCalls>, Local<Option<Terrain>>),
    (mut boxes, mut paths, mut viewers): (ResMut<Boxes>, Query<&mut Path>, ResMut<Viewers>),
) {
    (sources.all).resize_with(borders.neighbours.len(), Source::default);
    if std::mem::replace(&mut sources.generation, registry.generation) != registry.generation {
        sources.all.iter_mut().for_each(|it| it.next = None);
    }
    table.cells.take();
    recent.forget_old(&info);
    let mut importer = Importer {
        walls: walls.get_or_insert_with(|| info.map().terrain()),
        viewers: &mut viewers,
        ghosts: GhostWriter {
            sources: &mut sources,
            table: &mut table,
            records: &mut records,
            boxes: &mut boxes,
            info: info.bypass_change_detection(),
            has_new_obstacle: false,
        },
    };
    for (index, neighbour) in borders.neighbours.iter_mut().enumerate() {
        importer.set_tick_offset(index, neighbour.tick_offset);
        for (tick, bytes) in neighbour.received.drain(..) {
            let Ok(mut update) = Update::decode(bytes) else {
                continue;
            };
            match importer.follow(index, &update, &registry) {
                true => importer.apply(index, tick, &update),
                // The ghosts may no longer say who is to see these.
                false => update.calls.retain(|it| it.guarded.is_empty()),
            }
            recent.take_in(
                importer.ghosts.info,
                &mut registry,
                (neighbour.region, tick),
                update,
            );
        }
        if neighbour.is_away(importer.ghosts.info) {
            importer.disown(index, FADING);
        }
    }
    for (made, bytes) in borders.afar.received.drain(..) {
        let update = Update::decode(bytes).unwrap_or_default();
        recent.take_in(
            importer.ghosts.info,
            &mut registry,
            (made.region, made.tick),
            update,
        );
    }
    importer.follow_courses();
    importer.end_waits();
    if importer.ghosts.has_new_obstacle {
        // Each is checked again before its next step.
        (paths.iter_mut()).for_each(|mut it| it.bypass_change_detection().checked_from = None);
    }
}

impl Importer<'_> {
    /// Returns whether the update is the stream's next, or begins a new one.
    fn follow(&mut self, neighbour: usize, update: &Update, registry: &Registry) -> bool {
        if update.number == 0 {
            self.disown(neighbour, RESENDING);
            let ends_at = self.ghosts.info.tick() + self.ghosts.info.ticks_in(RESENDING);
            let unclaimed = self.ghosts.sources.unclaimed.values_mut();
            (unclaimed.filter(|it| it.from == Some(neighbour))).for_each(|it| it.ends_at = ends_at);
            let types = update.types.iter().filter_map(|theirs| {
                let mut own = registry.component_types();
                let own = own.find(|it| it.name == theirs.name && it.packed == theirs.packed)?;
                Some((theirs.id, own.into()))
            });
            let source = &mut self.ghosts.sources.all[neighbour];
            (source.stream, source.next, source.types) = (update.stream, Some(0), types.collect());
        }
        let source = &mut self.ghosts.sources.all[neighbour];
        let is_next = (source.stream, source.next) == (update.stream, Some(update.number));
        (source.stream, source.next) = (update.stream, is_next.then_some(update.number + 1));
        source.complaint = update.lost_stream;
        is_next
    }

    /// Leaves all of a neighbour's ghosts standing, until it or another sends them again.
    fn disown(&mut self, neighbour: usize, wait: Duration) {
        let (info, source) = (&self.ghosts.info, &mut self.ghosts.sources.all[neighbour]);
        let ends_at = info.tick() + info.ticks_in(wait);
        // One that a new stream sends at once never stands.
        let (from, stands_at) = (Some(neighbour), info.tick());
        source.next = None;
        source.shadowed.clear();
        for record in source.slots.clone().into_iter().filter(|&it| it != NOBODY) {
            self.ghosts.take_from_source(record, false);
            // Nobody would say when a rule stops holding.
            self.ghosts.records.records[record as usize]
                .verdicts
                .clear();
            (self.ghosts.sources.unclaimed).insert(
                record,
                Unclaimed {
                    from,
                    stands_at,
                    ends_at,
                },
            );
        }
        self.ghosts.sources.all[neighbour].slots.clear();
    }

    /// A neighbour that falls behind takes its ghosts' courses with it.
    fn set_tick_offset(&mut self, neighbour: usize, offset: i64) {
        let (source, records) = (
            &mut self.ghosts.sources.all[neighbour],
            &mut *self.ghosts.records,
        );
        let change = offset - std::mem::replace(&mut source.tick_offset, offset);
        for &record in source.slots.iter().filter(|_| change != 0) {
            if let Some(known) = &records.records[record as usize].extrapolated {
                let mut motion = known.motion.clone();
                motion.shift(change, self.walls);
                records.publish(record, Some(&motion));
            }
        }
    }

    fn apply(&mut self, neighbour: usize, tick: u64, update: &Update) {
        for state in &update.states {
            if let Some(identity) = &state.identity {
                self.claim(neighbour, state.slot, identity);
            }
            self.set_values(neighbour, state);
        }
        let mut motions = &update.motions[..];
        while !motions.is_empty() && self.read_motion(neighbour, tick, &mut motions).is_some() {}
        for state in &update.viewers {
            if let Some(record) = self.record_in(neighbour, state.slot) {
                let id = self.ghosts.records.records[record as usize].id;
                self.viewers.apply(id, state.clone());
            }
        }
        for verdict in &update.verdicts {
            self.set_verdict(neighbour, verdict);
        }
        for slot in update.removed.iter().chain(&update.crossed) {
            self.ghosts.sources.all[neighbour].shadowed.remove(slot);
        }
        for &slot in &update.removed {
            self.record_in(neighbour, slot)
                .inspect(|&it| self.ghosts.despawn(it));
        }
        for &slot in &update.crossed {
            if let Some(record) = self.record_in(neighbour, slot) {
                self.ghosts.take_from_source(record, false);
                let unclaimed = Unclaimed::crossing(self.ghosts.info);
                self.ghosts.sources.unclaimed.insert(record, unclaimed);
            }
        }
    }

    #[inline]
    fn record_in(&self, neighbour: usize, slot: u32) -> Option<u32> {
        let slots = &self.ghosts.sources.all[neighbour].slots;
        slots.get(slot as usize).copied().filter(|&it| it != NOBODY)
    }

    /// Gives the slot a ghost. The region that has spoken last has the entity, unless this one has.
    fn claim(&mut self, neighbour: usize, slot: u32, identity: &Identity) {
        let (id, known) = (
            StableId { id: identity.id },
            self.record_in(neighbour, slot),
        );
        let ghosts = &mut self.ghosts;
        let record = match ghosts.table.records.get(&id) {
            Some(&record) => record,
            None if ghosts.records.has_entity(id) => {
                ghosts.sources.all[neighbour].shadowed.insert(slot, id);
                return;
            }
            None => {
                let record = ghosts.records.add_ghost(id, ghosts.info.tick());
                ghosts.insert(
                    record,
                    Ghost {
                        id,
                        ..Ghost::default()
                    },
                );
                record
            }
        };
        ghosts.take_from_source(record, known != Some(record));
        let source = &mut ghosts.sources.all[neighbour];
        source.shadowed.remove(&slot);
        (source.slots).resize(source.slots.len().max(slot as usize + 1), NOBODY);
        source.slots[slot as usize] = record;
        let relations = Relations {
            owner: identity.owner.map(|id| StableId { id }),
            team: identity.team.as_deref().map(InTeam::new),
            gate: identity.gate.map(Audience::from_number),
        };
        ghosts.table.has_rewinds |= identity.body.is_some_and(|it| it.rewinds);
        if let Some(ghost) = ghosts.table.at_mut(record) {
            ghosts.records.teams_changed |= id.is_character() && ghost.team != relations.team;
            (ghost.source, ghost.owner) = (Some((neighbour, slot)), relations.owner.map(Owner));
            ghost.team.clone_from(&relations.team);
            identity.body.unwrap_or_default().put_on(ghost);
        }
        let own = &mut ghosts.records.records[record as usize];
        (own.relations, own.weight) = (relations, identity.weight);
        own.verdicts.clear();
        ghosts.records.unsettle(record);
        self.viewers.forget(id);
    }

    fn set_verdict(&mut self, neighbour: usize, verdict: &Verdict) -> Option<()> {
        let record = self.record_in(neighbour, verdict.slot)?;
        let record = &mut self.ghosts.records.records[record as usize];
        let part = |theirs| {
            let own = self.ghosts.sources.all[neighbour].types.get(theirs)?.id;
            Some(2 << record.values.iter().position(|it| it.component == own)?)
        };
        let components = verdict.components.iter().filter_map(part);
        let viewer = StableId { id: verdict.viewer };
        match components.fold(Parts::from(verdict.gate), |all, it: Parts| all | it) {
            0 => record.verdicts.remove(&viewer),
            parts => record.verdicts.insert(viewer, parts),
        };
        Some(())
    }

    fn set_values(&mut self, neighbour: usize, state: &State) -> Option<()> {
        let (record, tick) = (
            self.record_in(neighbour, state.slot)?,
            self.ghosts.info.tick(),
        );
        let GhostWriter {
            sources,
            table,
            records,
            ..
        } = &mut self.ghosts;
        let ghost = table.at_mut(record)?;
        let obstacle = ghost.get::<Blocks>();
        if state.identity.is_some() {
            ghost.components.clear();
        }
        for value in &state.values {
            let Some(listed) = sources.all[neighbour].types.get(&value.component).cloned() else {
                continue;
            };
            let audience = Audience::from_number(value.audience);
            // Its own region has refused an entity with too many.
            records
                .set_value(record, listed.id, audience, value.bytes.clone(), tick)
                .ok()?;
            if state.identity.is_some() {
                records.edit_value(record, listed.id, |it| it.audience = audience);
            }
            ghost.components.retain(|it| it.listed.id != listed.id);
            let bytes = value.bytes.clone().into();
            ghost.components.push(GhostComponent { listed, bytes });
        }
        for value in &mut records.records[record as usize].values {
            let is_there = ghost
                .components
                .iter()
                .any(|it| it.listed.id == value.component);
            value
                .bytes
                .take_if(|_| !is_there && state.identity.is_some());
        }
        self.ghosts.move_obstacle(obstacle, record);
        Some(())
    }

    #[inline]
    fn read_motion(&mut self, neighbour: usize, tick: u64, input: &mut &[u8]) -> Option<()> {
        let (slot, start) = (decode_varint(input).ok()?, *input);
        let mut motion = Motion::decode(input, tick).ok()?;
        let Some(record) = self.record_in(neighbour, slot as u32) else {
            return Some(());
        };
        let records = &mut *self.ghosts.records;
        match motion.as_mut().filter(|it| it.course != Course::Unknown) {
            Some(motion) => {
                motion.shift(self.ghosts.sources.all[neighbour].tick_offset, self.walls);
                records.publish(record, Some(motion));
                return Some(());
            }
            None if records.hot.is(record, UNDER_WAY) => records.publish(record, motion.as_ref()),
            None => records.set_motion(record, &start[..start.len() - input.len()]),
        }
        self.ghosts.place(record, motion.map(|it| it.pose));
        Some(())
    }

    fn follow_courses(&mut self) {
        let tick = self.ghosts.info.tick();
        for index in 0..self.ghosts.records.records.len() {
            let Records { hot, records, .. } = &mut *self.ghosts.records;
            if hot.is_ghost[index]
                && hot.is(index as u32, UNDER_WAY)
                && let Some(known) = &mut records[index].extrapolated
            {
                let pose = known.pose_at(tick, self.walls);
                self.ghosts.place(index as u32, Some(pose));
            }
        }
    }

    /// Stops and drops the ghosts that nobody has claimed in time.
    fn end_waits(&mut self) {
        let (tick, mut ended) = (self.ghosts.info.tick(), Vec::new());
        let GhostWriter {
            sources,
            table,
            records,
            ..
        } = &mut self.ghosts;
        for (&record, unclaimed) in &sources.unclaimed {
            let course = records.records[record as usize].extrapolated.as_mut();
            if let Some(known) = course.filter(|_| tick >= unclaimed.stands_at) {
                let pose = known.pose_at(tick, self.walls);
                records.publish(
                    record,
                    Some(&Motion {
                        tick,
                        pose,
                        ..Motion::default()
                    }),
                );
            }
            ended.extend((tick >= unclaimed.ends_at).then_some(record));
        }
        // A neighbour that still has an entity when its rival has let go must send it again.
        let is_settled = |id: &StableId| {
            records.has_entity(*id) || table.records.get(id).is_some_and(|it| !ended.contains(it))
        };
        for source in &mut sources.all {
            source
                .next
                .take_if(|_| !source.shadowed.values().all(is_settled));
        }
        ended
            .into_iter()
            .for_each(|record| self.ghosts.despawn(record));
    }
}
