//! Puts together each client's frames and state packets, within its budget.

use std::time::Duration;

use bevy_ecs::prelude::*;
use evershard_shared::{
    proto::{
        game::CloseReason,
        world::{FromWorld, Rpc, Schema, Spawn},
    },
    wire::{
        BULK_LANE, CHANNELS, MAIN_LANE,
        packet::{Body, Header, MAX_PACKET},
    },
};
use prost::Message;

use super::{
    ByteBudget, ReplicationSettings, Sights,
    collect::MAX_VALUE_BYTES,
    interest::{Survey, Viewpoint},
    outgoing::{Addressed, Carriage, Outgoing},
    records::{MOTION, Parts, Records, value_positions},
    registry::Registry,
    sight::{Pair, SentPacket, Sight},
};
use crate::{
    basics::WorldInfo,
    blueprint::BASICS,
    world::{
        Blame,
        links::{Batches, Durable, Link, Links},
    },
};

/// The longest header without calls, and the body's count.
const HEADER_BYTES: usize = 48;
/// A typical header, and what QUIC, UDP and IP add.
const PACKET_OVERHEAD: f32 = 60.0;
const SPAWN_BYTES: usize = 16;
/// A frame is ended at this size, so that a large first view arrives piece by piece.
const FRAME_BYTES: usize = 16 << 10;
const MAX_UNRELIABLE_BYTES: usize = 900;
/// A client hears at least this often, so that silence means trouble.
const HEARTBEAT: Duration = Duration::from_millis(400);
/// A client that acknowledges nothing for this long is not reading.
const MAX_SILENCE: Duration = Duration::from_secs(15);
/// The least budget, which leaves room for a client's own character.
const MIN_BYTES_PER_SECOND: u32 = 2048;

/// Buffers that serve every client in turn.
#[derive(Default)]
pub(super) struct Scratch {
    survey: Survey,
    packet: Body,
    frame: Body,
}

pub(super) fn send(world: &mut World, mut scratch: Local<Scratch>) {
    fn take<R: Resource<Mutability = bevy_ecs::component::Mutable> + Default>(
        world: &mut World,
    ) -> R {
        std::mem::take(&mut *world.resource_mut::<R>())
    }
    // Out of the world, which games' rules read meanwhile.
    let (mut links, mut sights): (Links, Sights) = (take(world), take(world));
    let (mut registry, mut outgoing): (Registry, Outgoing) = (take(world), take(world));
    let (records, settings, info) = (
        world.resource::<Records>(),
        world.resource::<ReplicationSettings>(),
        world.resource::<WorldInfo>(),
    );
    let post = outgoing.sort(world, &mut registry, records, &mut sights);
    let mut broken_rule = None;
    let schema = registry.schema();
    let Scratch {
        survey,
        packet,
        frame,
    } = &mut *scratch;
    for (character, sight) in &mut sights.0 {
        let Some(link) = links.by_character.get_mut(character) else {
            continue;
        };
        let from = Viewpoint::new(world, records, settings, sight);
        let calls = post.for_client(sight, &from, records, settings);
        sight.time_out(info.tick());
        survey.run(
            sight,
            &from,
            info.tick(),
            link.frames_sent(MAIN_LANE) + 1,
            !calls.is_empty(),
        );
        let budget = world
            .get::<ByteBudget>(sight.entity)
            .map_or(settings.bytes_per_second, |budget| budget.0);
        let sent = sight.blank_packet();
        let mut sender = Sender {
            info,
            records,
            sight,
            link,
            batches: &mut links.batches,
            main: FromWorld {
                despawns: std::mem::take(&mut survey.lost),
                ..FromWorld::default()
            },
            frame,
            packet,
            sent,
            unreliable: Vec::new(),
            packet_room: MAX_PACKET - HEADER_BYTES,
        };
        sender.earn(budget);
        sender.send_all(schema, survey, &from, &calls, &mut links.durable);
        broken_rule = broken_rule.or(from.broken_rule.into_inner());
    }
    if let Some((component, message)) = broken_rule {
        let plugin = component.and_then(|component| registry.plugin_of(component));
        let message = format!("{message} (in an audience's rule)");
        world
            .resource_mut::<Blame>()
            .on(plugin.unwrap_or(BASICS), message);
    }
    world.resource_mut::<Records>().finish_tick();
    *world.resource_mut() = links;
    *world.resource_mut() = sights;
    *world.resource_mut() = registry;
}

