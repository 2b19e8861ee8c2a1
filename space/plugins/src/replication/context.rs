//! What the clients' turns of one tick read and write.

use bytes::Bytes;
use evershard_kernel::{batches::Batches, connections::Durable};
use evershard_protocol::{proto::relay::Close, wire::packet::Body};

use super::{interest::BrokenRule, outgoing::AddressedCalls, records::Records, scan::Scan};
use crate::prelude::*;

/// What every client's turn reads.
pub(super) struct TickContext<'a> {
    pub world: &'a World,
    pub records: &'a Records,
    pub settings: &'a ReplicationSettings,
    pub settings_changed: bool,
    /// If not, a client need look only at those that were active in the last tick.
    pub any_woke: bool,
    /// Whether nothing has happened that a client with nothing outstanding would be told of.
    pub is_uneventful: bool,
    pub info: &'a WorldInfo,
    /// Whether every client gets a packet in this tick.
    pub is_heartbeat: bool,
    /// `MAX_SILENCE`, in ticks.
    pub max_silence: u64,
    /// With its version.
    pub schema: (&'a Bytes, u64),
    pub calls: AddressedCalls,
    pub has_own_budgets: bool,
}

/// One thread's buffers, and what its clients' turns have to tell the kernel.
#[derive(Default)]
pub(super) struct Worker {
    pub scan: Scan,
    pub packet: Body,
    pub frame: Body,
    pub slots: Vec<u32>,
    pub batches: Batches,
    pub durable: Vec<Durable>,
    pub evictions: Vec<(CharacterId, Close)>,
    pub broken_rule: Option<BrokenRule>,
}
