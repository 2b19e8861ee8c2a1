use std::{
    future::poll_fn,
    sync::{Arc, OnceLock},
    task::{Context, Poll, Waker},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use quinn::{ConnectionError, SendDatagramError};
use tokio::{runtime::Handle, sync::Notify, time::timeout};

use super::{WebTransportSession, lanes::LaneWriters};
use crate::{
    Closed, SendError, Sender, Stats,
    config::{FINISH_TIMEOUT, STALL_TIMEOUT},
};

/// How long a page gets to read its last frames. A browser discards unread frames when the
/// session closes, and the server cannot tell how far the page has read.
const PAGE_READ_TIME: Duration = Duration::from_millis(300);

pub struct QuicSender {
    pub quic: quinn::Connection,
    /// None over raw QUIC.
    pub session: Option<Arc<WebTransportSession>>,
    runtime: Handle,
    sending: Mutex<Sending>,
    drained: Notify,
    /// Why this end closed, or is about to.
    close_reason: OnceLock<Closed>,
}

#[derive(Default)]
struct Sending {
    lanes: LaneWriters,
    /// Wakes the task that writes the backlog. There is none while the peer keeps up.
    drainer: Option<Waker>,
}

impl QuicSender {
    pub fn new(quic: quinn::Connection, session: Option<Arc<WebTransportSession>>) -> Self {
        Self {
            quic,
            session,
            runtime: Handle::current(),
            sending: Mutex::default(),
            drained: Notify::new(),
            close_reason: OnceLock::new(),
        }
    }

    pub fn explain(&self, error: &ConnectionError) -> Closed {
        let known = (self.close_reason.get()).or_else(|| self.session.as_ref()?.ended.get());
        known.cloned().unwrap_or_else(|| Closed::from_error(error))
    }

    /// Ready once something was written, with whether there is more to write.
    fn poll_drain(&self, cx: &mut Context) -> Poll<bool> {
        let Sending { lanes, drainer } = &mut *self.sending.lock();
        let before = lanes.backlog();
        if let Err(closed) = lanes.write(cx) {
            self.close(closed);
            *lanes = LaneWriters::default();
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

    /// Writes the backlog as the peer makes room. It ends with the connection at the latest.
    async fn drain(self: Arc<Self>) {
        loop {
            match timeout(STALL_TIMEOUT, poll_fn(|cx| self.poll_drain(cx))).await {
                Ok(false) => return,
                Ok(true) => {}
                Err(_) => _ = self.close(Closed::stalled()),
            }
        }
    }
}

#[async_trait]
impl Sender for QuicSender {
    fn queue_frame(self: Arc<Self>, lane: u8, frame: &[u8]) -> Result<(), Closed> {
        let Sending { lanes, drainer } = &mut *self.sending.lock();
        if let Some(closed) = self.close_reason.get() {
            return Err(closed.clone());
        }
        let waker = drainer.as_ref().unwrap_or(Waker::noop());
        if let Err(closed) = lanes.push(&self.quic, self.session.as_deref(), lane, frame, waker) {
            return Err(self.close(closed));
        }
        if drainer.is_none() && lanes.backlog() > 0 {
            *drainer = Some(Waker::noop().clone());
            self.runtime.spawn(self.clone().drain());
        }
        Ok(())
    }

    fn send_datagram(&self, datagram: Bytes) -> Result<(), SendError> {
        let size = datagram.len();
        let datagram = match &self.session {
            Some(session) => session.wrap(&datagram),
            None => datagram,
        };
        let overhead = datagram.len() - size;
        let sent = self.quic.send_datagram(datagram);
        sent.map_err(|error| match error {
            SendDatagramError::ConnectionLost(error) => self.explain(&error).into(),
            _ => {
                let limit = self.quic.max_datagram_size().unwrap_or(0);
                SendError::TooLarge(size, limit.saturating_sub(overhead))
            }
        })
    }

    async fn finish(&self, closed: Closed) {
        if self.quic.close_reason().is_some() {
            return;
        }
        self.close_reason.get_or_init(|| closed.clone());
        let flushed = async {
            let drained = self.drained.notified();
            if self.sending.lock().drainer.is_some() {
                drained.await;
            }
            let acknowledged = self.sending.lock().lanes.finish();
            acknowledged.await;
            if let Some(session) = &self.session {
                let _ = timeout(PAGE_READ_TIME, session.ended.wait()).await;
            }
        };
        let _ = timeout(FINISH_TIMEOUT, flushed).await;
        self.close(closed);
        // A session's close takes a round trip, which a process that exits next would cut short.
        self.quic.closed().await;
    }

    async fn closed(&self) -> Closed {
        match &self.session {
            Some(session) => {
                let ended = session.ended.wait().await;
                self.close_reason.get().unwrap_or(ended).clone()
            }
            None => self.explain(&self.quic.closed().await),
        }
    }

    fn stats(&self) -> Stats {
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

    fn backlog(&self) -> usize {
        self.sending.lock().lanes.backlog()
    }

    fn close(&self, closed: Closed) -> Closed {
        if let Some(error) = self.quic.close_reason() {
            return self.explain(&error);
        }
        let closed = self.close_reason.get_or_init(|| closed);
        match &self.session {
            Some(session) => _ = session.ended.set(closed.clone()),
            None => self.quic.close(closed.code(), closed.message.as_bytes()),
        }
        closed.clone()
    }

    fn transport(&self) -> &'static str {
        self.session.as_ref().map_or("quic", |_| "webtransport")
    }
}
