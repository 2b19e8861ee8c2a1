use std::{future::poll_fn, sync::Arc};

use bytes::Bytes;
use quinn::Side;

use crate::{Closed, Connection, Inbound, quic::Peer, websocket::WebSocketState};

/// The receiving half of a connection. A peer whose frames are not read has to wait.
pub struct Inbox {
    _keeps_open: Connection,
    receiver: Receiver,
}

/// An enum and not a trait, since a boxed future would allocate for each message.
enum Receiver {
    Quic(Arc<Peer>),
    WebSocket(Arc<WebSocketState>),
}

impl Inbox {
    /// Over QUIC, hands each datagram to `handler` as it arrives, which spares a task's wake-up. The
    /// handler must be quick, since all the socket's connections wait for it. Others still come
    /// from [`Self::recv`].
    pub fn divert_datagrams(&mut self, handler: impl Fn(Bytes) + Send + Sync + 'static) {
        if let Receiver::Quic(peer) = &self.receiver {
            peer.divert_datagrams(Box::new(handler));
        }
    }

    /// The next frame or datagram; the two kinds take turns. The error comes after every frame
    /// that arrived before the connection ended. Cancel-safe.
    pub async fn recv(&mut self) -> Result<Inbound, Closed> {
        // Neither kind yields while it has data, and one peer must not keep the thread.
        tokio::task::coop::consume_budget().await;
        match &self.receiver {
            Receiver::Quic(peer) => poll_fn(|cx| peer.poll_recv(cx)).await,
            Receiver::WebSocket(receiver) => receiver.recv().await,
        }
    }
}

/// The two halves of a QUIC connection. Dropping both ends its handshake too.
pub fn split_quic(peer: Arc<Peer>, side: Side) -> (Connection, Inbox) {
    halves(Connection::new(peer.clone(), side), Receiver::Quic(peer))
}

/// The two halves of a WebSocket.
pub fn split_websocket(state: Arc<WebSocketState>, side: Side) -> (Connection, Inbox) {
    let connection = Connection::new(state.clone(), side);
    halves(connection, Receiver::WebSocket(state))
}

fn halves(connection: Connection, receiver: Receiver) -> (Connection, Inbox) {
    let inbox = Inbox {
        _keeps_open: connection.clone(),
        receiver,
    };
    (connection, inbox)
}
