//! Sends each neighbour what has changed of the entities that its characters may see.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use evershard_protocol::{proto::builtin::MoveTo3d, regions::Region};
use prost::{Message, encoding::encode_varint};

use super::{
    bodies::Bodies,
    calls::{self, RecentCalls},
    ownership::Sources,
    update::{Body, Identity, SentValue, State, Update},
};
use crate::{
    prelude::*,
    replication::{
        hot::{CHANGED, GONE, MOVED, UNSETTLED},
        records::{Parts, Records, ones, value_positions},
        registry::Registry,
    },
};

/// An entity stops being sent only this much further out.
const HYSTERESIS: f32 = 2.0;
/// With this much in a tick's update, further entities wait for the next.
const NEW_BYTES_PER_TICK: usize = 1 << 20;
/// A region that is no neighbour may have been loaded since it was last told of a type of call.
const DESCRIPTION_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Streams {
    /// One for each neighbour.
    all: Vec<Stream>,
    /// By record: a bit for each neighbour that has it.
    exported: Vec<u8>,
    /// By record: those of them that this tick has sent it whole.
    sent_whole: Vec<u8>,
    /// By record: the edges that its obstacle is near.
    blocking: Vec<u8>,
    generation: u64,
    /// The tick at which each type of call was last described to the whole map.
    described_at: BTreeMap<String, u64>,
}

table_resource!(Streams);

#[derive(Default)]
struct Stream {
    /// The next one. Its stream is 0 while the neighbour is not linked.
    update: Update,
    new_bytes: usize,
    described: BTreeSet<String>,
}

/// The strips along a region's edges.
struct Strips {
    low: Point,
    high: Point,
    /// For each set of edges, the linked neighbours beyond them.
    neighbours: [u8; 16],
}

impl Strips {
    fn new(borders: &Borders, reach: f32) -> Self {
        let (own, (low, high)) = (borders.own, borders.own.corners());
        let edges_to = |it: Region| {
            let sides = [
                it.column < own.column,
                it.column > own.column,
                it.row < own.row,
                it.row > own.row,
            ];
            (0..4).fold(0, |all, side| all | usize::from(sides[side]) << side)
        };
        let beyond = |edges: usize| {
            let linked = (borders.neighbours.iter().zip(0..)).filter(|(it, _)| it.is_linked);
            let near = linked.filter(|(it, _)| edges_to(it.region) & !edges == 0);
            near.fold(0, |all, (_, index)| all | 1 << index)
        };
        Self {
            low: Point::new(low.x + reach, low.z + reach),
            high: Point::new(high.x - reach, high.z - reach),
            neighbours: std::array::from_fn(beyond),
        }
    }

    /// A bit for each edge that a square around the point reaches the strip of.
    #[inline]
    fn edges(&self, Point { x, z, .. }: Point, half_side: f32) -> u8 {
        u8::from(x - half_side < self.low.x)
            | u8::from(x + half_side > self.high.x) << 1
            | u8::from(z - half_side < self.low.z) << 2
            | u8::from(z + half_side > self.high.z) << 3
    }
}

