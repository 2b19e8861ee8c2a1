//! What one client has been sent, and what it has acknowledged.
//!
//! A part is marked clean when it is sent, and dirty again if its packet turns out to be lost.
//! So an acknowledgement costs nothing, and the last value always arrives.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use evershard_kernel::{
    batches::Address,
    connections::{Connection, Connections},
};
use evershard_protocol::{
    proto::world::{self, Ack, Outcome},
    rate::{Rate, RateLimiter},
    wire::{BULK_LANE, CHANNELS},
};
use smallvec::SmallVec;

use super::{
    bases::Bases,
    records::Parts,
    slots::{BLOCK_SLOTS, Block, Mark, Slots, bit},
};
use crate::prelude::*;

/// A packet is lost once one this much later has been acknowledged.
const REORDERING: u64 = 3;
/// More slots than this wait only if the client never acknowledges their despawns.
const MAX_DESPAWNING: usize = 1 << 16;

/// In a crowd, a client that is short of bandwidth may never be sent everything.
const CATCH_UP_TURNS: u8 = 60;

/// Each connection's view, at the connection's own index.
#[derive(Default)]
pub(super) struct ClientViews {
    pub all: Vec<Option<ClientView>>,
    /// Those that have calls waiting.
    pub calling: BTreeSet<usize>,
    connections_generation: u64,
}

table_resource!(ClientViews);

/// Gives each new attachment a fresh view, and drops those of clients that have gone.
pub(super) fn follow_connections(connections: Res<Connections>, mut views: ResMut<ClientViews>) {
    if std::mem::replace(&mut views.connections_generation, connections.generation())
        == connections.generation()
    {
        return;
    }
    views.all.resize_with(connections.all.len(), || None);
    for (view, connection) in views.all.iter_mut().zip(&connections.all) {
        match connection
            .as_ref()
            .and_then(|connection| Some((connection, connection.entity?)))
        {
            Some((new, _)) if view.as_ref().is_some_and(|old| old.address == new.address) => {}
            Some((connection, entity)) => *view = Some(ClientView::new(connection, entity)),
            None => *view = None,
        }
    }
}

/// One client's calls.
#[derive(Default)]
pub(super) struct Inbound {
    pub waiting: [VecDeque<world::Call>; CHANNELS as usize],
    pub waiting_count: usize,
    pub waiting_bytes: usize,
    pub received: [u64; CHANNELS as usize],
    pub last_unreliable: u64,
    /// How many unreliable calls have run, and in which tick.
    pub unreliable_run: (usize, u64),
    /// By RPC.
    pub limiters: BTreeMap<u32, (Rate, RateLimiter)>,
}

/// What a state packet carried.
#[derive(Default)]
pub(super) struct SentPacket {
    number: u64,
    tick: u64,
    /// A bit for each slot, by block.
    motions: SmallVec<[u64; 2]>,
    pub components: Vec<(u32, Parts)>,
}

impl SentPacket {
    #[inline]
    pub fn add_motions(&mut self, block: usize, bits: u64) {
        while self.motions.len() <= block {
            self.motions.push(0);
        }
        self.motions[block] |= bits;
    }
}

pub(super) struct ClientView {
    pub character: CharacterId,
    pub entity: Entity,
    pub address: Address,
    /// Its character's record, once there is one.
    pub own: Option<u32>,
    pub slots: Slots,
    pub bases: Bases,
    /// After a crossing: how many more turns may pass before the client is told that it has all.
    pub catches_up_by: Option<u8>,
    pub schema_version: u64,
    /// Bytes that may be sent now. Negative after something that could not wait.
    pub credit: f32,
    pub credit_per_tick: f32,
    /// Whether any pair has an urgency.
    pub is_behind: bool,
    /// Whether its last turn left nothing to send, and nothing to be acknowledged.
    pub is_idle: bool,
    pub last_packet: u64,
    pub last_packet_tick: u64,
    /// When the first packet since the client's last acknowledgement was sent.
    pub unanswered_since: Option<u64>,
    /// The last packet that held more than the tick, and the last that was acknowledged.
    last_news: u64,
    last_acknowledged: u64,
    /// The last call on channel 0 that has run, and the last that a packet told of.
    pub settled: u64,
    pub last_settled: u64,
    /// Of this tick's reliable calls.
    pub outcomes: Vec<Outcome>,
    pub inbound: Box<Inbound>,
    in_flight: VecDeque<SentPacket>,
    /// From sending to acknowledgement, smoothed.
    round_trip_ticks: f32,
    bulk_acknowledged: u64,
    /// Each despawning slot, with the frame that has its despawn.
    despawning: VecDeque<(u64, u32)>,
}

impl ClientView {
    fn new(connection: &Connection, entity: Entity) -> Self {
        Self {
            character: connection.character,
            entity,
            address: connection.address,
            own: None,
            slots: Slots::default(),
            bases: Bases::default(),
            catches_up_by: connection.keeps_view.then_some(CATCH_UP_TURNS),
            schema_version: 0,
            credit: 0.0,
            credit_per_tick: 0.0,
            is_behind: false,
            is_idle: false,
            last_packet: 0,
            last_packet_tick: 0,
            unanswered_since: None,
            last_news: 0,
            last_acknowledged: 0,
            settled: 0,
            last_settled: 0,
            outcomes: Vec::new(),
            inbound: Box::default(),
            in_flight: VecDeque::new(),
            round_trip_ticks: 6.0,
            bulk_acknowledged: 0,
            despawning: VecDeque::new(),
        }
    }

