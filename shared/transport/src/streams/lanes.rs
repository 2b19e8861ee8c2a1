//! The sending side of a connection's lanes.

use std::{
    pin::Pin,
    task::{Context, Poll, Waker},
};

use bytes::{Buf, BufMut, BytesMut};
use futures_util::FutureExt;
use quinn::SendStream;

use super::WebTransportSession;
use crate::{Closed, LANES, config::MAX_BACKLOG};

/// The size of the length before each frame.
pub const HEADER_BYTES: usize = 4;
/// A larger buffer is freed once it is empty.
const KEPT_BUFFER: usize = 2 << 10;

/// Streams, and the bytes that QUIC's flow control has not let into them yet.
#[derive(Default)]
pub struct LaneWriters([Option<LaneWriter>; LANES as usize]);

struct LaneWriter {
    stream: SendStream,
    backlog: BytesMut,
    /// Whether the buffer has grown past `KEPT_BUFFER`.
    grown: bool,
}

impl LaneWriters {
    /// Writes what it can of a frame at once, and keeps the rest. `waker` is woken when more
    /// can be written.
    pub fn push(
        &mut self,
        quic: &quinn::Connection,
        session: Option<&WebTransportSession>,
        lane: u8,
        frame: &[u8],
        waker: &Waker,
    ) -> Result<(), Closed> {
        if self.backlog() + HEADER_BYTES + frame.len() > MAX_BACKLOG {
            return Err(Closed::overflowed());
        }
        let lane = match &mut self.0[usize::from(lane)] {
            Some(open) => open,
            unopened => unopened.insert(LaneWriter::open(quic, session, lane)?),
        };
        lane.backlog.put_u32(frame.len() as u32);
        lane.backlog.put_slice(frame);
        lane.grown |= lane.backlog.len() > KEPT_BUFFER;
        lane.write(&mut Context::from_waker(waker))
    }

    /// Writes what it can, lower lanes first.
    pub fn write(&mut self, cx: &mut Context) -> Result<(), Closed> {
        let mut open = self.0.iter_mut().flatten();
        open.try_for_each(|lane| lane.write(cx))
    }

    /// How many bytes are waiting.
    pub fn backlog(&self) -> usize {
        self.0.iter().flatten().map(|lane| lane.backlog.len()).sum()
    }

    /// Ends every stream. The future is ready once the peer has acknowledged them all.
    pub fn finish(&mut self) -> impl Future<Output = ()> + use<> {
        let finish = |lane: &mut LaneWriter| {
            // It fails only if the stream has ended already.
            let _ = lane.stream.finish();
            lane.stream.stopped()
        };
        let acknowledgements: Vec<_> = self.0.iter_mut().flatten().map(finish).collect();
        async {
            for acknowledged in acknowledgements {
                let _ = acknowledged.await;
            }
        }
    }
}

impl LaneWriter {
    fn open(
        quic: &quinn::Connection,
        session: Option<&WebTransportSession>,
        lane: u8,
    ) -> Result<Self, Closed> {
        let stream = quic.open_uni().now_or_never().ok_or_else(|| {
            Closed::violation(format!(
                "each end must allow {LANES} unidirectional streams"
            ))
        })?;
        let stream = stream.map_err(|error| Closed::from_error(&error))?;
        // It fails only if the stream has ended, which the first write finds out too.
        let _ = stream.set_priority(-i32::from(lane));
        Ok(Self {
            stream,
            backlog: session.map(|it| it.lane_preface()).unwrap_or_default(),
            grown: false,
        })
    }

    fn write(&mut self, cx: &mut Context) -> Result<(), Closed> {
        while !self.backlog.is_empty() {
            let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write(cx, &self.backlog)
            else {
                return Ok(());
            };
            self.backlog.advance(
                written.map_err(|error| Closed::violation(format!("a lane broke: {error}")))?,
            );
        }
        if std::mem::take(&mut self.grown) {
            self.backlog = BytesMut::new();
        }
        Ok(())
    }
}
