//! One connection, as its owner and its endpoint's tasks share it.

use std::{
    future::poll_fn,
    sync::{Arc, OnceLock, Weak},
    task::{Context, Poll, Waker},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use quinn_proto::{ConnectionError, ConnectionEvent, ConnectionHandle};
use tokio::{sync::Notify, time::timeout};

use super::{now, state::QuicState};
use crate::{Closed, Inbound, SendError, Sender, Stats, config::FINISH_TIMEOUT};

/// How long a page gets to read its last frames. A browser discards unread frames when the
/// session closes, and the server cannot tell how far the page has read.
const PAGE_READ_TIME: Duration = Duration::from_millis(300);

/// The connections of one transmitter that may have something to send.
#[derive(Default)]
pub(super) struct SendQueue {
    pub peers: Mutex<Vec<Arc<Peer>>>,
    pub filled: Notify,
}

pub struct Peer {
    pub(super) handle: ConnectionHandle,
    pub(crate) me: Weak<Self>,
    queue: Arc<SendQueue>,
    datagram_handler: OnceLock<Box<dyn Fn(Bytes) + Send + Sync>>,
    shared: Mutex<Shared>,
}

struct Shared {
    state: QuicState,
    is_queued: bool,
    /// The task that reads the inbox, and those that wait for anything else.
    reader: Option<Waker>,
    waiters: Vec<Waker>,
}

impl Peer {
    pub(super) fn new(
        handle: ConnectionHandle,
        quic: quinn_proto::Connection,
        queue: Arc<SendQueue>,
    ) -> Arc<Self> {
        let peer = Arc::new_cyclic(|me| Self {
            handle,
            me: me.clone(),
            queue,
            datagram_handler: OnceLock::new(),
            shared: Mutex::new(Shared {
                state: QuicState::new(quic),
                is_queued: false,
                reader: None,
                waiters: Vec::new(),
            }),
        });
        // Its first packet has been handled already.
        peer.change(|state| state.handle_timeout(now()));
        peer
    }

    /// Changes it, and has whatever follows from that sent.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut QuicState) -> T) -> T {
        let shared = &mut *self.shared.lock();
        let result = change(&mut shared.state);
        self.enqueue(shared);
        shared.wake();
        result
    }

    pub(super) fn handle_packet(&self, packet: ConnectionEvent, size: usize) {
        self.prefetch();
        let (handler, mut datagrams) = (self.datagram_handler.get(), Vec::new());
        self.change(|state| {
            state.handle_packet(packet, size);
            if std::mem::take(&mut state.has_datagrams) {
                match handler {
                    Some(_) => datagrams.extend(std::iter::from_fn(|| state.next_datagram())),
                    None => state.has_input = true,
                }
            }
        });
        // Without the lock, since it may send.
        if let Some(handler) = handler {
            datagrams.into_iter().for_each(handler);
        }
    }

    /// Only the first handler counts.
    pub fn divert_datagrams(&self, handler: Box<dyn Fn(Bytes) + Send + Sync>) {
        let _ = self.datagram_handler.set(handler);
    }

    /// Starts to load all of it into the processor's cache. With hundreds of connections, each has
    /// left the cache by its next packet, and would otherwise come back one slow read at a time.
    pub(super) fn prefetch(&self) {
        #[cfg(target_arch = "x86_64")]
        for offset in (0..size_of::<Self>()).step_by(64) {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            let line = std::ptr::from_ref(self).cast::<i8>().wrapping_add(offset);
            // SAFETY: every x86-64 processor has this instruction, and it reads nothing.
            #[allow(unsafe_code)]
            unsafe {
                _mm_prefetch::<_MM_HINT_T1>(line);
            }
        }
    }

    /// For its transmitter, which sends what there is.
    pub(super) fn dequeue<T>(&self, change: impl FnOnce(&mut QuicState) -> T) -> T {
        let shared = &mut *self.shared.lock();
        shared.is_queued = false;
        let result = change(&mut shared.state);
        shared.wake();
        result
    }

    /// Has `cx` woken at the next change, if `attempt` is not ready.
    pub(crate) fn poll<T>(
        &self,
        cx: &Context,
        attempt: impl FnOnce(&mut QuicState) -> Poll<T>,
    ) -> Poll<T> {
        let Shared { state, waiters, .. } = &mut *self.shared.lock();
        let result = attempt(state);
        if result.is_pending() && !waiters.iter().any(|it| it.will_wake(cx.waker())) {
            waiters.push(cx.waker().clone());
        }
        result
    }

    /// Tries after each change, until `attempt` gives something.
    pub(crate) async fn wait_for<T>(
        &self,
        mut attempt: impl FnMut(&mut QuicState) -> Option<T>,
    ) -> T {
        let mut attempt = |state: &mut QuicState| attempt(state).map_or(Poll::Pending, Poll::Ready);
        poll_fn(|cx| self.poll(cx, &mut attempt)).await
    }

    /// Waits for the end of QUIC's handshake.
    pub async fn connected(&self) -> Result<(), ConnectionError> {
        self.wait_for(|state| match state.is_connected {
            true => Some(Ok(())),
            false => state.error.clone().map(Err),
        })
        .await
    }

    /// Waits until QUIC's connection has ended, which for a session is after its owner hears so.
    pub async fn disconnected(&self) {
        (self.wait_for(|state| state.error.is_some().then_some(()))).await;
    }

    pub fn poll_recv(&self, cx: &Context) -> Poll<Result<Inbound, Closed>> {
        let shared = &mut *self.shared.lock();
        let inbound = shared.state.next_inbound();
        let has_failed = matches!(inbound, Some(Err(_)));
        if std::mem::take(&mut shared.state.readers.should_transmit) || has_failed {
            self.enqueue(shared);
            shared.wake();
        }
        if inbound.is_none() {
            shared.reader = Some(cx.waker().clone());
        }
        inbound.map_or(Poll::Pending, Poll::Ready)
    }

    fn enqueue(&self, shared: &mut Shared) {
        if !std::mem::replace(&mut shared.is_queued, true) {
            let mut peers = self.queue.peers.lock();
            peers.extend(self.me.upgrade());
            if peers.len() == 1 {
                self.queue.filled.notify_one();
            }
        }
    }
}

