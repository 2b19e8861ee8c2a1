//! What a client may be sent, and what goes first when that is not everything.

use super::{MAX_CREDIT_TICKS, PACKET_OVERHEAD, Sender};
use crate::replication::{
    interest::Viewpoint,
    records::{MOTION, Parts, value_positions},
    slots::Mark,
};

/// The least budget, which leaves room for a client's own character.
const MIN_BYTES_PER_SECOND: u32 = 2048;
const SPAWN_BYTES: usize = 16;
/// What says whose a motion record is, at most and for slots below 1,024.
const SLOT_BYTES: usize = 2;

impl Sender<'_> {
    pub(super) fn add_credit(&mut self, budget: u32) {
        // Not all that the connection can carry, which leaves room for calls and for sending again.
        let bandwidth = (self.connection.bandwidth).map_or(u32::MAX, |bandwidth| bandwidth / 4 * 3);
        let per_second = budget.min(bandwidth).max(MIN_BYTES_PER_SECOND);
        let per_tick = per_second as f32 / self.context.info.tick_hz() as f32;
        self.view.credit_per_tick = per_tick;
        self.view.credit = (self.view.credit + per_tick).min(per_tick * MAX_CREDIT_TICKS);
    }

    /// If so, nothing is urgent any more.
    pub(super) fn can_afford_everything(&mut self) -> bool {
        let slots = &self.view.slots;
        let affords = |bytes: usize| bytes as f32 + PACKET_OVERHEAD <= self.view.credit;
        let pending = slots.chosen(|block| block[Mark::Pending]);
        let pending: usize = pending.map(|slot| self.size(slot)).sum();
        let stale = (slots.blocks.iter()).map(|block| block[Mark::Stale].count_ones() as usize);
        let longest = usize::from(self.records.hot.longest_motion) + SLOT_BYTES;
        let can = affords(pending + stale.sum::<usize>() * longest) || {
            let moved = slots.chosen(|block| block[Mark::Stale] & !block[Mark::Pending]);
            affords(pending + moved.map(|slot| self.motion_size(slot)).sum::<usize>())
        };
        if can && std::mem::take(&mut self.view.is_behind) {
            (self.view.slots.pairs.iter_mut()).for_each(|pair| pair.urgency = 0.0);
        }
        can
    }

    pub(super) fn write_most_urgent(&mut self, from: &Viewpoint) {
        let mut dirty = std::mem::take(&mut self.worker.slots);
        dirty.clear();
        dirty.extend((self.view.slots).chosen(|block| block[Mark::Stale] | block[Mark::Pending]));
        self.rank(&mut dirty, from);
        let chosen = self.choose(&mut dirty);
        self.end_frame();
        // Neighbours share the bytes that name their slots.
        dirty[..chosen].sort_unstable();
        for &slot in &dirty[..chosen] {
            self.write_to_packet(slot);
        }
        self.worker.slots = dirty;
    }

    /// Puts the most urgent first. Urgency grows each tick that an entity waits, so none starves.
    fn rank(&mut self, dirty: &mut [u32], from: &Viewpoint) {
        let slots = &mut self.view.slots;
        for &slot in dirty.iter() {
            let record = slots.record(slot);
            let distance = from.distance(record).unwrap_or(0.0).min(100.0);
            slots.pairs[slot as usize].urgency += if Some(record) == from.own {
                f32::MAX
            } else {
                self.records.records[record as usize].weight / (1.0 + distance / 4.0)
            };
        }
        let urgency = |slot: u32| slots.pairs[slot as usize].urgency;
        dirty.sort_unstable_by(|&a, &b| urgency(b).total_cmp(&urgency(a)).then(a.cmp(&b)));
        self.view.is_behind = true;
    }

    /// Spends the credit on the ranked slots. Spawns go into the frame; updates are moved to the
    /// front of `dirty`, and their number is returned.
    fn choose(&mut self, dirty: &mut [u32]) -> usize {
        let slots = &self.view.slots;
        let spawned = dirty.iter().filter(|&&slot| slots.has(slot, Mark::Spawned));
        let updates: usize = spawned.map(|&slot| self.size(slot)).sum();
        let mut left = self.view.credit - PACKET_OVERHEAD;
        // However many wait to be spawned, they leave half to those that are in view and moving.
        let mut for_updates = (updates as f32).min(left / 2.0);
        let mut for_spawns = left - for_updates;
        let mut chosen = 0;
        for index in 0..dirty.len() {
            let slot = dirty[index];
            let is_own = self.view.slots.pairs[slot as usize].urgency >= f32::MAX;
            if left <= 0.0 && for_updates <= 0.0 && !is_own {
                break;
            }
            let size = self.size(slot) as f32;
            if self.view.slots.has(slot, Mark::Spawned) {
                dirty.swap(chosen, index);
                (chosen, for_updates, left) = (chosen + 1, for_updates - size, left - size);
            } else if for_spawns > 0.0 && left > 0.0 {
                self.write_to_frame(slot, Parts::MAX);
                (for_spawns, left) = (for_spawns - size, left - size);
            }
        }
        chosen
    }

    /// About what sending a slot's small dirty parts costs.
    fn size(&self, slot: u32) -> usize {
        let (slots, parts) = (&self.view.slots, self.small_parts(slot));
        let values = &self.records.records[slots.record(slot) as usize].values;
        let value_size = |position: usize| values[position].bytes.as_ref().map_or(0, Vec::len) + 4;
        value_positions(parts).map(value_size).sum::<usize>()
            + usize::from(parts & MOTION != 0) * self.motion_size(slot)
            + usize::from(!slots.has(slot, Mark::Spawned)) * SPAWN_BYTES
    }

    fn motion_size(&self, slot: u32) -> usize {
        let record = self.view.slots.record(slot);
        usize::from(self.records.hot.motions[record as usize].len) + SLOT_BYTES
    }
}
