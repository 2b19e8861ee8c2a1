//! The entities in one client's view, by the short numbers that the wire knows them by.
//!
//! What each tick asks of every slot is a bit in a [`Block`], so 64 are dealt with at once. The
//! rest is in a [`Pair`], which is only read when something other than motion has happened.

use super::records::{MOTION, NOBODY, Parts, ones};

pub(super) const BLOCK_SLOTS: usize = 64;

/// Something that holds for a slot or does not.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    Used,
    /// Free, but its despawn is not acknowledged, so a packet for a new occupant could still be
    /// taken for the old one's.
    Despawning,
    Spawned,
    InRange,
    /// Its motion has to be sent.
    Stale,
    /// Its spawn or a component has to be sent.
    Pending,
    /// It is new, or its entity was active when last looked at.
    Active,
}

#[derive(Clone)]
pub(super) struct Block {
    marks: [u64; 7],
    /// [`NOBODY`] for a free slot.
    pub records: [u32; BLOCK_SLOTS],
}

impl std::ops::Index<Mark> for Block {
    type Output = u64;

    fn index(&self, mark: Mark) -> &u64 {
        &self.marks[mark as usize]
    }
}

impl std::ops::IndexMut<Mark> for Block {
    fn index_mut(&mut self, mark: Mark) -> &mut u64 {
        &mut self.marks[mark as usize]
    }
}

/// One entity's components in one client's view.
#[derive(Clone, Copy, Default)]
pub(super) struct Pair {
    /// The parts that the client may see.
    pub shown: Parts,
    /// The parts that it was ever shown. Only their removals are any of its business.
    pub told: Parts,
    /// The components to send.
    pub dirty: Parts,
    /// Grows while it has something to send and the budget is short.
    pub urgency: f32,
}

#[derive(Default)]
pub(super) struct Slots {
    pub blocks: Vec<Block>,
    pub pairs: Vec<Pair>,
}

impl Slots {
    pub fn record(&self, slot: u32) -> u32 {
        self.blocks[slot as usize / BLOCK_SLOTS].records[slot as usize % BLOCK_SLOTS]
    }

    pub fn has(&self, slot: u32, mark: Mark) -> bool {
        self.blocks[slot as usize / BLOCK_SLOTS][mark] & bit(slot) != 0
    }

    pub fn set(&mut self, slot: u32, mark: Mark, holds: bool) {
        let word = &mut self.blocks[slot as usize / BLOCK_SLOTS][mark];
        *word = *word & !bit(slot) | if holds { bit(slot) } else { 0 };
    }

    pub fn any(&self, mark: Mark) -> bool {
        self.blocks.iter().any(|block| block[mark] != 0)
    }

    /// The slots that `pick` chooses from each block, in order.
    pub fn chosen(&self, pick: impl Fn(&Block) -> u64) -> impl Iterator<Item = u32> {
        (self.blocks.iter().enumerate())
            .flat_map(move |(index, block)| slots_in(index, pick(block)))
    }

    /// It looks at every slot.
    pub fn find(&self, record: u32) -> Option<u32> {
        let mut records = self.blocks.iter().flat_map(|block| &block.records);
        Some(records.position(|&each| each == record)? as u32)
    }

    /// Takes the lowest free slot, since full groups of slots make shorter packets.
    pub fn add(&mut self, record: u32, in_range: bool, shown: Parts) {
        let free = |block: &Block| !(block[Mark::Used] | block[Mark::Despawning]);
        let slot = self.chosen(free).next();
        let slot = slot.unwrap_or_else(|| {
            self.blocks.reserve_exact(1);
            self.blocks.push(Block {
                marks: [0; 7],
                records: [NOBODY; BLOCK_SLOTS],
            });
            ((self.blocks.len() - 1) * BLOCK_SLOTS) as u32
        });
        if slot as usize == self.pairs.len() {
            self.pairs.push(Pair::default());
        }
        self.blocks[slot as usize / BLOCK_SLOTS].records[slot as usize % BLOCK_SLOTS] = record;
        self.pairs[slot as usize] = Pair {
            shown,
            told: shown,
            ..Pair::default()
        };
        self.set(slot, Mark::Used, true);
        self.set(slot, Mark::Active, true);
        self.set(slot, Mark::InRange, in_range);
        self.mark_dirty(slot, shown);
    }

    /// Returns whether the client knows the entity. If so, the slot is despawning.
    pub fn remove(&mut self, slot: u32) -> bool {
        let spawned = self.has(slot, Mark::Spawned);
        let block = &mut self.blocks[slot as usize / BLOCK_SLOTS];
        block.records[slot as usize % BLOCK_SLOTS] = NOBODY;
        block.marks.iter_mut().for_each(|word| *word &= !bit(slot));
        self.set(slot, Mark::Despawning, spawned);
        spawned
    }

    /// Has parts sent. The slot may have another occupant than the caller thinks, which is then
    /// sent once too often.
    pub fn mark_dirty(&mut self, slot: u32, parts: Parts) {
        if self.has(slot, Mark::Used) {
            let pair = &mut self.pairs[slot as usize];
            pair.dirty = (pair.dirty | parts) & pair.told & !MOTION;
            let is_pending = pair.dirty != 0 || !self.has(slot, Mark::Spawned);
            self.set(slot, Mark::Pending, is_pending);
            if parts & MOTION != 0 {
                self.set(slot, Mark::Stale, true);
            }
        }
    }

    /// The parts to send, motion included.
    pub fn dirty(&self, slot: u32) -> Parts {
        self.pairs[slot as usize].dirty | Parts::from(self.has(slot, Mark::Stale))
    }

    /// These parts are being sent, with the spawn if that was still owed.
    pub fn clean(&mut self, slot: u32, parts: Parts) {
        self.pairs[slot as usize].dirty &= !parts;
        self.set(slot, Mark::Spawned, true);
        self.set(slot, Mark::Pending, self.pairs[slot as usize].dirty != 0);
        if parts & MOTION != 0 {
            self.set(slot, Mark::Stale, false);
        }
    }
}

pub(super) fn bit(slot: u32) -> u64 {
    1 << (slot as usize % BLOCK_SLOTS)
}

/// The slots that these bits stand for in the block of this index.
pub(super) fn slots_in(block: usize, bits: u64) -> impl Iterator<Item = u32> {
    ones(bits).map(move |offset| (block * BLOCK_SLOTS + offset) as u32)
}
