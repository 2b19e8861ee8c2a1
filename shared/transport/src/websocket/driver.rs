//! The task that moves a WebSocket's messages to and from its queues, and watches the peer.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use evershard_protocol::proto::game::CloseReason;
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use quinn::Side;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    time::{Instant, sleep, timeout},
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message,
        error::{CapacityError, ProtocolError},
        protocol::{CloseFrame, WebSocketConfig},
    },
};

use super::{CLOSE_CODES, DATAGRAM, MAX_DATAGRAM, WebSocketState, meter::Metered};
use crate::{
    Closed, Connection, Inbound, Inbox, Sender,
    config::{IDLE_TIMEOUT, STALL_TIMEOUT, frame_limit},
    inbox::split_websocket,
};

const TICK: Duration = Duration::from_secs(1);
/// The socket is not read while this many bytes of frames wait for the owner, and no more bytes
/// of datagrams wait for it.
const READ_AHEAD: usize = 64 << 10;
const BUFFER_BYTES: usize = 4 << 10;
/// How long the peer has to take a close, and answer it.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_REASON_BYTES: usize = 123;

pub fn config(side: Side) -> WebSocketConfig {
    let largest = 1 + frame_limit(side);
    WebSocketConfig::default()
        .read_buffer_size(BUFFER_BYTES)
        .write_buffer_size(BUFFER_BYTES)
        // It also bounds the pongs for a peer that pings and never reads.
        .max_write_buffer_size(frame_limit(!side) + 4 * BUFFER_BYTES)
        .max_message_size(Some(largest))
        .max_frame_size(Some(largest))
}

pub fn establish<S>(socket: WebSocketStream<Metered<S>>, side: Side) -> (Connection, Inbox)
where
    S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
{
    let state = Arc::new(WebSocketState {
        meter: socket.get_ref().meter.clone(),
        ..WebSocketState::default()
    });
    tokio::spawn(Driver(state.clone()).run(socket));
    split_websocket(state, side)
}

struct Driver(Arc<WebSocketState>);

impl Driver {
    async fn run(self, mut socket: WebSocketStream<impl AsyncRead + AsyncWrite + Unpin>) {
        let (sink, stream) = (&mut socket).split();
        let closed = tokio::select! {
            biased;
            closed = self.0.closed() => closed,
            closed = self.watch() => closed,
            Err(closed) = self.read(stream) => closed,
            Err(closed) = self.write(sink) => closed,
        };
        let closed = self.0.close(closed);
        if closed.reason != CloseReason::Lost {
            let _ = timeout(CLOSE_TIMEOUT, close_handshake(socket, &closed)).await;
        }
    }

