//! A tick's output, gathered by gateway.

use std::collections::BTreeMap;

use bytes::Bytes;
use evershard_protocol::{
    ids::SessionId,
    proto::relay::{Attached, Batch, Dismissed, Splice, dismissed::Next},
};

/// One relay link from a game gateway. A gateway that dials again gets a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GatewayId(pub u64);

/// One attachment of one client connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub gateway: GatewayId,
    pub session: SessionId,
    pub view: u32,
}

#[derive(Default)]
pub struct Batches {
    pub tick: u64,
    /// Boxed, since a tree has room for eleven and most worlds have one or two.
    by_gateway: BTreeMap<GatewayId, Box<PendingBatch>>,
}

#[derive(Default)]
struct PendingBatch {
    batch: Batch,
    payloads: Vec<u8>,
    /// How many deliveries and bytes the last one had, so that this one need not grow.
    expected: (usize, usize),
}

impl Batches {
    /// Returns how many bytes `write` appended.
    pub(crate) fn deliver(
        &mut self,
        to: Address,
        lane: u32,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> usize {
        let pending = self.by_gateway.entry(to.gateway).or_default();
        if pending.payloads.is_empty() {
            pending.reserve();
        }
        let start = pending.payloads.len();
        write(&mut pending.payloads);
        let length = pending.payloads.len() - start;
        pending.batch.sessions.push(to.session.0);
        pending.batch.lanes.push(lane);
        pending.batch.lengths.push(length as u32);
        length
    }

    /// Inserts into the last delivery to a gateway, after `offset` of its own bytes, what others get too.
    pub(crate) fn splice(&mut self, gateway: GatewayId, offset: usize, shared: &Bytes) {
        let batch = self.batch(gateway);
        push_splice(
            batch,
            batch.sessions.len() as u32 - 1,
            offset as u32,
            shared,
        );
    }

    /// The world has taken this attachment.
    pub(crate) fn announce(&mut self, address: Address) {
        self.batch(address.gateway).attached.push(Attached {
            session: address.session.0,
            view: address.view,
        });
    }

    /// The world has finished with this attachment.
    pub fn dismiss(&mut self, address: Address, next: Next) {
        self.batch(address.gateway).dismissed.push(Dismissed {
            session: address.session.0,
            view: address.view,
            next: Some(next),
        });
    }

    /// Moves over the deliveries of `later`, which keeps its buffers for the next tick.
    pub fn append(&mut self, later: &mut Self) {
        later.by_gateway.retain(|&gateway, from| {
            let is_in_use = !from.batch.sessions.is_empty();
            let to = self.by_gateway.entry(gateway).or_default();
            let (earlier, shared) = (
                to.batch.sessions.len() as u32,
                std::mem::take(&mut from.batch.shared),
            );
            for splice in from.batch.splices.drain(..) {
                let shared = &shared[splice.shared as usize];
                push_splice(
                    &mut to.batch,
                    earlier + splice.delivery,
                    splice.offset,
                    shared,
                );
            }
            to.payloads.append(&mut from.payloads);
            to.batch.sessions.append(&mut from.batch.sessions);
            to.batch.lanes.append(&mut from.batch.lanes);
            to.batch.lengths.append(&mut from.batch.lengths);
            is_in_use
        });
    }

    pub(crate) fn finish(&mut self, world: u64, epoch: u64) -> Vec<(GatewayId, Batch)> {
        (self.by_gateway).retain(|_, pending| pending.batch != Batch::default());
        let finish = |(&gateway, pending): (&GatewayId, &mut Box<PendingBatch>)| {
            let PendingBatch {
                batch, payloads, ..
            } = std::mem::take(&mut **pending);
            pending.expected = (batch.sessions.len(), payloads.len());
            let batch = Batch {
                world,
                epoch,
                payloads: payloads.into(),
                ..batch
            };
            (gateway, batch)
        };
        self.by_gateway.iter_mut().map(finish).collect()
    }

    fn batch(&mut self, gateway: GatewayId) -> &mut Batch {
        &mut self.by_gateway.entry(gateway).or_default().batch
    }
}

fn push_splice(batch: &mut Batch, delivery: u32, offset: u32, bytes: &Bytes) {
    // Clones of one buffer, so the addresses tell.
    let known = (batch.shared.iter()).position(|known| std::ptr::eq(&known[..], &bytes[..]));
    let shared = known.unwrap_or_else(|| {
        batch.shared.push(bytes.clone());
        batch.shared.len() - 1
    });
    batch.splices.push(Splice {
        delivery,
        offset,
        shared: shared as u32,
    });
}

impl PendingBatch {
    fn reserve(&mut self) {
        let (count, bytes) = self.expected;
        // With room for the other fields, which its frame appends.
        self.payloads.reserve(bytes + bytes / 8 + count * 16);
        self.batch.sessions.reserve(count + count / 8);
        self.batch.lanes.reserve(count + count / 8);
        self.batch.lengths.reserve(count + count / 8);
    }
}