pub(super) fn export(
    mut streams: ResMut<Streams>,
    (info, settings): (Res<WorldInfo>, Res<ReplicationSettings>),
    (records, registry, outgoing): (Res<Records>, Res<Registry>, Res<Outgoing>),
    (table, obstacles, bodies): (Res<GhostTable>, Query<(Entity, &Blocks)>, Bodies),
    (mut borders, mut sources): (ResMut<Borders>, ResMut<Sources>),
    (mut recent, mut ids): (ResMut<RecentCalls>, ResMut<IdRegistry>),
) {
    streams.begin(&borders, &mut sources, &registry, &mut ids);
    let strips = Strips::new(&borders, Borders::reach(&settings));
    streams.exported.resize(records.records.len(), 0);
    streams.sent_whole.clear();
    streams.sent_whole.resize(records.records.len(), 0);
    streams.blocking.clear();
    streams.blocking.resize(records.records.len(), 0);
    for (entity, blocks) in &obstacles {
        if let Some(record) = records.find(entity) {
            let half_side = blocks.width.abs().max(blocks.height.abs()) / 2.0;
            streams.blocking[record as usize] =
                strips.edges(Point::new(blocks.x, blocks.z), half_side);
        }
    }
    let gone = streams.add_records(&records, &bodies, &table, &strips);
    let mut announcement = Update::default();
    for queued in &outgoing.calls {
        let Some(call) = calls::relay(queued, &records) else {
            continue;
        };
        let neighbours = match queued.to {
            To::Viewers(subject) => records
                .find(subject)
                .map_or(0, |it| streams.exported[it as usize]),
            _ => {
                strips.neighbours[call
                    .point
                    .map_or(0b1111, |it: MoveTo3d| strips.edges(it.into(), 0.0).into())]
            }
        };
        for index in ones(neighbours.into()) {
            let Stream {
                update, described, ..
            } = &mut streams.all[index];
            if described.insert(call.name.clone()) {
                let files = descriptors::encode_files([&queued.descriptor]);
                update.descriptors.insert(call.name.clone(), files.into());
            }
            update.calls.push(call.clone());
        }
        if call.is_for_whole_map() {
            let is_due = |at: &u64| info.tick() - at >= info.ticks_in(DESCRIPTION_INTERVAL);
            if streams.described_at.get(&call.name).is_none_or(is_due) {
                streams.described_at.insert(call.name.clone(), info.tick());
                let files = descriptors::encode_files([&queued.descriptor]);
                (announcement.descriptors).insert(call.name.clone(), files.into());
            }
            announcement.calls.push(call.clone());
        }
        if neighbours != 0 || call.is_for_whole_map() {
            recent.push(&info, borders.own, info.tick(), call);
        }
    }
    // Only now, since a call may be about one that this tick has despawned.
    gone.into_iter()
        .for_each(|record| streams.exported[record] = 0);
    if !announcement.calls.is_empty() {
        borders.afar.to_send = announcement.encode_to_vec().into();
    }
}

pub(super) fn finish(
    (info, sources): (Res<WorldInfo>, Res<Sources>),
    (mut streams, mut borders): (ResMut<Streams>, ResMut<Borders>),
) {
    let all = streams.all.iter_mut().zip(&mut borders.neighbours);
    for (index, (stream, neighbour)) in all.enumerate().filter(|(_, it)| it.1.is_linked) {
        neighbour.to_send = stream
            .finish(sources.lost_stream(index), Borders::is_heartbeat(&info))
            .into();
    }
}

impl Streams {
    /// Whether any neighbour has a record.
    pub fn is_exported(&self, record: u32) -> bool {
        self.exported[record as usize] != 0
    }

    /// Shows the update of each neighbour that has a record, and whether that has the record whole.
    pub fn for_each_with(&mut self, record: u32, mut add: impl FnMut(&mut Update, bool)) {
        for neighbour in ones(self.exported[record as usize].into()) {
            let is_whole = self.sent_whole[record as usize] >> neighbour & 1 == 1;
            add(&mut self.all[neighbour].update, is_whole);
        }
    }

    /// Starts the streams that are new, or that cannot be followed.
    fn begin(
        &mut self,
        borders: &Borders,
        sources: &mut Sources,
        registry: &Registry,
        ids: &mut IdRegistry,
    ) {
        self.all
            .resize_with(borders.neighbours.len(), Stream::default);
        let has_new_types =
            std::mem::replace(&mut self.generation, registry.generation) != registry.generation;
        for (index, (stream, neighbour)) in self.all.iter_mut().zip(&borders.neighbours).enumerate()
        {
            let (current, lost) = (stream.update.stream, sources.take_complaint(index));
            let goes_on = match neighbour.is_linked {
                true => current != 0 && current != lost && !has_new_types,
                false => current == 0,
            };
            if goes_on {
                continue;
            }
            self.exported.iter_mut().for_each(|it| *it &= !(1 << index));
            *stream = Stream::default();
            if neighbour.is_linked {
                stream.update.stream = ids.draw().max(1);
                stream.update.types = registry.component_types().collect();
            }
        }
    }