impl Shared {
    fn wake(&mut self) {
        if std::mem::take(&mut self.state.has_input)
            && let Some(reader) = self.reader.take()
        {
            reader.wake();
        }
        if std::mem::take(&mut self.state.has_changed) {
            self.waiters.drain(..).for_each(Waker::wake);
        }
    }
}

#[async_trait]
impl Sender for Peer {
    fn queue_frame(&self, lane: u8, frame: &[u8]) -> Result<(), Closed> {
        self.change(|state| state.queue_frame(lane, frame))
    }

    fn send_datagram(&self, datagram: Bytes) -> Result<(), SendError> {
        self.change(|state| state.queue_datagram(datagram))
    }

    async fn finish(&self, closed: Closed) {
        let is_session = self.change(|state| {
            if state.error.is_none() {
                state.close_reason.get_or_insert(closed.clone());
            }
            state.session.is_some()
        });
        let unless_ended = |is_done: fn(&mut QuicState) -> bool| {
            self.wait_for(move |state| (state.has_ended || is_done(state)).then_some(()))
        };
        let flushed = async {
            unless_ended(|state| state.writers.backlog == 0).await;
            self.change(|state| state.writers.finish(&mut state.quic));
            unless_ended(|state| state.writers.are_delivered(&mut state.quic)).await;
            if is_session {
                let _ = timeout(PAGE_READ_TIME, self.closed()).await;
            }
        };
        let _ = timeout(FINISH_TIMEOUT, flushed).await;
        self.close(closed);
        // A session's close takes a round trip, which a process that exits next would cut short.
        self.disconnected().await;
    }

    async fn closed(&self) -> Closed {
        self.wait_for(|state| state.ended()).await
    }

    fn stats(&self) -> Stats {
        self.shared.lock().state.stats()
    }

    fn backlog(&self) -> usize {
        self.shared.lock().state.writers.backlog
    }

    fn close(&self, closed: Closed) -> Closed {
        self.change(|state| state.close(closed))
    }

    fn transport(&self) -> &'static str {
        (self.shared.lock().state.session).map_or("quic", |_| "webtransport")
    }
}
