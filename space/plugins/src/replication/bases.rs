//! The versions of large values that one client has, to which its next deltas apply.

use std::collections::BTreeMap;

use super::records::Parts;

/// The tick at which one client was last sent each large value, by slot and position in the record.
#[derive(Default)]
pub(super) struct Bases(BTreeMap<(u32, usize), u64>);

impl Bases {
    pub fn get(&self, slot: u32, position: usize) -> Option<u64> {
        self.0.get(&(slot, position)).copied()
    }

    pub fn set(&mut self, slot: u32, position: usize, tick: u64) {
        self.0.insert((slot, position), tick);
    }

    /// The client is going to drop these parts.
    #[inline]
    pub fn forget(&mut self, slot: u32, parts: Parts) {
        if parts != 0 && !self.0.is_empty() {
            let is_dropped = |&(_, position): &_, _: &mut _| parts & (2 as Parts) << position != 0;
            (self
                .0
                .extract_if((slot, 0)..=(slot, usize::MAX), is_dropped))
            .for_each(drop);
        }
    }
}
