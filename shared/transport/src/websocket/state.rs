//! What a WebSocket's owner shares with the task that drives it.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{DATAGRAM, MAX_DATAGRAM, meter::Meter, pings::Pings, queue::Queue};
use crate::{
    Closed, Inbound, SendError, Sender, Stats,
    config::{DATAGRAM_BACKLOG, FINISH_TIMEOUT, MAX_BACKLOG},
};

#[derive(Default)]
pub struct WebSocketState {
    pub(super) meter: Arc<Meter>,
    pub(super) outgoing: Mutex<Outgoing>,
    pub(super) incoming: Mutex<Queue>,
    /// There is something to send.
    pub(super) queued: Notify,
    /// There is something in `incoming`.
    pub(super) arrived: Notify,
    /// There is more room in it.
    pub(super) taken: Notify,
    /// Why the connection ended, or is about to.
    pub(super) close_reason: OnceLock<Closed>,
    /// No more messages pass.
    pub(super) ended: CancellationToken,
    /// The peer was told, and the socket is closed.
    pub(super) gone: CancellationToken,
}

#[derive(Default)]
pub(super) struct Outgoing {
    /// Whole messages, with their first byte.
    pub queue: Queue,
    /// Pings, keep-alives and closes are not counted.
    pub messages_sent: u64,
    /// The size of the frame that the socket has not taken all of yet.
    pub frame_under_way: usize,
    pub keep_alive_due: bool,
    pub ping_due: bool,
    pub pings: Pings,
}

impl WebSocketState {
    /// Cancel-safe.
    pub async fn recv(&self) -> Result<Inbound, Closed> {
        loop {
            // Checked before the queue is read, so that no last message is missed.
            let has_ended = self.ended.is_cancelled();
            if let Some(inbound) = self.incoming.lock().pop() {
                self.taken.notify_one();
                return Ok(inbound);
            }
            if has_ended {
                return Err(self.closed().await);
            }
            tokio::select! {
                biased;
                () = self.arrived.notified() => {}
                () = self.ended.cancelled() => {}
            }
        }
    }

    fn check_open(&self) -> Result<(), Closed> {
        self.close_reason.get().cloned().map_or(Ok(()), Err)
    }
}

#[async_trait]
impl Sender for WebSocketState {
    fn queue_frame(&self, lane: u8, frame: &[u8]) -> Result<(), Closed> {
        let message = tagged(lane, frame);
        let mut outgoing = self.outgoing.lock();
        self.check_open()?;
        if outgoing.backlog() + message.len() > MAX_BACKLOG {
            return Err(self.close(Closed::overflowed()));
        }
        outgoing.queue.push_frame(lane, message);
        self.queued.notify_one();
        Ok(())
    }

    fn send_datagram(&self, datagram: Bytes) -> Result<(), SendError> {
        if datagram.len() > MAX_DATAGRAM {
            return Err(SendError::TooLarge(datagram.len(), MAX_DATAGRAM));
        }
        let mut outgoing = self.outgoing.lock();
        self.check_open()?;
        if !outgoing.pings.is_behind {
            (outgoing.queue).push_datagram(tagged(DATAGRAM, &datagram), DATAGRAM_BACKLOG);
            self.queued.notify_one();
        }
        Ok(())
    }

    fn close(&self, closed: Closed) -> Closed {
        let closed = self.close_reason.get_or_init(|| closed).clone();
        self.ended.cancel();
        closed
    }

    async fn finish(&self, closed: Closed) {
        // Once there is a reason, the driver ends once it has sent what is queued.
        self.close_reason.get_or_init(|| closed.clone());
        self.queued.notify_one();
        let _ = timeout(FINISH_TIMEOUT, self.ended.cancelled()).await;
        self.close(closed);
        self.gone.cancelled().await;
    }

    async fn closed(&self) -> Closed {
        self.ended.cancelled().await;
        self.close_reason.get().expect("it is set first").clone()
    }

    fn stats(&self) -> Stats {
        let outgoing = self.outgoing.lock();
        let (bytes_sent, bytes_received) = self.meter.read();
        Stats {
            rtt: outgoing.pings.rtt,
            bytes_sent,
            bytes_received,
            packets_sent: outgoing.messages_sent,
            packets_lost: 0,
            bandwidth: outgoing.pings.bandwidth,
        }
    }

    fn backlog(&self) -> usize {
        self.outgoing.lock().backlog()
    }

    fn transport(&self) -> &'static str {
        "websocket"
    }
}

impl Outgoing {
    fn backlog(&self) -> usize {
        self.queue.frame_bytes() + self.frame_under_way
    }
}

fn tagged(tag: u8, body: &[u8]) -> Bytes {
    [&[tag], body].concat().into()
}
