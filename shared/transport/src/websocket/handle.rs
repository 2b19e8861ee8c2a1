//! What a WebSocket's owner shares with the task that pumps it.

use std::{
    ops::Deref,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use evershard_protocol::proto::game::CloseReason;
use parking_lot::Mutex;
use quinn::Side;
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{DATAGRAM, MAX_DATAGRAM, meter::Meter, pace::Pace, queue::Queue};
use crate::{
    Closed, Inbound, SendError, Stats,
    config::{DATAGRAM_BACKLOG, FINISH_TIMEOUT, MAX_BACKLOG},
};

/// It closes the connection when it is dropped.
pub struct Handle(pub(super) Arc<Shared>);

pub struct Shared {
    pub(super) side: Side,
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
    pub(super) verdict: OnceLock<Closed>,
    /// No more messages pass.
    pub(super) ended: CancellationToken,
    /// The peer was told, and the socket is closed.
    pub(super) gone: CancellationToken,
}

pub(super) struct Outgoing {
    /// Whole messages, with their first byte.
    pub queue: Queue,
    /// Pings, keep-alives and closes are not counted.
    pub messages_sent: u64,
    /// The size of the frame that the socket has not taken all of yet.
    pub frame_under_way: usize,
    pub keep_alive_due: bool,
    pub ping_due: bool,
    pub pace: Pace,
}

impl Shared {
    pub(super) fn new(side: Side, meter: Arc<Meter>) -> Self {
        Self {
            side,
            meter,
            outgoing: Mutex::new(Outgoing {
                queue: Queue::default(),
                messages_sent: 0,
                frame_under_way: 0,
                keep_alive_due: false,
                ping_due: false,
                pace: Pace::new(Instant::now()),
            }),
            incoming: Mutex::default(),
            queued: Notify::new(),
            arrived: Notify::new(),
            taken: Notify::new(),
            verdict: OnceLock::new(),
            ended: CancellationToken::new(),
            gone: CancellationToken::new(),
        }
    }

    pub fn side(&self) -> Side {
        self.side
    }

    pub fn send_frame(&self, lane: u8, frame: &[u8]) -> Result<(), Closed> {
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

    pub fn send_datagram(&self, datagram: &[u8]) -> Result<(), SendError> {
        let (size, limit) = (datagram.len(), MAX_DATAGRAM);
        if size > limit {
            return Err(SendError::TooLarge { size, limit });
        }
        let mut outgoing = self.outgoing.lock();
        self.check_open()?;
        if !outgoing.pace.is_behind {
            (outgoing.queue).push_datagram(tagged(DATAGRAM, datagram), DATAGRAM_BACKLOG);
            self.queued.notify_one();
        }
        Ok(())
    }

    /// Cancel-safe.
    pub async fn recv(&self) -> Result<Inbound, Closed> {
        loop {
            // Seen before the queue is, so that nothing can arrive between the two.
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

    /// Closes unless the connection has ended already, and says why it did end.
    pub fn close(&self, closed: Closed) -> Closed {
        let closed = self.verdict.get_or_init(|| closed).clone();
        self.ended.cancel();
        closed
    }

    pub async fn finish(&self, closed: Closed) {
        // With a verdict, the pump ends once it has sent what is queued.
        self.verdict.get_or_init(|| closed.clone());
        self.queued.notify_one();
        let _ = timeout(FINISH_TIMEOUT, self.ended.cancelled()).await;
        self.close(closed);
        self.gone.cancelled().await;
    }

    pub async fn closed(&self) -> Closed {
        self.ended.cancelled().await;
        self.verdict.get().expect("it is set first").clone()
    }

    pub fn stats(&self) -> Stats {
        let outgoing = self.outgoing.lock();
        Stats {
            rtt: outgoing.pace.rtt,
            bytes_sent: self.meter.sent(),
            bytes_received: self.meter.received(),
            packets_sent: outgoing.messages_sent,
            packets_lost: 0,
            bandwidth: outgoing.pace.bandwidth,
        }
    }

    pub fn backlog(&self) -> usize {
        self.outgoing.lock().backlog()
    }

    fn check_open(&self) -> Result<(), Closed> {
        self.verdict.get().cloned().map_or(Ok(()), Err)
    }
}

impl Outgoing {
    fn backlog(&self) -> usize {
        self.queue.frame_bytes() + self.frame_under_way
    }
}

impl Deref for Handle {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.close(Closed::new(CloseReason::Unspecified, ""));
    }
}

fn tagged(tag: u8, body: &[u8]) -> Bytes {
    [&[tag], body].concat().into()
}
