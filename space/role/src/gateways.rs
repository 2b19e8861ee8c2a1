//! The queues of batches to game gateways.

use std::collections::BTreeMap;

use bytes::Bytes;
use evershard_kernel::GatewayId;
use evershard_protocol::{
    ids::{Epoch, WorldId},
    proto::relay::Batch,
};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub(crate) struct Gateways(Mutex<Linked>);

#[derive(Default)]
struct Linked {
    last_id: u64,
    links: BTreeMap<GatewayId, (mpsc::Sender<Bytes>, CancellationToken)>,
}

impl Gateways {
    /// `broken` is cancelled if the gateway does not keep up.
    pub fn add(&self, sender: mpsc::Sender<Bytes>, broken: CancellationToken) -> GatewayId {
        let mut linked = self.0.lock();
        linked.last_id += 1;
        let gateway = GatewayId(linked.last_id);
        linked.links.insert(gateway, (sender, broken));
        gateway
    }

    pub fn remove(&self, gateway: GatewayId) {
        self.0.lock().links.remove(&gateway);
    }

    /// Never waits. A gateway that has fallen this far behind loses its link, and its clients
    /// get fresh views over the next one.
    pub fn send(&self, gateway: GatewayId, batch: Bytes) {
        if let Some((sender, broken)) = self.0.lock().links.get(&gateway)
            && (broken.is_cancelled() || sender.try_send(batch).is_err())
        {
            broken.cancel();
        }
    }

    pub fn longest_queue(&self) -> usize {
        let linked = self.0.lock();
        let senders = linked.links.values().map(|(sender, _)| sender);
        let lengths = senders.map(|sender| sender.max_capacity() - sender.capacity());
        lengths.max().unwrap_or(0)
    }

    pub fn announce_gone(&self, world: WorldId, epoch: Epoch) {
        let gateways: Vec<GatewayId> = self.0.lock().links.keys().copied().collect();
        for gateway in gateways {
            self.send(gateway, gone(world, epoch));
        }
    }
}

pub(crate) fn gone(world: WorldId, epoch: Epoch) -> Bytes {
    Batch {
        world: world.0,
        epoch: epoch.0,
        gone: true,
        ..Batch::default()
    }
    .into_frame()
}
