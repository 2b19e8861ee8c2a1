//! One client's turn in one tick: its frames and state packets, within its budget.

mod budget;
mod calls;
mod large;
mod state;

use std::time::Duration;

use bytes::Bytes;
use evershard_kernel::connections::{Connection, close};
use evershard_protocol::{
    proto::{
        game::CloseReason,
        world::{FromWorld, Rpc, Spawn},
    },
    wire::{
        BULK_LANE, MAIN_LANE, MAX_VALUE_BYTES,
        packet::{Body, Header, MAX_PACKET, UNNUMBERED},
    },
};

use super::{
    context::{TickContext, Worker},
    interest::Viewpoint,
    outgoing::Addressed,
    records::{Parts, Records},
    slots::{Block, Mark},
    view::{ClientView, SentPacket},
};

/// The longest header without calls, and the body's count.
const HEADER_BYTES: usize = 48;
/// A typical header, and what QUIC, UDP and IP add.
const PACKET_OVERHEAD: f32 = 60.0;
/// How many ticks of its budget a client can save up.
const MAX_CREDIT_TICKS: f32 = 2.0;
/// A frame is ended at this size, so that a large first view arrives piece by piece.
const FRAME_BYTES: usize = 16 << 10;
/// A client hears at least this often, so that silence means trouble.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(1);
/// A client that acknowledges nothing for this long is not reading.
pub(super) const MAX_SILENCE: Duration = Duration::from_secs(15);

pub(super) struct Sender<'a> {
    context: &'a TickContext<'a>,
    records: &'a Records,
    tick: u64,
    /// Its `frame` and `packet` are the bodies of the next ones.
    worker: &'a mut Worker,
    view: &'a mut ClientView,
    connection: &'a mut Connection,
    /// For the main lane's next frame.
    spawns: Vec<Spawn>,
    /// What is in the next packet, its calls, and how large its body may get.
    sent: SentPacket,
    unreliable: Vec<Rpc>,
    packet_room: usize,
}

impl<'a> Sender<'a> {
    pub fn new(
        context: &'a TickContext<'a>,
        worker: &'a mut Worker,
        view: &'a mut ClientView,
        connection: &'a mut Connection,
    ) -> Self {
        Self {
            context,
            records: context.records,
            tick: context.info.tick(),
            worker,
            view,
            connection,
            spawns: Vec::new(),
            sent: SentPacket::default(),
            unreliable: Vec::new(),
            packet_room: MAX_PACKET - HEADER_BYTES,
        }
    }

    pub fn run(&mut self, from: &Viewpoint, calls: &[&Addressed], budget: u32) {
        if let Some(ack) = self.connection.ack.take() {
            self.view.acknowledge(ack, self.tick);
        }
        self.view.time_out(self.tick);
        let frame = self.connection.frames_sent(MAIN_LANE) + 1;
        (self.worker.scan).run(self.view, from, frame, !calls.is_empty());
        self.add_credit(budget);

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
        if self.view.slots.any(Mark::Pending) && self.view.bulk_is_idle(self.connection) {
            self.send_large(MAX_VALUE_BYTES);
        }
        self.end_catch_up();
        self.send_calls(calls);
        if self.owes_packet() {
            self.end_packet();
        }
        self.drop_if_not_reading();
        self.view.is_idle = self.context.is_uneventful && self.is_idle();
    }

    /// Calls `act` for each slot that `pick` chooses beforehand.
    #[inline]
    fn for_each(&mut self, pick: impl Fn(&Block) -> u64, mut act: impl FnMut(&mut Self, u32)) {
        for index in 0..self.view.slots.blocks.len() {
            let bits = pick(&self.view.slots.blocks[index]);
            super::slots::slots_in(index, bits).for_each(|slot| act(self, slot));
        }
    }

    /// On the lane of large values, so that it follows them.
    fn end_catch_up(&mut self) {
        let Some(turns) = &mut self.view.catches_up_by else {
            return;
        };
        *turns -= 1;
        if *turns == 0 || !self.view.slots.any(Mark::Pending) {
            self.view.catches_up_by = None;
            self.send_frame(
                BULK_LANE,
                FromWorld {
                    caught_up: true,
                    ..FromWorld::default()
                },
            );
        }
    }

