use std::{
    future::poll_fn,
    sync::{Arc, OnceLock, Weak},
    task::{Context, Poll, Waker},
};

use bytes::Bytes;
use evershard_protocol::proto::game::CloseReason;
use parking_lot::Mutex;
use quinn::{ConnectionError, SendDatagramError};
use tokio::{runtime::Handle, sync::Notify, time::timeout};

use super::lanes::Lanes;
use crate::{
    Closed, SendError, Stats,
    config::{FINISH_TIMEOUT, STALL_TIMEOUT},
    webtransport::Session,
};

/// It closes the connection when it is dropped.
pub struct Sender {
    pub quic: quinn::Connection,
    /// None over raw QUIC.
    pub session: Option<Arc<Session>>,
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

impl Sender {
    pub fn new(quic: quinn::Connection, session: Option<Arc<Session>>) -> Self {
        Self {
            quic,
            session,
            runtime: Handle::current(),
            sending: Mutex::default(),
            drained: Notify::new(),
            verdict: OnceLock::new(),
        }
    }

    pub fn send_frame(self: &Arc<Self>, lane: u8, frame: &[u8]) -> Result<(), Closed> {
        let Sending { lanes, drainer } = &mut *self.sending.lock();
        if let Some(closed) = self.verdict.get() {
            return Err(closed.clone());
        }
        let waker = drainer.as_ref().unwrap_or(Waker::noop());
        let preface = (self.session.as_deref()).map_or(&[][..], Session::lane_preface);
        if let Err(closed) = lanes.push(&self.quic, preface, lane, frame, waker) {
            return Err(self.close(closed));
        }
        if drainer.is_none() && lanes.backlog() > 0 {
            *drainer = Some(Waker::noop().clone());
            self.runtime.spawn(drain(Arc::downgrade(self)));
        }
        Ok(())
    }

    pub fn send_datagram(&self, datagram: Bytes) -> Result<(), SendError> {
        let size = datagram.len();
        let datagram = match &self.session {
            Some(session) => session.wrap(&datagram),
            None => datagram,
        };
        let overhead = datagram.len() - size;
        let sent = self.quic.send_datagram(datagram);
        sent.map_err(|error| match error {
            SendDatagramError::ConnectionLost(error) => self.explain(&error).into(),
            _ => SendError::TooLarge {
                size,
                limit: (self.quic.max_datagram_size().unwrap_or(0)).saturating_sub(overhead),
            },
        })
    }

    pub async fn finish(&self, closed: Closed) {
        if self.quic.close_reason().is_some() {
            return;
        }
        self.verdict.get_or_init(|| closed.clone());
        let flushed = async {
            let drained = self.drained.notified();
            if self.sending.lock().drainer.is_some() {
                drained.await;
            }
            let acknowledged = self.sending.lock().lanes.finish();
            acknowledged.await;
            if let Some(session) = &self.session {
                session.let_the_page_read().await;
            }
        };
        let _ = timeout(FINISH_TIMEOUT, flushed).await;
        self.close(closed);
        // A session's close takes a round trip, which a process that exits next would cut short.
        self.quic.closed().await;
    }

    pub async fn closed(&self) -> Closed {
        match &self.session {
            Some(session) => {
                let ended = session.ended().await;
                self.verdict.get().cloned().unwrap_or(ended)
            }
            None => self.explain(&self.quic.closed().await),
        }
    }

    pub fn stats(&self) -> Stats {
        let stats = self.quic.stats();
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

    pub fn backlog(&self) -> usize {
        self.sending.lock().lanes.backlog()
    }

    /// Closes unless the connection has ended already, and says why it did end.
    pub fn close(&self, closed: Closed) -> Closed {
        if let Some(error) = self.quic.close_reason() {
            return self.explain(&error);
        }
        let closed = self.verdict.get_or_init(|| closed);
        match &self.session {
            Some(session) => session.end(closed.clone()),
            None => self.quic.close(closed.code(), closed.message.as_bytes()),
        }
        closed.clone()
    }

    pub fn explain(&self, error: &ConnectionError) -> Closed {
        let known = (self.verdict.get()).or_else(|| self.session.as_ref()?.end_reason());
        known.cloned().unwrap_or_else(|| Closed::from_error(error))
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

impl Drop for Sender {
    fn drop(&mut self) {
        self.close(Closed::new(CloseReason::Unspecified, ""));
    }
}

/// Writes the backlog as the peer makes room, without keeping the connection open.
async fn drain(sender: Weak<Sender>) {
    let poll = |cx: &mut Context| match sender.upgrade() {
        Some(sender) => sender.poll_drain(cx),
        None => Poll::Ready(false),
    };
    loop {
        let more = timeout(STALL_TIMEOUT, poll_fn(poll)).await;
        match (more, sender.upgrade()) {
            (Ok(false), _) | (_, None) => return,
            (Ok(true), _) => {}
            (Err(_), Some(sender)) => drop(sender.close(Closed::stalled())),
        }
    }
}
