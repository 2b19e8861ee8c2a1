//! Copies encoded state into a client's frames and packets.

use evershard_protocol::{proto::world::Spawn, wire::packet::GROUP_SLOTS};

use super::{FRAME_BYTES, Sender};
use crate::replication::{
    hot::ShortMotion,
    records::{MOTION, Parts, ones, value_positions},
    slots::{BLOCK_SLOTS, Mark, bit, slots_in},
};

impl Sender<'_> {
    /// The dirty parts that are not large.
    pub(super) fn small_parts(&self, slot: u32) -> Parts {
        let slots = &self.view.slots;
        match slots.dirty(slot) {
            parts @ (0 | MOTION) => parts,
            parts => {
                let large = self.records.records[slots.record(slot) as usize].large;
                parts & !(large & slots.pairs[slot as usize].shown)
            }
        }
    }

    /// Marks clean, and returns, the small dirty parts among `wanted`.
    fn take_small(&mut self, slot: u32, wanted: Parts) -> Parts {
        let parts = self.small_parts(slot) & wanted;
        self.view.slots.clean(slot, parts);
        if wanted & MOTION != 0 {
            self.view.slots.pairs[slot as usize].urgency = 0.0;
        }
        parts
    }

    pub(super) fn write_to_frame(&mut self, slot: u32, wanted: Parts) {
        let (index, shown) = self.occupant(slot);
        let record = &self.records.records[index as usize];
        if !self.view.slots.has(slot, Mark::Spawned) {
            let id = record.id.id;
            self.spawns.push(Spawn { slot, id });
        }
        let parts = self.take_small(slot, wanted);
        let frame = &mut self.worker.frame;
        if parts & MOTION != 0 {
            frame.put_motion(slot, self.records.motion(index));
        }
        for position in value_positions(parts) {
            let component = record.values[position].component;
            frame.put_component(slot, component, record.value_for(shown, position));
        }
        if frame.len() >= FRAME_BYTES {
            self.end_frame();
        }
    }

    pub(super) fn write_to_packet(&mut self, slot: u32) {
        let (index, shown) = self.occupant(slot);
        let parts = self.take_small(slot, Parts::MAX);
        if parts & MOTION != 0 {
            self.write_motion(slot);
        }
        for position in value_positions(parts) {
            let record = &self.records.records[index as usize];
            let value = record.value_for(shown, position);
            self.make_room(value.map_or(0, <[u8]>::len));
            (self.worker.packet).put_component(slot, record.values[position].component, value);
            self.sent.components.push((slot, 2 << position));
        }
    }

    /// Most of a busy world's tick is spent here. Every slot must be spawned.
    pub(super) fn write_all_motions(&mut self) {
        for index in 0..self.view.slots.blocks.len() {
            let mut stale = std::mem::take(&mut self.view.slots.blocks[index][Mark::Stale]);
            while stale != 0 {
                let first = stale.trailing_zeros() as usize / GROUP_SLOTS * GROUP_SLOTS;
                let mask = (stale >> first) as u8;
                stale ^= u64::from(mask) << first;
                self.write_group(index, first, mask);
            }
        }
    }

    /// `first` is the group's first slot within the block.
    #[inline]
    fn write_group(&mut self, block: usize, first: usize, mask: u8) {
        let (hot, bits) = (&self.records.hot, u64::from(mask) << first);
        let groups = self.view.slots.blocks[block].records.as_chunks().0;
        let records: [u32; GROUP_SLOTS] = groups[first / GROUP_SLOTS];
        let motions = &hot.motions[..];
        let picked =
            || ones(mask.into()).map(|offset| &motions[records[offset % GROUP_SLOTS] as usize]);
        let longest = usize::from(hot.longest_motion);
        if longest > ShortMotion::ROOM && picked().any(|motion| motion.get().is_none()) {
            return slots_in(block, bits).for_each(|slot| self.write_motion(slot));
        }
        self.make_room(GROUP_SLOTS * longest.min(ShortMotion::ROOM));
        let number = ((block * BLOCK_SLOTS + first) / GROUP_SLOTS) as u32;
        let write = |out: &mut [u8; GROUP_SLOTS * ShortMotion::ROOM]| {
            picked().fold(0, |end, motion| {
                // The whole array, since a copy of a fixed size is far quicker.
                out[end..end + ShortMotion::ROOM].copy_from_slice(&motion.bytes);
                end + usize::from(motion.len)
            })
        };
        self.worker.packet.put_motions(number, mask, write);
        self.sent.add_motions(block, bits);
    }

    fn write_motion(&mut self, slot: u32) {
        let motion = self.records.motion(self.view.slots.record(slot));
        self.make_room(motion.len());
        self.worker.packet.put_motion(slot, motion);
        self.sent
            .add_motions(slot as usize / BLOCK_SLOTS, bit(slot));
    }

    /// The slot's record, and the parts of it that the client may see.
    pub(super) fn occupant(&self, slot: u32) -> (u32, Parts) {
        let slots = &self.view.slots;
        (slots.record(slot), slots.pairs[slot as usize].shown)
    }
}
