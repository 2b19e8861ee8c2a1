//! One client's turn in one tick: its frames and state packets, within its budget.

mod budget;
mod calls;
mod state;

use std::time::Duration;

use bytes::Bytes;
use evershard_protocol::{
    proto::{
        game::CloseReason,
        world::{FromWorld, Rpc, Spawn},
    },
    wire::{
        MAIN_LANE,
        packet::{Body, Header, MAX_PACKET},
    },
};

use super::{
    collect::MAX_VALUE_BYTES,
    interest::Viewpoint,
    outgoing::Addressed,
    records::{Parts, Records},
    sending::{Desk, Round},
    sight::{SentPacket, Sight},
    slots::{Block, Mark},
};
use crate::{
    basics::WorldInfo,
    world::links::{Link, close},
};

/// The longest header without calls, and the body's count.
const HEADER_BYTES: usize = 48;
/// A typical header, and what QUIC, UDP and IP add.
const PACKET_OVERHEAD: f32 = 60.0;
/// A frame is ended at this size, so that a large first view arrives piece by piece.
const FRAME_BYTES: usize = 16 << 10;
/// A client hears at least this often, so that silence means trouble.
const HEARTBEAT: Duration = Duration::from_millis(400);
/// A client that acknowledges nothing for this long is not reading.
const MAX_SILENCE: Duration = Duration::from_secs(15);

/// Those times, in ticks.
pub(super) struct Limits {
    heartbeat: u64,
    silence: u64,
}

impl Limits {
    pub fn new(info: &WorldInfo) -> Self {
        Self {
            heartbeat: info.ticks_in(HEARTBEAT),
            silence: info.ticks_in(MAX_SILENCE),
        }
    }
}

pub(super) struct Sender<'a> {
    round: &'a Round<'a>,
    records: &'a Records,
    tick: u64,
    /// Its `frame` and `packet` are the bodies of the next ones.
    desk: &'a mut Desk,
    sight: &'a mut Sight,
    link: &'a mut Link,
    /// For the main lane's next frame.
    spawns: Vec<Spawn>,
    /// What is in the next packet, its calls, and how large its body may get.
    sent: SentPacket,
    unreliable: Vec<Rpc>,
    packet_room: usize,
}

impl<'a> Sender<'a> {
    pub fn new(
        round: &'a Round<'a>,
        desk: &'a mut Desk,
        sight: &'a mut Sight,
        link: &'a mut Link,
    ) -> Self {
        Self {
            round,
            records: round.records,
            tick: round.info.tick(),
            desk,
            sight,
            link,
            spawns: Vec::new(),
            sent: SentPacket::default(),
            unreliable: Vec::new(),
            packet_room: MAX_PACKET - HEADER_BYTES,
        }
    }

    pub fn run(&mut self, from: &Viewpoint, calls: &[&Addressed], budget: u32) {
        if let Some(ack) = self.link.ack.take() {
            self.sight.acknowledge(ack, self.tick);
        }
        self.sight.time_out(self.tick);
        let frame = self.link.frames_sent(MAIN_LANE) + 1;
        (self.desk.survey).run(self.sight, from, frame, !calls.is_empty());
        self.earn(budget);

        self.prepare_for_calls(from, calls);
        // Spawns go first, so that the packets can say how many frames they count on.
        if self.can_afford_everything() {
            let unspawned = |block: &Block| block[Mark::Used] & !block[Mark::Spawned];
            self.for_each(unspawned, |it, slot| it.write_to_frame(slot, Parts::MAX));
            self.end_frame();
            self.write_all_motions();
            self.for_each(|block| block[Mark::Pending], Self::write_to_packet);
        } else {
            self.write_most_urgent(from);
        }
        if self.sight.slots.any(Mark::Pending) && self.sight.bulk_is_idle(self.link) {
            self.send_large(MAX_VALUE_BYTES);
        }
        self.send_calls(calls);
        if self.owes_packet() {
            self.end_packet();
        }
        self.drop_if_not_reading();
    }

