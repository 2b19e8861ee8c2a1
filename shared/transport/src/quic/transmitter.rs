//! The task that sends for many connections, and keeps their timers.

use std::{
    future::poll_fn,
    io,
    pin::{Pin, pin},
    sync::Arc,
    time::{Duration, Instant},
};

use quinn::{UdpPoller, udp};
use quinn_proto::{ConnectionEvent, ConnectionHandle, EndpointEvent, Transmit};
use tokio::{task::coop::consume_budget, time::sleep};

use super::{Peer, now, peer::SendQueue};
use crate::sockets::Socket;

/// How many connections share a transmitter. Walking players keep it about half busy.
pub const CONNECTIONS: usize = 2048;
/// How many transmits go to the system in one call.
const BATCH: usize = 32;
/// The most packets in one transmit, where the system can split them.
const MAX_SEGMENTS: usize = 10;
/// After this many transmits, a connection lets the others have their turn.
const TRANSMITS_PER_TURN: usize = 4;
/// A distant deadline is rounded up to a multiple of this, so that many share one wake-up.
const TIMER_GRAIN: Duration = Duration::from_millis(5);
const NEVER: u64 = u64::MAX;

/// Passes what a connection has to tell its endpoint, and returns the answer.
pub trait Report: Fn(ConnectionHandle, EndpointEvent) -> Option<ConnectionEvent> {}
impl<F: Fn(ConnectionHandle, EndpointEvent) -> Option<ConnectionEvent>> Report for F {}

pub struct Transmitter<R> {
    socket: Socket,
    writable: Pin<Box<dyn UdpPoller>>,
    report: R,
    start: Instant,
    /// Each connection, and its next deadline in microseconds from `start`. A deadline moves with
    /// nearly every packet, so scanning them all costs less than keeping them sorted.
    peers: Vec<Option<Arc<Peer>>>,
    deadlines: Vec<u64>,
    /// What is to be sent, with its bytes in the buffer of the same index.
    transmits: Vec<Transmit>,
    buffers: Vec<Vec<u8>>,
}

impl<R: Report> Transmitter<R> {
    pub fn new(socket: Socket, report: R) -> Self {
        Self {
            writable: socket.udp.clone().create_io_poller(),
            socket,
            report,
            start: now(),
            peers: Vec::new(),
            deadlines: Vec::new(),
            transmits: Vec::new(),
            buffers: vec![Vec::new(); BATCH + TRANSMITS_PER_TURN],
        }
    }

    /// Never returns.
    pub async fn run(mut self, queue: &SendQueue) {
        let (mut ready, mut timer) = (Vec::new(), pin!(sleep(Duration::ZERO)));
        loop {
            std::mem::swap(&mut ready, &mut *queue.peers.lock());
            self.serve(&mut ready).await;
            let elapsed = self.micros(now());
            let earliest = self.deadlines.iter().copied().min().unwrap_or(NEVER);
            if earliest <= elapsed {
                let all = self.deadlines.iter().zip(&self.peers);
                let due = all.filter(|(deadline, _)| **deadline <= elapsed);
                ready.extend(due.filter_map(|(_, peer)| peer.clone()));
                self.serve(&mut ready).await;
                continue;
            }
            let wait = Duration::from_micros(earliest.min(elapsed + u64::from(u32::MAX)));
            if timer.deadline() != (self.start + wait).into() {
                timer.as_mut().reset((self.start + wait).into());
            }
            tokio::select! {
                biased;
                () = queue.filled.notified() => {}
                () = &mut timer => {}
            }
        }
    }

    async fn serve(&mut self, ready: &mut Vec<Arc<Peer>>) {
        let (mut time, mut ready) = (now(), ready.drain(..).peekable());
        while let Some(peer) = ready.next() {
            ready.peek().inspect(|next| next.prefetch());
            self.take_turn(time, peer);
            if self.transmits.len() >= BATCH {
                self.flush().await;
                time = now();
            }
        }
        self.flush().await;
    }

    fn take_turn(&mut self, now: Instant, peer: Arc<Peer>) {
        let index = peer.handle.0 % CONNECTIONS;
        if self.peers.len() <= index {
            self.peers.resize(index + 1, None);
            self.deadlines.resize(index + 1, NEVER);
        }
        let is_known = (self.peers[index].as_ref()).is_some_and(|it| Arc::ptr_eq(it, &peer));
        let is_due = is_known && self.deadlines[index] <= self.micros(now);
        let segments = MAX_SEGMENTS.min(self.socket.udp.max_transmit_segments());
        let limit = self.transmits.len() + TRANSMITS_PER_TURN;
        let (deadline, is_drained) = peer.dequeue(|state| {
            if is_due {
                state.handle_timeout(now);
            }
            while let Some(event) = state.quic.poll_endpoint_events() {
                if let Some(answer) = (self.report)(peer.handle, event) {
                    state.quic.handle_event(answer);
                }
            }
            while self.transmits.len() < limit {
                let buffer = &mut self.buffers[self.transmits.len()];
                buffer.clear();
                match state.poll_transmit(now, segments, buffer) {
                    Some(transmit) => self.transmits.push(transmit),
                    None => break,
                }
            }
            (state.poll_timeout(now), state.quic.is_drained())
        });
        if is_drained {
            // Otherwise its place may be another's by now.
            if is_known {
                (self.peers[index], self.deadlines[index]) = (None, NEVER);
            }
            return;
        }
        if self.transmits.len() == limit {
            peer.change(|_| ());
        }
        self.deadlines[index] = deadline.map_or(NEVER, |deadline| {
            let is_distant = deadline > now + 2 * TIMER_GRAIN;
            let grain = if is_distant {
                TIMER_GRAIN.as_micros() as u64
            } else {
                1
            };
            // Up, or the transmitter could wake before quinn-proto thinks it is time.
            (self.micros(deadline) + 1).next_multiple_of(grain)
        });
        if !is_known {
            self.peers[index] = Some(peer);
        }
    }

    async fn flush(&mut self) {
        let pairs = self.transmits.iter().zip(&self.buffers);
        let packets: Vec<_> = pairs.map(|(it, buffer)| for_socket(it, buffer)).collect();
        let mut rest = &packets[..];
        while !rest.is_empty() {
            match self.socket.try_send_many(rest) {
                Ok(sent) => rest = &rest[sent..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    if (poll_fn(|cx| self.writable.as_mut().poll_writable(cx)).await).is_err() {
                        break;
                    }
                }
                // Like any packet, it may be lost.
                Err(_) => rest = &rest[1..],
            }
        }
        self.transmits.clear();
        consume_budget().await;
    }

    fn micros(&self, time: Instant) -> u64 {
        let elapsed = time.saturating_duration_since(self.start);
        elapsed.as_secs() * 1_000_000 + u64::from(elapsed.subsec_micros())
    }
}

pub fn for_socket<'a>(transmit: &Transmit, buffer: &'a [u8]) -> udp::Transmit<'a> {
    udp::Transmit {
        destination: transmit.destination,
        ecn: (transmit.ecn).and_then(|ecn| udp::EcnCodepoint::from_bits(ecn as u8)),
        contents: &buffer[..transmit.size],
        segment_size: transmit.segment_size,
        src_ip: transmit.src_ip,
    }
}
