//! One connection, without its socket: quinn-proto's state, its lanes, and why it has ended.

use std::time::{Duration, Instant};

use bytes::Bytes;
use quinn_proto::{Connection, ConnectionError, ConnectionEvent, Event, Side, StreamEvent, VarInt};

use super::{now, readers::LaneReaders, session::WebTransportSession, writers::LaneWriters};
use crate::{Closed, Inbound, SendError, Stats, config::STALL_TIMEOUT};

/// An acknowledgement is not delayed past this many bytes, which fit the smallest congestion window.
const UNACKNOWLEDGED_BYTES: usize = 1000;

/// Delayed acknowledgements would make QUIC slow to send a lost frame again, if no packet followed
/// it. So one does follow: the peer sees the gap, and acknowledges at once.
#[derive(Clone, Copy, PartialEq)]
enum TailProbe {
    None,
    /// A frame is about to be sent.
    Wanted,
    Due(Instant),
}

pub struct QuicState {
    pub quic: Connection,
    /// None over raw QUIC.
    pub session: Option<WebTransportSession>,
    pub writers: LaneWriters,
    pub readers: LaneReaders,
    pub is_connected: bool,
    /// Why QUIC's connection has ended.
    pub error: Option<ConnectionError>,
    /// Why it has ended for its owner, or is about to.
    pub close_reason: Option<Closed>,
    /// A session ends before its connection does.
    pub has_ended: bool,
    /// Whether a datagram has come, whether the inbox may have more, and whether anything else has
    /// happened that someone may wait for.
    pub has_datagrams: bool,
    pub has_input: bool,
    pub has_changed: bool,
    datagram_first: bool,
    received_since_sent: usize,
    lost_packets: u64,
    tail_probe: TailProbe,
    /// When the peer counts as too slow, unless it takes more of the backlog.
    stall_deadline: Option<Instant>,
}

impl QuicState {
    pub fn new(quic: Connection) -> Self {
        Self {
            quic,
            session: None,
            writers: LaneWriters::default(),
            readers: LaneReaders::default(),
            is_connected: false,
            error: None,
            close_reason: None,
            has_ended: false,
            has_datagrams: false,
            has_input: false,
            has_changed: false,
            datagram_first: false,
            received_since_sent: 0,
            lost_packets: 0,
            tail_probe: TailProbe::None,
            stall_deadline: None,
        }
    }

    pub fn handle_packet(&mut self, packet: ConnectionEvent, size: usize) {
        self.quic.handle_event(packet);
        self.received_since_sent += size;
        if self.received_since_sent >= UNACKNOWLEDGED_BYTES && self.is_connected {
            self.received_since_sent = 0;
            self.quic.ping();
        }
        // What is sent again can be lost again.
        let lost_packets = self.quic.stats().path.lost_packets;
        if std::mem::replace(&mut self.lost_packets, lost_packets) != lost_packets {
            self.tail_probe = TailProbe::Wanted;
        }
        self.handle_events();
    }