    fn is_idle(&self) -> bool {
        let view = &*self.view;
        !view.slots.any(Mark::Stale)
            && !view.slots.any(Mark::Pending)
            && !view.awaits_ack(self.connection)
            && view.credit >= view.credit_per_tick * MAX_CREDIT_TICKS
    }

    fn owes_packet(&self) -> bool {
        // All clients get their heartbeat in the same tick, so that a gateway wakes once for them.
        let wants_tick = self.worker.scan.under_way || self.context.is_heartbeat;
        self.has_news() || (wants_tick && self.view.last_packet_tick < self.tick)
    }

    fn has_news(&self) -> bool {
        !self.worker.packet.is_empty()
            || !self.unreliable.is_empty()
            || self.view.last_packet == 0
            || self.view.last_settled != self.view.settled
    }

    fn drop_if_not_reading(&mut self) {
        let since = self.view.unanswered_since.unwrap_or(self.tick);
        if self.tick - since > self.context.max_silence || self.view.has_too_many_despawning() {
            let why = "the client does not acknowledge what it is sent";
            let eviction = (self.view.character, close(CloseReason::TooSlow, why));
            self.worker.evictions.push(eviction);
        }
    }

    #[inline]
    fn make_room(&mut self, bytes: usize) {
        if self.worker.packet.len() + bytes + Body::ENTRY_OVERHEAD > self.packet_room {
            self.end_packet();
        }
    }

    fn end_packet(&mut self) {
        let has_news = self.has_news();
        let is_numbered = has_news || self.view.awaits_ack(self.connection);
        let (view, worker) = (&mut *self.view, &mut *self.worker);
        // The last ticks to be numbered may never be acknowledged.
        view.unanswered_since.take_if(|_| !is_numbered);
        view.last_packet += u64::from(is_numbered);
        (view.last_packet_tick, view.last_settled) = (self.tick, view.settled);
        let header = Header {
            view: view.address.view as u8,
            number: if is_numbered {
                view.last_packet
            } else {
                UNNUMBERED
            },
            tick: self.tick,
            frames: self.connection.frames_sent(MAIN_LANE),
            settled: view.settled,
            rpcs: std::mem::take(&mut self.unreliable),
        };
        let whole_room = MAX_PACKET - HEADER_BYTES;
        let calls_size = whole_room - std::mem::replace(&mut self.packet_room, whole_room);
        view.credit -= (worker.packet.len() + calls_size) as f32 + PACKET_OVERHEAD;
        self.connection.send_datagram(&mut worker.batches, |out| {
            header.encode(out);
            worker.packet.drain_into(out);
        });
        if is_numbered {
            view.sent(std::mem::take(&mut self.sent), has_news);
        }
    }

    #[inline]
    fn end_frame(&mut self) {
        if self.view.schema_version != self.context.schema.1
            || !self.worker.scan.lost.is_empty()
            || !self.spawns.is_empty()
            || !self.worker.frame.is_empty()
        {
            self.send_main_frame();
        }
    }

    fn send_main_frame(&mut self) {
        let (schema, version) = self.context.schema;
        let is_new = std::mem::replace(&mut self.view.schema_version, version) != version;
        let frame = FromWorld {
            despawns: std::mem::take(&mut self.worker.scan.lost),
            spawns: std::mem::take(&mut self.spawns),
            state: drain(&mut self.worker.frame),
            ..FromWorld::default()
        };
        // The schema is no part of the budget, or a first view would begin in debt.
        let (batches, schema) = (&mut self.worker.batches, is_new.then_some(schema));
        let bytes = (self.connection).send_with_schema(batches, MAIN_LANE, frame, schema);
        self.spend(bytes);
    }

    fn send_frame(&mut self, lane: u8, frame: FromWorld) {
        let bytes = self
            .connection
            .send_frame(&mut self.worker.batches, lane, frame);
        self.spend(bytes);
    }

    fn spend(&mut self, bytes: usize) {
        // A burst of calls delays state for a second at most.
        let most_debt = -self.view.credit_per_tick * self.context.info.tick_hz() as f32;
        self.view.credit = (self.view.credit - bytes as f32).max(most_debt);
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
