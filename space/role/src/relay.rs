//! The links from game gateways.

use evershard_cluster::link::Link;
use evershard_kernel::Input;
use evershard_protocol::{
    ids::{Epoch, WorldId},
    proto::relay::{ToSpace, session_event::Kind},
};
use prost::Message;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use crate::{Space, gateways::gone};

pub(crate) async fn serve(space: Space, mut link: Link) {
    let broken = CancellationToken::new();
    let gateway = space.gateways.add(link.sender, broken.clone());
    let relay = async {
        while let Some(frame) = link.receiver.recv().await {
            space.metrics.received_bytes.inc_by(frame.len() as u64);
            let Ok(ToSpace { events }) = ToSpace::decode(frame) else {
                return warn!("dropped a relay link that sent a malformed frame");
            };
            for event in events {
                let id = WorldId(event.world);
                match (space.world(id.0), &event.kind) {
                    (Some(world), _) => world.post(Input::Session(gateway, event)),
                    (None, Some(Kind::Attach(_))) => {
                        space.gateways.send(gateway, gone(id, Epoch(0)))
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
    space.gateways.remove(gateway);
    for world in space.running().iter().filter(|it| it.actor.is_none()) {
        world.post(Input::GatewayLost(gateway));
    }
}
