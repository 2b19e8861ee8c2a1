use std::sync::Arc;

use crate::{
    Closed, Connection, Inbound,
    streams::{QuicReceiver, QuicSender, WebTransportSession},
    websocket::WebSocketState,
};

/// The receiving half of a connection. A peer whose frames are not read has to wait.
pub struct Inbox {
    _keeps_open: Connection,
    receiver: Receiver,
}

/// An enum and not a trait, since a boxed future would allocate for each message.
enum Receiver {
    Quic(QuicReceiver),
    WebSocket(Arc<WebSocketState>),
}

impl Inbox {
    /// The next frame or datagram; the two kinds take turns. The error comes after every frame
    /// that arrived before the connection ended. Cancel-safe.
    pub async fn recv(&mut self) -> Result<Inbound, Closed> {
        // Neither kind yields while it has data, and one peer must not keep the thread.
        tokio::task::coop::consume_budget().await;
        match &mut self.receiver {
            Receiver::Quic(receiver) => receiver.recv().await,
            Receiver::WebSocket(receiver) => receiver.recv().await,
        }
    }
}

/// The two halves of a QUIC connection, raw or in a WebTransport session.
pub fn split_quic(
    quic: quinn::Connection,
    session: Option<Arc<WebTransportSession>>,
) -> (Connection, Inbox) {
    let sender = Arc::new(QuicSender::new(quic, session));
    let connection = Connection::new(sender.clone(), sender.quic.side());
    halves(connection, Receiver::Quic(QuicReceiver::new(sender)))
}

/// The two halves of a WebSocket.
pub fn split_websocket(state: Arc<WebSocketState>, side: quinn::Side) -> (Connection, Inbox) {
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