    async fn read(
        &self,
        mut stream: impl Stream<Item = Result<Message, Error>> + Unpin,
    ) -> Result<Infallible, Closed> {
        loop {
            while self.is_full() {
                self.0.taken.notified().await;
            }
            match stream.next().await.unwrap_or(Err(Error::ConnectionClosed)) {
                Ok(Message::Binary(message)) => self.deliver(&message)?,
                Ok(Message::Pong(_)) => self.0.outgoing.lock().pings.handle_pong(Instant::now()),
                Ok(Message::Ping(_) | Message::Frame(_)) => {}
                Ok(Message::Text(_)) => return Err(Closed::violation("messages must be binary")),
                Ok(Message::Close(frame)) => return Err(reason_of(frame)),
                Err(error) => return Err(explain(error)),
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    fn is_full(&self) -> bool {
        self.0.incoming.lock().frame_bytes() >= READ_AHEAD
    }

    fn deliver(&self, message: &[u8]) -> Result<(), Closed> {
        let Some((&tag, body)) = message.split_first() else {
            return Ok(());
        };
        // Copied, or a few bytes could keep a whole buffer alive.
        let (body, mut incoming) = (Bytes::copy_from_slice(body), self.0.incoming.lock());
        match tag {
            // One queue for all lanes, which keeps the order in which the peer sent them.
            ..DATAGRAM => incoming.push_frame(0, body),
            DATAGRAM if body.len() <= MAX_DATAGRAM => incoming.push_datagram(body, READ_AHEAD),
            // Lost, as it would be over UDP.
            DATAGRAM => {}
            _ => return Err(Closed::violation(format!("no message begins with {tag}"))),
        }
        self.0.arrived.notify_one();
        Ok(())
    }

    async fn write(
        &self,
        mut sink: impl Sink<Message, Error = Error> + Unpin,
    ) -> Result<Infallible, Closed> {
        loop {
            // Checked before the queue is emptied, so that no last frame is left behind.
            let close_reason = self.0.close_reason.get();
            while let Some(message) = self.next_message() {
                let is_large = message.len() > BUFFER_BYTES;
                sink.feed(message).await.map_err(explain)?;
                if is_large {
                    sink.flush().await.map_err(explain)?;
                }
            }
            sink.flush().await.map_err(explain)?;
            match close_reason {
                Some(close_reason) => return Err(close_reason.clone()),
                None => self.0.queued.notified().await,
            }
        }
    }

    fn next_message(&self) -> Option<Message> {
        let outgoing = &mut *self.0.outgoing.lock();
        outgoing.frame_under_way = 0;
        if std::mem::take(&mut outgoing.ping_due) {
            return Some(Message::Ping(Bytes::new()));
        }
        if std::mem::take(&mut outgoing.keep_alive_due) {
            return Some(Message::Binary(Bytes::new()));
        }
        let next = outgoing.queue.pop()?;
        if let Inbound::Frame(frame) = &next {
            outgoing.frame_under_way = frame.len();
        }
        outgoing.messages_sent += 1;
        let (Inbound::Frame(message) | Inbound::Datagram(message)) = next;
        Some(Message::Binary(message))
    }

    /// Time is counted in ticks, so that a pause of this process is not held against the peer.
    async fn watch(&self) -> Closed {
        let (mut silent, mut stalled) = (0, 0);
        loop {
            let (sent, received) = self.0.meter.read();
            {
                let outgoing = &mut *self.0.outgoing.lock();
                outgoing.ping_due |= outgoing.pings.handle_tick(Instant::now(), sent);
                outgoing.keep_alive_due = true;
            }
            self.0.queued.notify_one();
            sleep(TICK).await;

            let (sent_since, received_since) = self.0.meter.read();
            let is_silent = received_since == received && !self.is_full();
            let is_stalled = sent_since == sent && self.0.backlog() > 0;
            silent = if is_silent { silent + 1 } else { 0 };
            stalled = if is_stalled { stalled + 1 } else { 0 };
            if TICK * silent >= IDLE_TIMEOUT {
                return Closed::silent();
            }
            if TICK * stalled >= STALL_TIMEOUT {
                return Closed::stalled();
            }
        }
    }
}

/// However the task ends, even with its runtime, nobody is left waiting.
impl Drop for Driver {
    fn drop(&mut self) {
        let closed = Closed::new(CloseReason::ShuttingDown, "this end is shutting down");
        self.0.close(closed);
        self.0.gone.cancel();
    }
}

async fn close_handshake(
    mut socket: WebSocketStream<impl AsyncRead + AsyncWrite + Unpin>,
    closed: &Closed,
) {
    let frame = CloseFrame {
        code: (CLOSE_CODES + closed.reason as u16).into(),
        reason: closed.message_within(MAX_REASON_BYTES).into(),
    };
    // It fails if the peer closed first, and then reading sends the answer.
    let _ = socket.close(Some(frame)).await;
    while let Some(Ok(_)) = socket.next().await {}
    // A socket that is closed with bytes unread is reset, which can lose the last ones sent.
    let mut stream = socket.into_inner();
    let _ = stream.shutdown().await;
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
}

fn reason_of(frame: Option<CloseFrame>) -> Closed {
    let Some(CloseFrame { code, reason }) = frame else {
        return Closed::new(CloseReason::Unspecified, "");
    };
    let code = u16::from(code).saturating_sub(CLOSE_CODES);
    Closed::from_code(code.into(), reason.as_str())
}

fn explain(error: Error) -> Closed {
    match error {
        Error::Capacity(CapacityError::MessageTooLong { max_size, .. }) => {
            Closed::oversize(max_size - 1)
        }
        Error::WriteBufferFull(_) => Closed::overflowed(),
        Error::Io(_)
        | Error::ConnectionClosed
        | Error::AlreadyClosed
        | Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => {
            Closed::new(CloseReason::Lost, "the WebSocket broke off")
        }
        other => Closed::violation(other.to_string()),
    }
}
