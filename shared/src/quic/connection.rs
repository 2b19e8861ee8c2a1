use std::{
    future::poll_fn,
    net::SocketAddr,
    sync::{Arc, OnceLock, Weak},
    task::{Context, Poll, Waker},
    time::Duration,
};

use bytes::Bytes;
use parking_lot::Mutex;
use quinn::{SendDatagramError, Side};
use tokio::{runtime::Handle, sync::Notify, time::timeout};

use super::{Closed, Inbox, LANES, MAX_FRAME_TO_CLIENT, MAX_FRAME_TO_SERVER, lanes::Lanes};
use crate::proto::game::CloseReason;

/// How long a peer may read nothing while frames are waiting for it.
const STALL_PATIENCE: Duration = Duration::from_secs(10);
/// How long [`Connection::finish`] waits for the peer.
const FINISH_PATIENCE: Duration = Duration::from_secs(3);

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

/// How a connection is doing. Counts are of UDP payloads, since it began.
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

/// The sending half of a connection. It closes when every clone and the [`Inbox`] are dropped.
#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    quic: quinn::Connection,
    runtime: Handle,
    sending: Mutex<Sending>,
    drained: Notify,
    /// Why this end closed, or is about to.
    verdict: OnceLock<Closed>,
}

#[derive(Default)]
struct Sending {
    lanes: Lanes,
    /// Wakes the task that writes the backlog. There is none while the peer keeps up.
    drainer: Option<Waker>,
}

impl Connection {
    pub(super) fn established(quic: quinn::Connection) -> (Self, Inbox) {
        let frame_limit = frame_limit(quic.side());
        let connection = Self(Arc::new(Shared {
            quic,
            runtime: Handle::current(),
            sending: Mutex::default(),
            drained: Notify::new(),
            verdict: OnceLock::new(),
        }));
        (connection.clone(), Inbox::new(connection, frame_limit))
    }

    /// Queues a frame without waiting. If 8 MiB are waiting, or the peer reads none of what is
    /// waiting for ten seconds, the connection closes with [`CloseReason::TooSlow`].
    pub fn send_frame(&self, lane: u8, frame: Bytes) -> Result<(), SendError> {
        let (size, limit) = (frame.len(), frame_limit(!self.0.quic.side()));
        if size > limit {
            return Err(SendError::TooLarge { size, limit });
        }
        if lane >= LANES {
            return Err(SendError::NoSuchLane(lane));
        }
        let Sending { lanes, drainer } = &mut *self.0.sending.lock();
        if let Some(closed) = self.0.verdict.get() {
            return Err(closed.clone().into());
        }
        let waker = drainer.as_ref().unwrap_or(Waker::noop());
        if let Err(closed) = lanes.push(&self.0.quic, lane, &frame, waker) {
            return Err(self.0.close(closed).into());
        }
        if drainer.is_none() && lanes.backlog() > 0 {
            *drainer = Some(Waker::noop().clone());
            self.0.runtime.spawn(drain(Arc::downgrade(&self.0)));
        }
        Ok(())
    }

    /// Sends a datagram without waiting. Under congestion the oldest unsent ones are dropped.
    pub fn send_datagram(&self, datagram: Bytes) -> Result<(), SendError> {
        let size = datagram.len();
        let sent = self.0.quic.send_datagram(datagram);
        sent.map_err(|error| match error {
            SendDatagramError::ConnectionLost(error) => self.explain(&error).into(),
            _ => SendError::TooLarge {
                size,
                limit: self.0.quic.max_datagram_size().unwrap_or(0),
            },
        })
    }

    /// Closes at once. Frames that the peer does not have yet are lost.
    pub fn close(&self, closed: Closed) {
        self.0.close(closed);
    }

