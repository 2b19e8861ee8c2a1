use std::{fmt, net::IpAddr, ops::Deref, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use evershard_protocol::proto::game::CloseReason;
use quinn::Side;

use crate::{Closed, LANES, config::frame_limit};

/// Something from the peer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Inbound {
    /// Reliable, and in order with the others of its lane.
    Frame(Bytes),
    /// Unreliable.
    Datagram(Bytes),
}

/// Why something was not sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// The connection has ended, or is being finished.
    #[error(transparent)]
    Closed(#[from] Closed),
    /// It is larger than the peer takes, or than the path carries. The connection stays.
    #[error("{0} bytes are more than the {1} that can be sent in one piece")]
    TooLarge(usize, usize),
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

/// The clients that share a limit: those at one IPv4 address, or in one IPv6 /56.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source(pub(crate) IpAddr);

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            IpAddr::V4(address) => write!(f, "{address}"),
            IpAddr::V6(prefix) => write!(f, "{prefix}/56"),
        }
    }
}

/// What each transport implements. A [`Connection`] dereferences to it.
#[async_trait]
pub trait Sender: std::any::Any + Send + Sync {
    /// Queues a frame whose size and lane [`Connection::send_frame`] has checked.
    fn queue_frame(&self, lane: u8, frame: &[u8]) -> Result<(), Closed>;

    /// Sends a datagram without waiting. Under congestion the oldest unsent ones are dropped.
    fn send_datagram(&self, datagram: Bytes) -> Result<(), SendError>;

    /// Closes at once, and loses the frames that the peer does not have yet. Returns `closed`, or
    /// the earlier reason if the connection had ended already.
    fn close(&self, closed: Closed) -> Closed;

    /// Takes no more frames, waits up to three seconds until the peer has those already queued,
    /// and closes.
    async fn finish(&self, closed: Closed);

    /// Waits for the connection to end, without reading from it.
    async fn closed(&self) -> Closed;

    /// How the connection is doing.
    fn stats(&self) -> Stats;

    /// The bytes of frames that wait for the peer to make room.
    fn backlog(&self) -> usize;

    /// What carries it: `quic`, `webtransport` or `websocket`.
    fn transport(&self) -> &'static str;
}

/// The sending half of a connection. It closes when every clone and the [`Inbox`](super::Inbox)
/// are dropped.
#[derive(Clone)]
pub struct Connection {
    sender: Arc<dyn Sender>,
    _closer: Arc<CloseOnDrop>,
    side: Side,
    /// At a server, the address that the client's limits count against, unless it is exempt.
    pub source: Option<Source>,
}

struct CloseOnDrop(Arc<dyn Sender>);

impl Connection {
    pub(crate) fn new(sender: Arc<dyn Sender>, side: Side) -> Self {
        Self {
            _closer: Arc::new(CloseOnDrop(sender.clone())),
            sender,
            side,
            source: None,
        }
    }

    /// Queues a frame without waiting. If 8 MiB are waiting, or the peer reads none of what is
    /// waiting for ten seconds, the connection closes as too slow.
    pub fn send_frame(&self, lane: u8, frame: Bytes) -> Result<(), SendError> {
        let limit = frame_limit(!self.side);
        if frame.len() > limit {
            return Err(SendError::TooLarge(frame.len(), limit));
        }
        if lane >= LANES {
            return Err(SendError::NoSuchLane(lane));
        }
        Ok(self.queue_frame(lane, &frame)?)
    }
}

impl Deref for Connection {
    type Target = dyn Sender;

    fn deref(&self) -> &Self::Target {
        &*self.sender
    }
}

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close(Closed::new(CloseReason::Unspecified, ""));
    }
}