    /// Calls `act` for each slot that `pick` chooses beforehand.
    #[inline]
    fn for_each(&mut self, pick: impl Fn(&Block) -> u64, mut act: impl FnMut(&mut Self, u32)) {
        for index in 0..self.sight.slots.blocks.len() {
            let bits = pick(&self.sight.slots.blocks[index]);
            super::slots::slots_in(index, bits).for_each(|slot| act(self, slot));
        }
    }

    fn owes_packet(&self) -> bool {
        let quiet = self.tick - self.sight.last_packet_tick;
        !self.desk.packet.is_empty()
            || !self.unreliable.is_empty()
            || (quiet > 0 && self.desk.survey.under_way)
            || quiet >= self.round.limits.heartbeat
            || self.sight.last_packet == 0
            || self.sight.last_settled != self.sight.settled
    }

    fn drop_if_not_reading(&mut self) {
        let silence = self.tick - *self.sight.last_ack_tick.get_or_insert(self.tick);
        if silence > self.round.limits.silence || self.sight.is_hoarding_slots() {
            let why = "the client does not acknowledge what it is sent";
            let eviction = (self.sight.character, close(CloseReason::TooSlow, why));
            self.desk.evictions.push(eviction);
        }
    }

    #[inline]
    fn make_room(&mut self, bytes: usize) {
        if self.desk.packet.len() + bytes + Body::ENTRY_OVERHEAD > self.packet_room {
            self.end_packet();
        }
    }

    fn end_packet(&mut self) {
        let (sight, desk) = (&mut *self.sight, &mut *self.desk);
        (sight.last_packet, sight.last_settled) = (sight.last_packet + 1, sight.settled);
        let header = Header {
            view: sight.address.view as u8,
            number: sight.last_packet,
            tick: self.tick,
            frames: self.link.frames_sent(MAIN_LANE),
            settled: sight.settled,
            rpcs: std::mem::take(&mut self.unreliable),
        };
        let whole_room = MAX_PACKET - HEADER_BYTES;
        let calls_size = whole_room - std::mem::replace(&mut self.packet_room, whole_room);
        sight.credit -= (desk.packet.len() + calls_size) as f32 + PACKET_OVERHEAD;
        self.link.send_datagram(&mut desk.batches, |out| {
            header.encode(out);
            desk.packet.drain_into(out);
        });
        sight.sent(std::mem::take(&mut self.sent), self.tick);
    }

    #[inline]
    fn end_frame(&mut self) {
        if self.sight.schema_version != self.round.schema.1
            || !self.desk.survey.lost.is_empty()
            || !self.spawns.is_empty()
            || !self.desk.frame.is_empty()
        {
            self.send_main_frame();
        }
    }

    fn send_main_frame(&mut self) {
        let (schema, version) = self.round.schema;
        let is_news = std::mem::replace(&mut self.sight.schema_version, version) != version;
        let frame = FromWorld {
            despawns: std::mem::take(&mut self.desk.survey.lost),
            spawns: std::mem::take(&mut self.spawns),
            state: drain(&mut self.desk.frame),
            ..FromWorld::default()
        };
        // The schema is no part of the budget, or a first view would begin in debt.
        let (batches, schema) = (&mut self.desk.batches, is_news.then_some(schema));
        let bytes = (self.link).send_with_schema(batches, MAIN_LANE, frame, schema);
        self.spend(bytes);
    }

    fn send_frame(&mut self, lane: u8, frame: FromWorld) {
        let bytes = self.link.send_frame(&mut self.desk.batches, lane, frame);
        self.spend(bytes);
    }

    fn spend(&mut self, bytes: usize) {
        // A burst of calls delays state for a second at most.
        let most_debt = -self.sight.credit_per_tick * self.round.info.tick_hz() as f32;
        self.sight.credit = (self.sight.credit - bytes as f32).max(most_debt);
    }
}

fn drain(body: &mut Body) -> Bytes {
    if body.is_empty() {
        return Bytes::new();
    }
    let mut bytes = Vec::with_capacity(body.len() + Body::COUNT_BYTES);
    body.drain_into(&mut bytes);
    bytes.into()
}