    /// Reads a little of each cache line that a turn needs. The result means nothing.
    pub fn fetch(&self) -> u64 {
        let of_block = |block: &Block| {
            let records = block.records.iter().step_by(15);
            let marks = block[Mark::Used] ^ block[Mark::Pending];
            records.fold(marks, |all, &each| all ^ u64::from(each))
        };
        let packets = self.in_flight.iter().take(4).map(|packet| packet.number);
        let all = self.slots.blocks.iter().map(of_block).chain(packets);
        all.fold(self.last_packet, |all, each| all ^ each)
    }

    /// Empties a slot. Returns whether the client must be told, which `frame` then has to do.
    pub fn remove(&mut self, slot: u32, frame: u64) -> bool {
        let spawned = self.slots.remove(slot);
        self.bases.forget(slot, Parts::MAX);
        self.despawning.extend(spawned.then_some((frame, slot)));
        spawned
    }

    pub fn has_too_many_despawning(&self) -> bool {
        self.despawning.len() > MAX_DESPAWNING
    }

    pub fn bulk_is_idle(&self, connection: &Connection) -> bool {
        self.bulk_acknowledged >= connection.frames_sent(BULK_LANE)
    }

    /// Whether anything but a tick may not have arrived. Until it has, every packet asks to be
    /// acknowledged, which shows what was lost.
    pub fn awaits_ack(&self, connection: &Connection) -> bool {
        self.last_acknowledged < self.last_news
            || self
                .in_flight
                .front()
                .is_some_and(|it| it.number <= self.last_news)
            || !self.despawning.is_empty()
            || !self.bulk_is_idle(connection)
    }

    /// Notes the packet whose number and tick are the last.
    pub fn sent(&mut self, mut packet: SentPacket, has_news: bool) {
        (packet.number, packet.tick) = (self.last_packet, self.last_packet_tick);
        self.unanswered_since.get_or_insert(packet.tick);
        if has_news {
            self.last_news = packet.number;
        }
        self.in_flight.push_back(packet);
    }

    /// Whatever the client claims, it can only make its own view wrong.
    pub fn acknowledge(&mut self, ack: Ack, tick: u64) {
        self.unanswered_since = None;
        self.last_acknowledged = self.last_acknowledged.max(ack.packet);
        self.bulk_acknowledged = self.bulk_acknowledged.max(ack.bulk_frames);
        while let Some((_, slot)) =
            (self.despawning).pop_front_if(|(frame, _)| *frame <= ack.frames)
        {
            self.slots.set(slot, Mark::Despawning, false);
        }
        let mut index = 0;
        while let Some(behind) =
            (self.in_flight.get(index)).and_then(|it| ack.packet.checked_sub(it.number))
        {
            let arrived = behind == 0 || (behind <= 64 && ack.earlier >> (behind - 1) & 1 == 1);
            if !arrived && behind < REORDERING {
                index += 1;
                continue;
            }
            let packet = match index {
                0 => self.in_flight.pop_front(),
                _ => self.in_flight.remove(index),
            };
            match packet {
                Some(packet) if arrived => {
                    self.round_trip_ticks +=
                        ((tick - packet.tick) as f32 - self.round_trip_ticks) / 8.0;
                }
                lost => lost.into_iter().for_each(|packet| self.lose(packet)),
            }
        }
    }

    /// Gives up on packets that nothing has been heard of.
    pub fn time_out(&mut self, tick: u64) {
        let timeout = u64::from((self.round_trip_ticks * 2.0) as u32) + 4;
        while let Some(packet) = self.in_flight.pop_front_if(|it| tick - it.tick > timeout) {
            // In case the link has only grown slower.
            self.round_trip_ticks = (self.round_trip_ticks + 0.25).min(40.0);
            self.lose(packet);
        }
    }

    /// Marks dirty every component that may not have arrived, for a frame to carry instead.
    pub fn resend_unacknowledged_components(&mut self) {
        for packet in &mut self.in_flight {
            for (slot, parts) in packet.components.drain(..) {
                self.slots.mark_dirty(slot, parts);
            }
        }
    }

    /// Whether a motion of this slot may not have arrived.
    pub fn has_unacknowledged_motion(&self, slot: u32) -> bool {
        let block = slot as usize / BLOCK_SLOTS;
        let mut words = (self.in_flight.iter()).filter_map(|packet| packet.motions.get(block));
        words.any(|word| word & bit(slot) != 0)
    }

    fn lose(&mut self, packet: SentPacket) {
        for (block, lost) in self.slots.blocks.iter_mut().zip(packet.motions) {
            block[Mark::Stale] |= lost & block[Mark::Used];
        }
        for (slot, parts) in packet.components {
            self.slots.mark_dirty(slot, parts);
        }
    }
}
