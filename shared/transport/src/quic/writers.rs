//! The sending side of a connection's lanes.

use bytes::{Buf, BufMut, BytesMut};
use quinn_proto::{Connection, Dir, StreamId, WriteError};

use super::session::WebTransportSession;
use crate::{Closed, LANES, config::MAX_BACKLOG};

/// The size of the length before each frame.
pub const HEADER_BYTES: usize = 4;
/// A larger buffer is freed once it is empty.
const KEPT_BUFFER: usize = 2 << 10;

/// Streams, and the bytes that QUIC's flow control has not let into them yet.
#[derive(Default)]
pub struct LaneWriters {
    lanes: Box<[Option<LaneWriter>; LANES as usize]>,
    /// How many bytes are waiting.
    pub backlog: usize,
    /// Whether any have gone into a stream since this was last cleared.
    pub has_written: bool,
}

struct LaneWriter {
    stream: StreamId,
    waiting: BytesMut,
    /// Whether the buffer has grown past `KEPT_BUFFER`.
    grown: bool,
}

impl LaneWriters {
    /// Writes what it can of a frame at once, and keeps the rest.
    pub fn push(
        &mut self,
        quic: &mut Connection,
        session: Option<WebTransportSession>,
        lane: u8,
        frame: &[u8],
    ) -> Result<(), Closed> {
        if self.backlog + HEADER_BYTES + frame.len() > MAX_BACKLOG {
            return Err(Closed::overflowed());
        }
        let writer = match &mut self.lanes[usize::from(lane)] {
            Some(open) => open,
            unopened => {
                let opened = LaneWriter::open(quic, session, lane)?;
                self.backlog += opened.waiting.len();
                unopened.insert(opened)
            }
        };
        writer.waiting.put_u32(frame.len() as u32);
        writer.waiting.put_slice(frame);
        writer.grown |= writer.waiting.len() > KEPT_BUFFER;
        let written = writer.write(quic)?;
        self.backlog = self.backlog + HEADER_BYTES + frame.len() - written;
        self.has_written |= written > 0;
        Ok(())
    }

    /// Writes what it can, lower lanes first.
    pub fn write(&mut self, quic: &mut Connection) -> Result<(), Closed> {
        for lane in self.lanes.iter_mut().flatten() {
            let written = lane.write(quic)?;
            self.backlog -= written;
            self.has_written |= written > 0;
        }
        Ok(())
    }

    /// Ends every stream.
    pub fn finish(&self, quic: &mut Connection) {
        for lane in self.lanes.iter().flatten() {
            // It fails only if the stream has ended already.
            let _ = quic.send_stream(lane.stream).finish();
        }
    }

    /// Whether the peer has acknowledged the end of every stream, or has refused the rest.
    pub fn are_delivered(&self, quic: &mut Connection) -> bool {
        let mut lanes = self.lanes.iter().flatten();
        lanes.all(|lane| quic.send_stream(lane.stream).stopped() != Ok(None))
    }
}

impl LaneWriter {
    fn open(
        quic: &mut Connection,
        session: Option<WebTransportSession>,
        lane: u8,
    ) -> Result<Self, Closed> {
        let stream = quic.streams().open(Dir::Uni).ok_or_else(|| {
            Closed::violation(format!(
                "each end must allow {LANES} unidirectional streams"
            ))
        })?;
        // It fails only if the stream has ended, which the first write finds out too.
        let _ = quic.send_stream(stream).set_priority(-i32::from(lane));
        Ok(Self {
            stream,
            waiting: session.map(|it| it.lane_preface()).unwrap_or_default(),
            grown: false,
        })
    }

    /// Returns how many bytes the stream took.
    fn write(&mut self, quic: &mut Connection) -> Result<usize, Closed> {
        let before = self.waiting.len();
        while !self.waiting.is_empty() {
            match quic.send_stream(self.stream).write(&self.waiting) {
                Ok(written) => self.waiting.advance(written),
                Err(WriteError::Blocked) => return Ok(before - self.waiting.len()),
                Err(error) => return Err(Closed::violation(format!("a lane broke: {error}"))),
            }
        }
        if std::mem::take(&mut self.grown) {
            self.waiting = BytesMut::new();
        }
        Ok(before)
    }
}
