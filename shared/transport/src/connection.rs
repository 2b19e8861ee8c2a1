use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use quinn::Side;

use super::{Closed, LANES, Source, config::frame_limit, streams, websocket};

/// Why something was not sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// The connection has ended, or is being finished.
    #[error(transparent)]
    Closed(#[from] Closed),
    /// It is larger than the peer takes, or than the path carries. The connection stays.
    #[error("{size} bytes are more than the {limit} that can be sent in one piece")]
    TooLarge {
        /// Its size in bytes.
        size: usize,
        /// The most that could have been sent.
        limit: usize,
    },
    /// The lane is not below [`LANES`]. The connection stays.
    #[error("there is no lane {0}")]
    NoSuchLane(u8),
}

/// How a connection is doing. Counts run from its start, and are of UDP payloads, or on a
/// WebSocket of the stream's bytes and of messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// The smoothed round trip.
    pub rtt: Duration,
    /// Bytes sent.
    pub bytes_sent: u64,
    /// Bytes received.
    pub bytes_received: u64,
    /// Packets sent.
    pub packets_sent: u64,
    /// Those of them that were lost.
    pub packets_lost: u64,
    /// The bytes a second that congestion control would let this end send just now.
    pub bandwidth: u64,
}

/// The sending half of a connection. It closes when every clone and the [`Inbox`](super::Inbox)
/// are dropped.
#[derive(Clone)]
pub struct Connection(pub(super) Sender, pub(super) Option<Source>);

#[derive(Clone)]
pub(super) enum Sender {
    Streams(Arc<streams::Sender>),
    WebSocket(Arc<websocket::Handle>),
}

impl Connection {
    /// Queues a frame without waiting. If 8 MiB are waiting, or the peer reads none of what is
    /// waiting for ten seconds, the connection closes as too slow.
    pub fn send_frame(&self, lane: u8, frame: Bytes) -> Result<(), SendError> {
        let (size, limit) = (frame.len(), frame_limit(!self.side()));
        if size > limit {
            return Err(SendError::TooLarge { size, limit });
        }
        if lane >= LANES {
            return Err(SendError::NoSuchLane(lane));
        }
        match &self.0 {
            Sender::Streams(sender) => Ok(sender.send_frame(lane, &frame)?),
            Sender::WebSocket(sender) => Ok(sender.send_frame(lane, &frame)?),
        }
    }

    /// Sends a datagram without waiting. Under congestion the oldest unsent ones are dropped.
    pub fn send_datagram(&self, datagram: Bytes) -> Result<(), SendError> {
        match &self.0 {
            Sender::Streams(sender) => sender.send_datagram(datagram),
            Sender::WebSocket(sender) => sender.send_datagram(&datagram),
        }
    }

    /// Closes at once. Frames that the peer does not have yet are lost.
    pub fn close(&self, closed: Closed) {
        match &self.0 {
            Sender::Streams(sender) => sender.close(closed),
            Sender::WebSocket(sender) => sender.close(closed),
        };
    }

    /// Takes no more frames, waits up to three seconds until the peer has those already queued,
    /// and closes.
    pub async fn finish(&self, closed: Closed) {
        match &self.0 {
            Sender::Streams(sender) => sender.finish(closed).await,
            Sender::WebSocket(sender) => sender.finish(closed).await,
        }
    }

    /// Waits for the connection to end, without reading from it.
    pub async fn closed(&self) -> Closed {
        match &self.0 {
            Sender::Streams(sender) => sender.closed().await,
            Sender::WebSocket(sender) => sender.closed().await,
        }
    }

    /// How the connection is doing.
    pub fn stats(&self) -> Stats {
        match &self.0 {
            Sender::Streams(sender) => sender.stats(),
            Sender::WebSocket(sender) => sender.stats(),
        }
    }

    /// The bytes of frames that wait for the peer to make room.
    pub fn backlog(&self) -> usize {
        match &self.0 {
            Sender::Streams(sender) => sender.backlog(),
            Sender::WebSocket(sender) => sender.backlog(),
        }
    }

    /// What carries it: `quic`, `webtransport` or `websocket`.
    pub fn transport(&self) -> &'static str {
        match &self.0 {
            Sender::Streams(sender) if sender.session.is_some() => "webtransport",
            Sender::Streams(_) => "quic",
            Sender::WebSocket(_) => "websocket",
        }
    }

    /// At a server, whom the client counted as in its handshake, unless it is exempt from the
    /// limits on an address.
    pub fn source(&self) -> Option<Source> {
        self.1
    }

    pub(super) fn coming_from(self, source: Option<Source>) -> Self {
        Self(self.0, source)
    }

    fn side(&self) -> Side {
        match &self.0 {
            Sender::Streams(sender) => sender.quic.side(),
            Sender::WebSocket(sender) => sender.side(),
        }
    }
}