    /// Returns the records that were exported, and that this tick has despawned.
    fn add_records(
        &mut self,
        records: &Records,
        bodies: &Bodies,
        table: &GhostTable,
        strips: &Strips,
    ) -> Vec<usize> {
        let mut gone = Vec::new();
        for (index, (&point, &flags)) in records
            .hot
            .points
            .iter()
            .zip(&records.hot.flags)
            .enumerate()
        {
            let (record, had) = (index as u32, self.exported[index]);
            let edges = strips.edges(point, if had == 0 { 0.0 } else { HYSTERESIS });
            let mut wanted = strips.neighbours[usize::from(edges | self.blocking[index])];
            if had | wanted == 0 {
                continue;
            }
            if records.hot.is_ghost[index] || flags & GONE != 0 {
                wanted = 0;
            }
            for neighbour in ones((had | wanted).into()) {
                let (stream, bit) = (&mut self.all[neighbour], 1 << neighbour);
                if wanted & bit == 0 {
                    match table.at(record).is_some() {
                        true => stream.update.crossed.push(record),
                        false => stream.update.removed.push(record),
                    }
                } else if had & bit == 0 && stream.new_bytes >= NEW_BYTES_PER_TICK {
                    wanted &= !bit;
                } else {
                    let flags = if had & bit == 0 { UNSETTLED } else { flags };
                    self.sent_whole[index] |= bit * u8::from(flags & UNSETTLED != 0);
                    stream.add(records, bodies, record, flags);
                }
            }
            match flags & GONE != 0 && had != 0 {
                true => gone.push(index),
                false => self.exported[index] = wanted,
            }
        }
        gone
    }
}

impl Stream {
    #[inline]
    fn add(&mut self, records: &Records, bodies: &Bodies, slot: u32, flags: u8) {
        if flags & (UNSETTLED | CHANGED) != 0 {
            self.add_state(records, bodies, slot, flags & UNSETTLED != 0);
        }
        if flags & (UNSETTLED | MOVED) != 0 {
            encode_varint(slot.into(), &mut self.update.motions);
            self.update.motions.extend_from_slice(records.motion(slot));
        }
    }

    fn add_state(&mut self, records: &Records, bodies: &Bodies, slot: u32, is_whole: bool) {
        let record = &records.records[slot as usize];
        let parts = if is_whole { Parts::MAX } else { record.changed };
        let values = value_positions(parts).map_while(|position| record.values.get(position));
        let values = values.filter_map(|value| {
            Some(SentValue {
                component: value.component,
                audience: value.audience.number(),
                bytes: value.bytes.clone()?,
            })
        });
        let identity = is_whole.then(|| Identity {
            id: record.id.id,
            owner: record.relations.owner.map(|it| it.id),
            team: record
                .relations
                .team
                .as_ref()
                .map(|it| it.name().to_owned()),
            gate: record.relations.gate.map(Audience::number),
            weight: record.weight,
            body: Body::of(record.entity, bodies),
        });
        let state = State {
            slot,
            identity,
            values: values.collect(),
        };
        self.new_bytes += state.encoded_len();
        self.update.states.push(state);
    }

    /// The update's bytes, or none if it has nothing to say. A heartbeat has one all the same: by its
    /// number a neighbour finds out that it has missed the last, or was reloaded since the first.
    fn finish(&mut self, lost_stream: u32, is_heartbeat: bool) -> Vec<u8> {
        let Update { stream, number, .. } = self.update;
        let next = Update {
            stream,
            number,
            ..Update::default()
        };
        self.update.lost_stream = lost_stream;
        if number > 0 && self.update == next && !is_heartbeat {
            return Vec::new();
        }
        let bytes = self.update.encode_to_vec();
        let mut motions = std::mem::take(&mut self.update.motions);
        motions.clear();
        (self.update, self.new_bytes) = (
            Update {
                number: number + 1,
                motions,
                ..next
            },
            0,
        );
        bytes
    }
}
