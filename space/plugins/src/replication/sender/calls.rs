//! A client's calls and outcomes, and the state that has to arrive before them.

use evershard_kernel::connections::Durable;
use evershard_protocol::{proto::world::FromWorld, wire::CHANNELS};
use prost::Message;

use super::{FRAME_BYTES, Sender};
use crate::replication::{
    interest::Viewpoint,
    outgoing::{Addressed, Reliability},
    records::{MOTION, Parts},
    slots::Mark,
};

impl Sender<'_> {
    /// Spawns what cannot wait: the client's own character, and whatever this tick's calls name.
    pub(super) fn prepare_for_calls(&mut self, from: &Viewpoint, calls: &[&Addressed]) {
        let is_concerned = |record: u32| {
            Some(record) == from.own || calls.iter().any(|call| call.named.contains(&record))
        };
        self.for_each(
            |block| block[Mark::Used] & !block[Mark::Spawned],
            |it, slot| {
                if is_concerned(it.view.slots.record(slot)) {
                    it.write_to_frame(slot, Parts::MAX);
                }
            },
        );
        let is_reliable = |call: &&Addressed| call.reliability != Reliability::Unreliable;
        let mut outcomes = self.view.outcomes.iter();
        if outcomes.any(|outcome| outcome.channel != 0) || calls.iter().any(is_reliable) {
            self.make_state_certain(is_concerned);
        }
    }

    /// Sends reliably whatever a call may count on: every component that the client may lack,
    /// the entities that this tick made, and the motion of the call's own entities.
    fn make_state_certain(&mut self, is_concerned: impl Fn(u32) -> bool) {
        self.view.resend_unacknowledged_components();
        self.for_each(
            |block| block[Mark::Used],
            |it, slot| {
                let (slots, record) = (&it.view.slots, it.view.slots.record(slot));
                if is_concerned(record) {
                    if it.view.has_unacknowledged_motion(slot) {
                        it.view.slots.mark_dirty(slot, MOTION);
                    }
                    it.write_to_frame(slot, Parts::MAX);
                } else if !slots.has(slot, Mark::Spawned) {
                    if it.records.records[record as usize].born == it.tick {
                        it.write_to_frame(slot, Parts::MAX);
                    }
                } else if slots.has(slot, Mark::Pending) {
                    it.write_to_frame(slot, !MOTION);
                }
            },
        );
        self.end_frame();
        self.send_large(usize::MAX);
    }

    pub(super) fn send_calls(&mut self, calls: &[&Addressed]) {
        if calls.is_empty() && self.view.outcomes.is_empty() {
            return;
        }
        (0..CHANNELS).for_each(|channel| self.send_channel(channel, calls));
        for call in calls {
            match call.reliability {
                Reliability::Durable { channel } => self.worker.durable.push(Durable {
                    to: self.view.character,
                    lane: channel + 1,
                    rpc: call.rpc.clone(),
                }),
                Reliability::Unreliable => {
                    let size = call.rpc.encoded_len() + 2;
                    self.make_room(size);
                    self.packet_room -= size;
                    self.unreliable.push(call.rpc.clone());
                }
                Reliability::Reliable { .. } => {}
            }
        }
    }

    fn send_channel(&mut self, channel: u8, calls: &[&Addressed]) {
        let outcomes = &mut self.view.outcomes;
        let outcomes = outcomes.extract_if(.., |outcome| outcome.channel == u32::from(channel));
        let outcomes: Vec<_> = outcomes.collect();
        let (mut frame, mut bytes) = (FromWorld::default(), 0);
        let mut count = |it: &mut Self, frame: &mut FromWorld, added: usize| {
            bytes += added;
            if bytes >= FRAME_BYTES {
                it.send_frame(channel + 1, std::mem::take(frame));
                bytes = 0;
            }
        };
        for call in calls {
            if call.reliability == (Reliability::Reliable { channel }) {
                frame.rpcs.push(call.rpc.clone());
                count(self, &mut frame, call.rpc.encoded_len());
            }
        }
        for outcome in outcomes {
            let size = outcome.encoded_len();
            frame.outcomes.push(outcome);
            count(self, &mut frame, size);
        }
        if !frame.rpcs.is_empty() || !frame.outcomes.is_empty() {
            self.send_frame(channel + 1, frame);
        }
    }
}
