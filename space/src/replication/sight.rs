//! What one client sees, what it has been sent, and what it has acknowledged.
//!
//! A part is marked clean when it is sent, and dirty again if its packet turns out to be lost.
//! So an acknowledgement costs nothing, and the last value always arrives.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
};

use bevy_ecs::prelude::*;
use evershard_shared::{
    ids::CharacterId,
    proto::world::Ack,
    wire::{BULK_LANE, MAIN_LANE},
};

use super::{
    incoming::Inbound,
    records::{MOTION, Parts},
};
use crate::world::links::{Address, Link};

/// A packet is lost once one this much later has been acknowledged.
const REORDERING: u64 = 3;
/// More slots than this wait only if the client never acknowledges their despawns.
const MAX_COOLING: usize = 1 << 16;

/// One entity in one client's view.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub record: u32,
    pub in_range: bool,
    pub spawned: bool,
    /// The parts that the client may see.
    pub shown: Parts,
    /// The parts that it was ever shown. Only their removals are any of its business.
    pub told: Parts,
    pub dirty: Parts,
    /// Grows while it is dirty and the budget is short.
    pub urgency: f32,
}

/// What a state packet carried.
#[derive(Default)]
pub(super) struct SentPacket {
    pub number: u64,
    pub tick: u64,
    /// Slots.
    pub motions: Vec<u32>,
    pub components: Vec<(u32, Parts)>,
}

pub(super) struct Sight {
    pub character: CharacterId,
    pub entity: Entity,
    pub address: Address,
    /// By slot.
    pub pairs: Vec<Option<Pair>>,
    pub schema_version: u64,
    /// Bytes that may be sent now. Negative after something that could not wait.
    pub credit: f32,
    pub credit_per_tick: f32,
    pub last_packet: u64,
    pub last_packet_tick: u64,
    pub last_settled: u64,
    pub last_ack_tick: Option<u64>,
    pub inbound: Inbound,
    in_flight: VecDeque<SentPacket>,
    /// Emptied, to be used again.
    spare: Vec<SentPacket>,
    /// From sending to acknowledgement, smoothed.
    round_trip_ticks: f32,
    bulk_acknowledged: u64,
    free_slots: BinaryHeap<Reverse<u32>>,
    /// Slots whose despawn, in this frame, is not acknowledged. A packet for a new occupant
    /// could still be taken for the old one's.
    cooling: VecDeque<(u64, u32)>,
}

impl Sight {
    pub fn new(character: CharacterId, entity: Entity, address: Address) -> Self {
        Self {
            character,
            entity,
            address,
            pairs: Vec::new(),
            schema_version: 0,
            credit: 0.0,
            credit_per_tick: 0.0,
            last_packet: 0,
            last_packet_tick: 0,
            last_settled: 0,
            last_ack_tick: None,
            inbound: Inbound::default(),
            in_flight: VecDeque::new(),
            spare: Vec::new(),
            round_trip_ticks: 6.0,
            bulk_acknowledged: 0,
            free_slots: BinaryHeap::new(),
            cooling: VecDeque::new(),
        }
    }

    /// Takes the lowest free slot, since low ones are a byte shorter.
    pub fn add(&mut self, pair: Pair) -> u32 {
        let slot = self
            .free_slots
            .pop()
            .map_or(self.pairs.len() as u32, |Reverse(slot)| slot);
        if slot as usize == self.pairs.len() {
            self.pairs.push(None);
        }
        self.pairs[slot as usize] = Some(pair);
        slot
    }

    /// Empties a slot. Returns whether the client must be told, which `frame` then has to do.
    pub fn remove(&mut self, slot: u32, frame: u64) -> bool {
        let spawned = self.pairs[slot as usize]
            .take()
            .is_some_and(|pair| pair.spawned);
        if spawned {
            self.cooling.push_back((frame, slot));
        } else {
            self.free_slots.push(Reverse(slot));
        }
        spawned
    }

    pub fn is_hoarding_slots(&self) -> bool {
        self.cooling.len() > MAX_COOLING
    }

    pub fn bulk_is_idle(&self, link: &Link) -> bool {
        self.bulk_acknowledged >= link.frames_sent(BULK_LANE)
    }

    pub fn blank_packet(&mut self) -> SentPacket {
        self.spare.pop().unwrap_or_default()
    }

    pub fn recycle(&mut self, blank: SentPacket) {
        self.spare.push(blank);
    }

    pub fn sent(&mut self, mut packet: SentPacket, tick: u64) {
        (packet.number, packet.tick, self.last_packet_tick) = (self.last_packet, tick, tick);
        self.in_flight.push_back(packet);
    }

    /// Whatever the client claims, it can only make its own view wrong.
    pub fn acknowledge(&mut self, ack: &Ack, tick: u64) {
        self.last_ack_tick = Some(tick);
        let applied = |lane: u8| ack.frames.get(usize::from(lane)).copied().unwrap_or(0);
        self.bulk_acknowledged = self.bulk_acknowledged.max(applied(BULK_LANE));
        while let Some((_, slot)) = self
            .cooling
            .pop_front_if(|(frame, _)| *frame <= applied(MAIN_LANE))
        {
            self.free_slots.push(Reverse(slot));
        }
        let mut index = 0;
        while let Some(behind) = self
            .in_flight
            .get(index)
            .and_then(|packet| ack.packet.checked_sub(packet.number))
        {
            let arrived = behind == 0 || (behind <= 64 && ack.earlier >> (behind - 1) & 1 == 1);
            if !arrived && behind < REORDERING {
                index += 1;
            } else if let Some(packet) = self.in_flight.remove(index) {
                if arrived {
                    self.round_trip_ticks +=
                        ((tick - packet.tick) as f32 - self.round_trip_ticks) / 8.0;
                }
                self.retire(packet, arrived);
            }
        }
    }

    /// Gives up on packets that nothing has been heard of.
    pub fn time_out(&mut self, tick: u64) {
        let patience = (self.round_trip_ticks * 2.0) as u64 + 4;
        while let Some(packet) = self
            .in_flight
            .pop_front_if(|packet| tick - packet.tick > patience)
        {
            // In case the link has only grown slower.
            self.round_trip_ticks = (self.round_trip_ticks + 0.25).min(40.0);
            self.retire(packet, false);
        }
    }

    /// Marks dirty every component that may not have arrived, for a frame to carry instead.
    pub fn doubt_components(&mut self) {
        for packet in &mut self.in_flight {
            for (slot, parts) in packet.components.drain(..) {
                soil(&mut self.pairs, slot, parts);
            }
        }
    }

    /// Whether a motion of this slot may not have arrived.
    pub fn doubts_motion(&self, slot: u32) -> bool {
        self.in_flight
            .iter()
            .any(|packet| packet.motions.contains(&slot))
    }

    fn retire(&mut self, mut packet: SentPacket, arrived: bool) {
        if !arrived {
            packet
                .motions
                .iter()
                .for_each(|&slot| soil(&mut self.pairs, slot, MOTION));
            packet
                .components
                .iter()
                .for_each(|&(slot, parts)| soil(&mut self.pairs, slot, parts));
        }
        packet.motions.clear();
        packet.components.clear();
        self.recycle(packet);
    }
}

/// The slot may have another occupant by now, which is then sent once too often.
fn soil(pairs: &mut [Option<Pair>], slot: u32, parts: Parts) {
    if let Some(pair) = &mut pairs[slot as usize] {
        pair.dirty |= parts & pair.told;
    }
}