    /// Takes no more frames, waits up to three seconds until the peer has acknowledged those
    /// already queued, and closes.
    pub async fn finish(&self, closed: Closed) {
        if self.0.quic.close_reason().is_some() {
            return;
        }
        self.0.verdict.get_or_init(|| closed.clone());
        let flushed = async {
            let drained = self.0.drained.notified();
            if self.0.sending.lock().drainer.is_some() {
                drained.await;
            }
            let acknowledged = self.0.sending.lock().lanes.finish();
            acknowledged.await;
        };
        let _ = timeout(FINISH_PATIENCE, flushed).await;
        self.close(closed);
    }

    /// Waits for the connection to end, without reading from it.
    pub async fn closed(&self) -> Closed {
        self.explain(&self.0.quic.closed().await)
    }

    /// How the connection is doing.
    pub fn stats(&self) -> Stats {
        let stats = self.0.quic.stats();
        let rtt_micros = stats.path.rtt.as_micros().max(1000) as u64;
        Stats {
            rtt: stats.path.rtt,
            bytes_sent: stats.udp_tx.bytes,
            bytes_received: stats.udp_rx.bytes,
            packets_sent: stats.path.sent_packets,
            packets_lost: stats.path.lost_packets,
            bandwidth: stats.path.cwnd.saturating_mul(1_000_000) / rtt_micros,
        }
    }

    /// The bytes of frames that wait for the peer to make room.
    pub fn backlog(&self) -> usize {
        self.0.sending.lock().lanes.backlog()
    }

    /// Where the peer is. It can change.
    pub fn remote_address(&self) -> SocketAddr {
        self.0.quic.remote_address()
    }

    pub(super) fn quic(&self) -> &quinn::Connection {
        &self.0.quic
    }

    pub(super) fn explain(&self, error: &quinn::ConnectionError) -> Closed {
        self.0.explain(error)
    }
}

impl Shared {
    /// Closes unless the connection has ended already, and says why it did end.
    fn close(&self, closed: Closed) -> Closed {
        if let Some(error) = self.quic.close_reason() {
            return self.explain(&error);
        }
        let closed = self.verdict.get_or_init(|| closed);
        self.quic.close(closed.code(), closed.message.as_bytes());
        closed.clone()
    }

    fn explain(&self, error: &quinn::ConnectionError) -> Closed {
        let verdict = self.verdict.get().cloned();
        verdict.unwrap_or_else(|| Closed::from_error(error))
    }

    /// Ready once something was written, with whether there is more to write.
    fn poll_drain(&self, cx: &mut Context) -> Poll<bool> {
        let Sending { lanes, drainer } = &mut *self.sending.lock();
        let before = lanes.backlog();
        if let Err(closed) = lanes.write(cx) {
            self.close(closed);
            *lanes = Lanes::default();
        }
        let left = lanes.backlog();
        *drainer = (left > 0).then(|| cx.waker().clone());
        if left == 0 {
            self.drained.notify_waiters();
        } else if left == before {
            return Poll::Pending;
        }
        Poll::Ready(left > 0)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.close(Closed::new(CloseReason::Unspecified, ""));
    }
}

fn frame_limit(receiver: Side) -> usize {
    match receiver {
        Side::Client => MAX_FRAME_TO_CLIENT,
        Side::Server => MAX_FRAME_TO_SERVER,
    }
}

/// Writes the backlog as the peer makes room, without keeping the connection open.
async fn drain(shared: Weak<Shared>) {
    let poll = |cx: &mut Context| match shared.upgrade() {
        Some(shared) => shared.poll_drain(cx),
        None => Poll::Ready(false),
    };
    loop {
        match (
            timeout(STALL_PATIENCE, poll_fn(poll)).await,
            shared.upgrade(),
        ) {
            (Ok(false), _) | (_, None) => return,
            (Ok(true), _) => {}
            (Err(_), Some(shared)) => {
                let message = "nothing was read for ten seconds";
                shared.close(Closed::new(CloseReason::TooSlow, message));
            }
        }
    }
}
