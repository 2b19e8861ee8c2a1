//! Sends a large value as its changes.
//!
//! Large values travel on one reliable lane, so a client will have whichever it was sent last, and
//! loss needs no care here. Each change is encoded once, into the value's [`History`]. A client is
//! sent those since its base, or the whole value if the history no longer reaches that far.

use std::collections::VecDeque;

use bytes::Bytes;
use evershard_protocol::wire::delta::{self, MAX_DELTAS};

/// The latest changes of one large value.
pub(super) struct History {
    /// The first delta applies to the value as it was at the end of this tick.
    since: u64,
    /// Oldest first, with their ticks.
    deltas: VecDeque<(u64, Bytes)>,
    bytes: usize,
}

impl History {
    pub fn starting_at(tick: u64) -> Self {
        Self {
            since: tick,
            deltas: VecDeque::new(),
            bytes: 0,
        }
    }

    /// Keeps no more than is much cheaper to send than the value.
    pub fn push(&mut self, old: &[u8], new: &[u8], tick: u64) {
        let delta = delta::encode(old, new);
        self.bytes += delta.len();
        self.deltas.push_back((tick, delta.into()));
        while (self.deltas.len() > MAX_DELTAS || self.bytes > new.len() / 2)
            && let Some((tick, dropped)) = self.deltas.pop_front()
        {
            (self.since, self.bytes) = (tick, self.bytes - dropped.len());
        }
    }

    /// What makes the latest value from that of the tick `base`.
    pub fn deltas_after(&self, base: u64) -> Option<Vec<Bytes>> {
        let later = self.deltas.iter().filter(|(tick, _)| *tick > base);
        (base >= self.since).then(|| later.map(|(_, delta)| delta.clone()).collect())
    }
}
