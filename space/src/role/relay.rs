//! The links from game gateways.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use evershard_cluster::link::Link;
use evershard_protocol::{
    ids::{Epoch, WorldId},
    proto::relay::{Batch, ToSpace, session_event::Kind},
};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::Shared;
use crate::world::{GatewayId, Input};

#[derive(Default)]
pub(super) struct Gateways(Mutex<Linked>);

#[derive(Default)]
struct Linked {
    last_id: u64,
    links: BTreeMap<GatewayId, (mpsc::Sender<Bytes>, CancellationToken)>,
}

impl Gateways {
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
        gateways
            .into_iter()
            .for_each(|gateway| self.send(gateway, gone(world, epoch)));
    }
}

fn gone(world: WorldId, epoch: Epoch) -> Bytes {
    Batch {
        world: world.0,
        epoch: epoch.0,
        gone: true,
        ..Batch::default()
    }
    .encode_to_vec()
    .into()
}

pub(super) async fn serve(shared: Arc<Shared>, mut link: Link) {
    let broken = CancellationToken::new();
    let gateway = {
        let mut linked = shared.gateways.0.lock();
        linked.last_id += 1;
        let gateway = GatewayId(linked.last_id);
        linked.links.insert(gateway, (link.sender, broken.clone()));
        gateway
    };
    let relay = async {
        while let Some(frame) = link.receiver.recv().await {
            shared.metrics.received_bytes.inc_by(frame.len() as u64);
            let Ok(ToSpace { events }) = ToSpace::decode(frame) else {
                return warn!("dropped a relay link that sent a malformed frame");
            };
            for event in events {
                let id = WorldId(event.world);
                match (shared.world(id), &event.kind) {
                    (Some(world), _) => world.post(Input::Session(gateway, event)),
                    (None, Some(Kind::Attach(_))) => {
                        shared.gateways.send(gateway, gone(id, Epoch(0)))
                    }
                    (None, _) => {}
                }
            }
        }
    };
    tokio::select! {
        biased;
        () = broken.cancelled() => warn!("dropped a relay link that was not keeping up"),
        () = relay => {}
    }
    shared.gateways.0.lock().links.remove(&gateway);
    shared
        .running()
        .iter()
        .for_each(|world| world.post(Input::GatewayLost(gateway)));
}
