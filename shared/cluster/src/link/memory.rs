use std::collections::BTreeMap;

use async_trait::async_trait;
use evershard_protocol::ids::NodeId;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::{Link, LinkError, Listener, Network, PENDING_LINKS, Service};

/// Links between nodes that share a process.
#[derive(Default)]
pub struct MemoryNetwork {
    listeners: Mutex<BTreeMap<String, mpsc::Sender<Link>>>,
}

#[async_trait]
impl Network for MemoryNetwork {
    async fn listen(&self, node: NodeId) -> Result<Listener, LinkError> {
        let address = format!("memory:{node}");
        let (sender, links) = mpsc::channel(PENDING_LINKS);
        let mut listeners = self.listeners.lock();
        listeners.retain(|_, listener| !listener.is_closed());
        listeners.insert(address.clone(), sender);
        Ok(Listener { address, links })
    }

    async fn dial(&self, address: &str, service: Service) -> Result<Link, LinkError> {
        let nobody = || LinkError(format!("nobody listens at {address}"));
        let listener = self.listeners.lock().get(address).cloned();
        let (ours, theirs) = Link::pair(service);
        let accepted = listener.ok_or_else(nobody)?.send(theirs).await;
        accepted.map(|()| ours).map_err(|_| nobody())
    }
}