    /// Acts on every deadline up to `now`.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.quic.handle_timeout(now);
        if matches!(self.tail_probe, TailProbe::Due(due) if due <= now) {
            self.tail_probe = TailProbe::None;
            self.quic.ping();
        }
        if self.stall_deadline.take_if(|it| *it <= now).is_some() {
            self.close(Closed::stalled());
        }
        self.handle_events();
    }

    /// Writes the next packets into `buffer`.
    pub fn poll_transmit(
        &mut self,
        now: Instant,
        max_segments: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<quinn_proto::Transmit> {
        let transmit = self.quic.poll_transmit(now, max_segments, buffer)?;
        self.received_since_sent = 0;
        Some(transmit)
    }

    /// When [`Self::handle_timeout`] is next due. Call it after transmitting.
    pub fn poll_timeout(&mut self, now: Instant) -> Option<Instant> {
        self.handle_events();
        let has_written = std::mem::take(&mut self.writers.has_written);
        if self.writers.backlog == 0 {
            self.stall_deadline = None;
        } else if has_written || self.stall_deadline.is_none() {
            self.stall_deadline = Some(now + STALL_TIMEOUT);
        }
        // A browser does not delay its acknowledgements.
        if (has_written || self.tail_probe == TailProbe::Wanted) && self.session.is_none() {
            self.tail_probe = TailProbe::Due(now + tail_probe_delay(self.quic.side()));
        }
        let probe = match self.tail_probe {
            TailProbe::Due(due) => Some(due),
            TailProbe::None | TailProbe::Wanted => None,
        };
        let deadlines = [self.quic.poll_timeout(), self.stall_deadline, probe];
        deadlines.into_iter().flatten().min()
    }

    pub fn queue_frame(&mut self, lane: u8, frame: &[u8]) -> Result<(), Closed> {
        self.check_open()?;
        let pushed = (self.writers).push(&mut self.quic, self.session, lane, frame);
        pushed.map_err(|closed| self.close(closed))
    }

    pub fn queue_datagram(&mut self, datagram: Bytes) -> Result<(), SendError> {
        if self.error.is_some() {
            self.check_open()?;
        }
        let size = datagram.len();
        let datagram = match self.session {
            Some(session) => session.wrap(&datagram),
            None => datagram,
        };
        let (overhead, mut datagrams) = (datagram.len() - size, self.quic.datagrams());
        if datagrams.send(datagram, true).is_err() {
            let limit = datagrams.max_size().unwrap_or(0);
            return Err(SendError::TooLarge(size, limit.saturating_sub(overhead)));
        }
        if let TailProbe::Due(_) = self.tail_probe {
            self.tail_probe = TailProbe::None;
        }
        Ok(())
    }

    /// The next frame or datagram; the two kinds take turns. The error comes after them all.
    pub fn next_inbound(&mut self) -> Option<Result<Inbound, Closed>> {
        if std::mem::take(&mut self.datagram_first)
            && let Some(datagram) = self.next_datagram()
        {
            return Some(Ok(Inbound::Datagram(datagram)));
        }
        match self.readers.next_frame(&mut self.quic, self.session) {
            Ok(Some(frame)) => {
                self.datagram_first = true;
                Some(Ok(Inbound::Frame(frame)))
            }
            Ok(None) => match self.next_datagram() {
                Some(datagram) => Some(Ok(Inbound::Datagram(datagram))),
                None => self.ended().map(Err),
            },
            Err(violation) => {
                self.close(violation.clone());
                Some(Err(violation))
            }
        }
    }

    pub fn next_datagram(&mut self) -> Option<Bytes> {
        let mut datagrams = self.quic.datagrams();
        match self.session {
            Some(session) => {
                std::iter::from_fn(|| datagrams.recv()).find_map(|it| session.unwrap(it))
            }
            None => datagrams.recv(),
        }
    }

    /// Why it has ended for its owner, if it has.
    pub fn ended(&self) -> Option<Closed> {
        self.has_ended.then(|| self.close_reason.clone())?
    }

    /// Returns `closed`, or the earlier reason. A session's own task then tells the browser.
    pub fn close(&mut self, closed: Closed) -> Closed {
        if let Some(error) = &self.error {
            return self.explain(error);
        }
        let closed = self.end(closed);
        if self.session.is_none() {
            self.close_quic(closed.code(), closed.message.as_bytes());
        }
        closed
    }

    /// Ends it for its owner. Returns `closed`, or the earlier reason.
    pub fn end(&mut self, closed: Closed) -> Closed {
        (self.has_ended, self.has_input, self.has_changed) = (true, true, true);
        self.writers = LaneWriters::default();
        self.close_reason.get_or_insert(closed).clone()
    }

    pub fn close_quic(&mut self, code: VarInt, message: &[u8]) {
        (self.quic).close(now(), code, Bytes::copy_from_slice(message));
        self.lose(ConnectionError::LocallyClosed);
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

    fn check_open(&self) -> Result<(), Closed> {
        match &self.error {
            Some(error) => Err(self.explain(error)),
            None => self.close_reason.clone().map_or(Ok(()), Err),
        }
    }

    fn explain(&self, error: &ConnectionError) -> Closed {
        (self.close_reason.clone()).unwrap_or_else(|| Closed::from_error(error))
    }

    fn lose(&mut self, error: ConnectionError) {
        // A session's own task ends it, since the browser's last bytes may say why.
        if self.session.is_none() {
            self.end(Closed::from_error(&error));
        }
        self.error.get_or_insert(error);
        self.has_changed = true;
    }

    fn handle_events(&mut self) {
        while let Some(event) = self.quic.poll() {
            match event {
                Event::DatagramReceived => self.has_datagrams = true,
                Event::Stream(StreamEvent::Opened { .. } | StreamEvent::Readable { .. }) => {
                    (self.readers.are_readable, self.has_input) = (true, true);
                    self.has_changed = true;
                }
                Event::Stream(_) => {
                    self.has_changed = true;
                    if let Err(closed) = self.writers.write(&mut self.quic) {
                        self.close(closed);
                    }
                }
                Event::Connected => (self.is_connected, self.has_changed) = (true, true),
                Event::ConnectionLost { reason } => self.lose(reason),
                Event::HandshakeDataReady | Event::DatagramsUnblocked => {}
            }
        }
    }
}

/// A gateway waits for the next tick, whose state packet does as well as a probe.
fn tail_probe_delay(side: Side) -> Duration {
    Duration::from_millis(match side {
        Side::Client => 25,
        Side::Server => 60,
    })
}
