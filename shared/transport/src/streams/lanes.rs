//! The sending side of a connection's lanes.

use std::{
    pin::Pin,
    task::{Context, Poll, Waker},
};

use bytes::{Buf, BufMut, BytesMut};
use evershard_protocol::proto::game::CloseReason;
use futures_util::FutureExt;
use quinn::SendStream;

use crate::{Closed, LANES, config::MAX_BACKLOG};

/// The size of the length before each frame.
pub const HEADER_BYTES: usize = 4;
/// A larger buffer is freed once it is empty.
const KEPT_BUFFER: usize = 2 << 10;

/// Streams, and the bytes that QUIC's flow control has not let into them yet.
#[derive(Default)]
pub struct Lanes([Option<Lane>; LANES as usize]);

struct Lane {
    stream: SendStream,
    backlog: BytesMut,
    /// Whether the buffer has grown past `KEPT_BUFFER`.
    grown: bool,
}

impl Lanes {
    /// Writes what it can of a frame at once, and keeps the rest. `waker` is woken when more
    /// can be written. A lane's stream begins with `preface`.
    pub fn push(
        &mut self,
        quic: &quinn::Connection,
        preface: &[u8],
        lane: u8,
        frame: &[u8],
        waker: &Waker,
    ) -> Result<(), Closed> {
        if self.backlog() + HEADER_BYTES + frame.len() > MAX_BACKLOG {
            return Err(Closed::overflowed());
        }
        let lane = match &mut self.0[usize::from(lane)] {
            Some(open) => open,
            unopened => unopened.insert(Lane::open(quic, preface, lane)?),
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
        let finish = |lane: &mut Lane| {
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

impl Lane {
    fn open(quic: &quinn::Connection, preface: &[u8], lane: u8) -> Result<Self, Closed> {
        let stream = quic.open_uni().now_or_never().ok_or_else(|| {
            let message = format!("each end must allow {LANES} unidirectional streams");
            Closed::new(CloseReason::ProtocolViolation, message)
        })?;
        let stream = stream.map_err(|error| Closed::from_error(&error))?;
        // It fails only if the stream has ended, which the first write finds out too.
        let _ = stream.set_priority(-i32::from(lane));
        Ok(Self {
            stream,
            backlog: BytesMut::from(preface),
            grown: false,
        })
    }

    fn write(&mut self, cx: &mut Context) -> Result<(), Closed> {
        while !self.backlog.is_empty() {
            let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write(cx, &self.backlog)
            else {
                return Ok(());
            };
            self.backlog.advance(written.map_err(|error| {
                let message = format!("a lane broke: {error}");
                Closed::new(CloseReason::ProtocolViolation, message)
            })?);
        }
        if std::mem::take(&mut self.grown) {
            self.backlog = BytesMut::new();
        }
        Ok(())
    }
}