/// One client's turn in one tick.
struct Sender<'a> {
    info: &'a WorldInfo,
    records: &'a Records,
    sight: &'a mut Sight,
    link: &'a mut Link,
    batches: &'a mut Batches,
    /// The main lane's next frame, and its body.
    main: FromWorld,
    frame: &'a mut Body,
    /// The next packet's body, what is in it, its calls, and how large the body may get.
    packet: &'a mut Body,
    sent: SentPacket,
    unreliable: Vec<Rpc>,
    packet_room: usize,
}

impl Sender<'_> {
    fn earn(&mut self, budget: u32) {
        // Not all that the connection can carry, which leaves room for calls and for sending again.
        let bandwidth = self
            .link
            .bandwidth
            .map_or(u32::MAX, |bandwidth| bandwidth / 4 * 3);
        let per_tick =
            budget.min(bandwidth).max(MIN_BYTES_PER_SECOND) as f32 / self.info.tick_hz() as f32;
        self.sight.credit_per_tick = per_tick;
        self.sight.credit = (self.sight.credit + per_tick).min(per_tick * 2.0);
    }

    fn send_all(
        mut self,
        (schema, version): (&Schema, u64),
        survey: &mut Survey,
        from: &Viewpoint,
        calls: &[&Addressed],
        durable: &mut Vec<Durable>,
    ) {
        if std::mem::replace(&mut self.sight.schema_version, version) != version {
            self.main.schema = Some(schema.clone());
        }
        self.spawn_what_cannot_wait(survey, from, calls);
        let has_outcomes = self
            .sight
            .inbound
            .outcomes
            .iter()
            .any(|outcome| outcome.channel != 0);
        if has_outcomes
            || calls
                .iter()
                .any(|call| call.carriage != Carriage::Unreliable)
        {
            self.make_state_certain(from, calls);
        }
        let within_budget =
            !survey.has_more && survey.motion_bytes as f32 + PACKET_OVERHEAD <= self.sight.credit;
        if !within_budget {
            self.rank(&mut survey.dirty, from);
        }
        // Spawns first, so that the packets can say how many frames they count on.
        let chosen = if within_budget {
            survey.dirty.len()
        } else {
            self.choose(&mut survey.dirty)
        };
        self.end_frame();
        for &slot in &survey.dirty[..chosen] {
            self.write_to_packet(slot);
        }
        if survey.has_more && self.sight.bulk_is_idle(self.link) {
            self.send_large(survey.dirty.iter().copied(), MAX_VALUE_BYTES);
        }
        self.send_calls(calls, durable);
        let quiet = self.info.tick() - self.sight.last_packet_tick;
        let is_owed = (quiet > 0 && survey.under_way)
            || self.sight.last_packet == 0
            || self.sight.last_settled != self.sight.inbound.settled;
        if is_owed
            || !self.packet.is_empty()
            || !self.unreliable.is_empty()
            || quiet >= self.info.ticks_in(HEARTBEAT)
        {
            self.end_packet();
        }
        let silence = self.info.tick() - *self.sight.last_ack_tick.get_or_insert(self.info.tick());
        if silence > self.info.ticks_in(MAX_SILENCE) || self.sight.is_hoarding_slots() {
            self.link.evict(
                CloseReason::TooSlow,
                "the client does not acknowledge what it is sent",
            );
        }
        self.sight.recycle(self.sent);
    }

    /// The client's own character, and whatever this tick's calls name.
    fn spawn_what_cannot_wait(&mut self, survey: &Survey, from: &Viewpoint, calls: &[&Addressed]) {
        for &slot in survey.dirty.iter().filter(|_| survey.has_more) {
            let Pair {
                record, spawned, ..
            } = *self.pair(slot);
            if !spawned
                && (Some(record) == from.own
                    || calls.iter().any(|call| call.named.contains(&record)))
            {
                self.write_to_frame(slot, Parts::MAX);
            }
        }
    }

    /// Sends reliably whatever a call may count on: every component that the client may lack,
    /// the entities that this tick made, and the motion of the call's own entities.
    fn make_state_certain(&mut self, from: &Viewpoint, calls: &[&Addressed]) {
        self.sight.doubt_components();
        let slots = 0..self.sight.pairs.len() as u32;
        for slot in slots.clone() {
            let Some(pair) = self.sight.pairs[slot as usize] else {
                continue;
            };
            let concerned = Some(pair.record) == from.own
                || calls.iter().any(|call| call.named.contains(&pair.record));
            if concerned && self.sight.doubts_motion(slot) {
                self.pair(slot).dirty |= MOTION;
            }
            if pair.spawned || self.records.records[pair.record as usize].born == self.info.tick() {
                self.write_to_frame(
                    slot,
                    if concerned || !pair.spawned {
                        Parts::MAX
                    } else {
                        !MOTION
                    },
                );
            }
        }
        self.end_frame();
        self.send_large(slots, usize::MAX);
    }

    /// Puts the most urgent first. Urgency grows each tick that an entity waits, so none starves.
    fn rank(&mut self, dirty: &mut [u32], from: &Viewpoint) {
        for &slot in dirty.iter() {
            let records = self.records;
            let pair = self.pair(slot);
            let distance = from
                .distance_squared(pair.record)
                .map_or(0.0, f32::sqrt)
                .min(100.0);
            let weight = records.records[pair.record as usize].weight;
            pair.urgency += if Some(pair.record) == from.own {
                f32::MAX
            } else {
                weight / (1.0 + distance / 4.0)
            };
        }
        let urgency = |slot: u32| self.sight.pairs[slot as usize].map_or(0.0, |pair| pair.urgency);
        dirty.sort_unstable_by(|&a, &b| urgency(b).total_cmp(&urgency(a)).then(a.cmp(&b)));
    }

    /// Spends the credit on the ranked slots. Spawns go into the frame; updates are moved to the
    /// front of `dirty`, and their number is returned.
    fn choose(&mut self, dirty: &mut [u32]) -> usize {
        let pairs = dirty
            .iter()
            .filter_map(|&slot| self.sight.pairs[slot as usize].as_ref());
        let updates: usize = pairs
            .filter(|pair| pair.spawned)
            .map(|pair| self.size(pair))
            .sum();
        let mut left = self.sight.credit - PACKET_OVERHEAD;
        // However many wait to be spawned, they leave half to those that are in view and moving.
        let mut for_updates = (updates as f32).min(left / 2.0);
        let mut for_spawns = left - for_updates;
        let mut chosen = 0;
        for index in 0..dirty.len() {
            let (slot, pair) = (dirty[index], *self.pair(dirty[index]));
            let is_own = pair.urgency >= f32::MAX;
            if left <= 0.0 && for_updates <= 0.0 && !is_own {
                break;
            }
            let size = self.size(&pair) as f32;
            if pair.spawned {
                dirty.swap(chosen, index);
                (chosen, for_updates, left) = (chosen + 1, for_updates - size, left - size);
            } else if for_spawns > 0.0 && left > 0.0 {
                self.write_to_frame(slot, Parts::MAX);
                (for_spawns, left) = (for_spawns - size, left - size);
            }
        }
        chosen
    }

    fn pair(&mut self, slot: u32) -> &mut Pair {
        self.sight.pairs[slot as usize]
            .as_mut()
            .expect("the survey lists only slots in use")
    }

    /// About what sending a pair's small dirty parts costs.
    fn size(&self, pair: &Pair) -> usize {
        let record = &self.records.records[pair.record as usize];
        let small = pair.dirty & !(record.large & pair.shown);
        let values = value_positions(small)
            .map(|position| record.values[position].bytes.as_ref().map_or(0, Vec::len) + 4);
        let motion = if small & MOTION != 0 {
            record.motion.len() + 2
        } else {
            0
        };
        motion + values.sum::<usize>() + if pair.spawned { 0 } else { SPAWN_BYTES }
    }

    /// Marks clean, and returns, the dirty parts among `wanted` that are not large.
    fn take_small(&mut self, slot: u32, wanted: Parts) -> (Pair, Parts) {
        let records = self.records;
        let pair = self.pair(slot);
        let mut parts = pair.dirty & wanted;
        if parts != MOTION {
            parts &= !(records.records[pair.record as usize].large & pair.shown);
        }
        let before = *pair;
        (pair.dirty, pair.spawned) = (pair.dirty & !parts, true);
        if wanted & MOTION != 0 {
            pair.urgency = 0.0;
        }
        (before, parts)
    }

    fn write_to_frame(&mut self, slot: u32, wanted: Parts) {
        let (pair, parts) = self.take_small(slot, wanted);
        let record = &self.records.records[pair.record as usize];
        if !pair.spawned {
            self.main.spawns.push(Spawn {
                slot,
                id: record.id.id,
            });
        }
        if parts & MOTION != 0 {
            self.frame.put_motion(slot, &record.motion);
        }
        for position in value_positions(parts) {
            self.frame.put_component(
                slot,
                record.values[position].component,
                record.value_for(&pair, position),
            );
        }
        if self.frame.len() >= FRAME_BYTES {
            self.end_frame();
        }
    }

    #[inline]
    fn write_to_packet(&mut self, slot: u32) {
        let (pair, parts) = self.take_small(slot, Parts::MAX);
        let record = &self.records.records[pair.record as usize];
        if parts & MOTION != 0 {
            self.make_room(record.motion.len());
            self.packet.put_motion(slot, &record.motion);
            self.sent.motions.push(slot);
        }
        for position in value_positions(parts) {
            let value = record.value_for(&pair, position);
            self.make_room(value.map_or(0, <[u8]>::len));
            self.packet
                .put_component(slot, record.values[position].component, value);
            self.sent.components.push((slot, 2 << position));
        }
    }

    /// Large values have a lane of their own, outside the budget: the connection paces them.
    fn send_large(&mut self, slots: impl Iterator<Item = u32>, mut allowance: usize) {
        for slot in slots {
            let Some(pair) = self.sight.pairs[slot as usize].filter(|pair| pair.spawned) else {
                continue;
            };
            let record = &self.records.records[pair.record as usize];
            for position in value_positions(pair.dirty & pair.shown & record.large) {
                self.frame.put_component(
                    slot,
                    record.values[position].component,
                    record.value_for(&pair, position),
                );
                self.pair(slot).dirty &= !(2 << position);
                allowance = allowance.saturating_sub(self.frame.len());
                let state = drain(self.frame);
                self.link.send_frame(
                    self.batches,
                    BULK_LANE,
                    FromWorld {
                        state,
                        ..FromWorld::default()
                    },
                );
                if allowance == 0 {
                    return;
                }
            }
        }
    }

    fn send_calls(&mut self, calls: &[&Addressed], durable: &mut Vec<Durable>) {
        if calls.is_empty() && self.sight.inbound.outcomes.is_empty() {
            return;
        }
        let outcomes = std::mem::take(&mut self.sight.inbound.outcomes);
        for channel in 0..CHANNELS {
            let mut frame = FromWorld::default();
            let mut bytes = 0;
            for call in calls
                .iter()
                .filter(|call| call.carriage == Carriage::Reliable { channel })
            {
                frame.rpcs.push(call.rpc.clone());
                bytes += call.rpc.payload.len();
                if bytes >= FRAME_BYTES {
                    self.send_frame(channel + 1, std::mem::take(&mut frame));
                    bytes = 0;
                }
            }
            for outcome in outcomes
                .iter()
                .filter(|outcome| outcome.channel == u32::from(channel))
            {
                frame.outcomes.push(outcome.clone());
                bytes += outcome.encoded_len();
                if bytes >= FRAME_BYTES {
                    self.send_frame(channel + 1, std::mem::take(&mut frame));
                    bytes = 0;
                }
            }
            if frame != FromWorld::default() {
                self.send_frame(channel + 1, frame);
            }
        }
        for call in calls {
            let size = call.rpc.encoded_len() + 2;
            match call.carriage {
                Carriage::Durable { channel } => durable.push(Durable {
                    to: self.sight.character,
                    lane: channel + 1,
                    rpc: call.rpc.clone(),
                }),
                Carriage::Unreliable if call.rpc.payload.len() <= MAX_UNRELIABLE_BYTES => {
                    self.make_room(size);
                    self.packet_room -= size;
                    self.unreliable.push(call.rpc.clone());
                }
                Carriage::Unreliable | Carriage::Reliable { .. } => {}
            }
        }
    }

    #[inline]
    fn make_room(&mut self, bytes: usize) {
        if self.packet.len() + bytes + Body::ENTRY_OVERHEAD > self.packet_room {
            self.end_packet();
        }
    }

    fn end_packet(&mut self) {
        let sight = &mut *self.sight;
        (sight.last_packet, sight.last_settled) = (sight.last_packet + 1, sight.inbound.settled);
        let header = Header {
            view: sight.address.view as u8,
            number: sight.last_packet,
            tick: self.info.tick(),
            frames: self.link.frames_sent(MAIN_LANE),
            settled: sight.inbound.settled,
            rpcs: std::mem::take(&mut self.unreliable),
        };
        let calls_size = MAX_PACKET
            - HEADER_BYTES
            - std::mem::replace(&mut self.packet_room, MAX_PACKET - HEADER_BYTES);
        sight.credit -= (self.packet.len() + calls_size) as f32 + PACKET_OVERHEAD;
        self.link.send_datagram(self.batches, |out| {
            header.encode(out);
            self.packet.drain_into(out);
        });
        let next = sight.blank_packet();
        sight.sent(std::mem::replace(&mut self.sent, next), self.info.tick());
    }

    fn end_frame(&mut self) {
        if !self.frame.is_empty() {
            self.main.state = drain(self.frame);
        }
        let FromWorld {
            schema,
            despawns,
            spawns,
            state,
            ..
        } = &self.main;
        if schema.is_some() || !despawns.is_empty() || !spawns.is_empty() || !state.is_empty() {
            let frame = std::mem::take(&mut self.main);
            // The schema is no part of the budget, or a first view would begin in debt.
            self.sight.credit += frame.schema.as_ref().map_or(0, Message::encoded_len) as f32;
            self.send_frame(MAIN_LANE, frame);
        }
    }

    fn send_frame(&mut self, lane: u8, frame: FromWorld) {
        // A burst of calls delays state for a second at most.
        let most_debt = -self.sight.credit_per_tick * self.info.tick_hz() as f32;
        self.sight.credit = (self.sight.credit - frame.encoded_len() as f32).max(most_debt);
        self.link.send_frame(self.batches, lane, frame);
    }
}

fn drain(body: &mut Body) -> bytes::Bytes {
    let mut bytes = Vec::new();
    body.drain_into(&mut bytes);
    bytes.into()
}
