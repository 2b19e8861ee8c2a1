use std::sync::Arc;

use bytes::Bytes;

use super::{Closed, streams, websocket};

/// Something from the peer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Inbound {
    /// Reliable, and in order with the others of its lane.
    Frame(Bytes),
    /// Unreliable.
    Datagram(Bytes),
}

/// The receiving half of a connection. A peer whose frames are not read has to wait.
pub struct Inbox(pub(super) Receiver);

pub(super) enum Receiver {
    Streams(streams::Receiver),
    WebSocket(Arc<websocket::Handle>),
}

impl Inbox {
    /// The next frame or datagram; the two kinds take turns. The error comes after every frame
    /// that arrived before the connection ended. Cancel-safe.
    pub async fn recv(&mut self) -> Result<Inbound, Closed> {
        // Neither kind yields while it has data, and one peer must not keep the thread.
        tokio::task::coop::consume_budget().await;
        match &mut self.0 {
            Receiver::Streams(receiver) => receiver.recv().await,
            Receiver::WebSocket(receiver) => receiver.recv().await,
        }
    }
}
