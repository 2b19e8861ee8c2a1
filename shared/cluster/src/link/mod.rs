//! Links between nodes: ordered, reliable, bounded streams of protobuf frames. Roles in one
//! process use them too, so that there is one way for roles to talk.

#[cfg(test)]
mod contract;
mod memory;
mod quic;

use async_trait::async_trait;
use bytes::Bytes;
use evershard_protocol::ids::NodeId;
pub use memory::MemoryNetwork;
pub use quic::QuicNetwork;
use tokio::sync::mpsc;

/// The largest frame, in bytes. A whole world loads in one.
pub const MAX_FRAME: usize = 256 << 20;
/// How many links may wait for their listener.
const PENDING_LINKS: usize = 64;
/// How many frames may wait in one direction of a link.
const QUEUED_FRAMES: usize = 16_384;

/// What a link is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Requests and replies: see [`crate::calls`].
    Calls,
    /// A game gateway's traffic with a space: see `relay.proto`.
    Relay,
}

/// One end of a link. It is broken once either half of either end is dropped.
pub struct Link {
    /// What the dialler wants.
    pub service: Service,
    /// Frames to the other end.
    pub sender: mpsc::Sender<Bytes>,
    /// Frames from the other end.
    pub receiver: mpsc::Receiver<Bytes>,
}

impl Link {
    /// Two ends, joined.
    pub fn pair(service: Service) -> (Self, Self) {
        let (to_second, from_first) = mpsc::channel(QUEUED_FRAMES);
        let (to_first, from_second) = mpsc::channel(QUEUED_FRAMES);
        let end = |sender, receiver| Self {
            service,
            sender,
            receiver,
        };
        (end(to_second, from_second), end(to_first, from_first))
    }
}

/// Where a node takes links.
pub struct Listener {
    /// What other nodes dial.
    pub address: String,
    /// The links that they made.
    pub links: mpsc::Receiver<Link>,
}

/// A node could not listen, or could not be reached.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct LinkError(pub String);

/// The transport between nodes.
#[async_trait]
pub trait Network: Send + Sync {
    /// Starts taking links for `node`.
    async fn listen(&self, node: NodeId) -> Result<Listener, LinkError>;
    /// Makes a link to the node at `address`.
    async fn dial(&self, address: &str, service: Service) -> Result<Link, LinkError>;
}
