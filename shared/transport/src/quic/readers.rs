//! The receiving side of a connection's lanes.

use std::{
    collections::VecDeque,
    task::{Poll, ready},
};

use bytes::{Bytes, BytesMut};
use quinn_proto::{Connection, Dir, ReadError, StreamId};
use tokio_util::codec::{Decoder, LengthDelimitedCodec};

use super::{
    session::{Purpose, WebTransportSession},
    writers::HEADER_BYTES,
};
use crate::{Closed, config::frame_limit};

/// The most that is taken from a stream at once. The rest stays under QUIC's flow control.
const READ_AHEAD: usize = 4 << 10;

#[derive(Default)]
pub struct LaneReaders {
    /// The one that gave a frame last is at the back.
    open: VecDeque<LaneReader>,
    /// Whether a stream may have more than when they were last all read.
    pub are_readable: bool,
    /// Whether reading has given QUIC something to send: more room, or an acknowledgement.
    pub should_transmit: bool,
}

struct LaneReader {
    stream: StreamId,
    buffer: BytesMut,
    /// In a session, a stream first has to say so.
    is_lane: bool,
}

impl LaneReaders {
    /// The next whole frame. Lanes take turns.
    pub fn next_frame(
        &mut self,
        quic: &mut Connection,
        session: Option<WebTransportSession>,
    ) -> Result<Option<Bytes>, Closed> {
        if !self.are_readable {
            return Ok(None);
        }
        while let Some(stream) = quic.streams().accept(Dir::Uni) {
            self.open.push_back(LaneReader {
                stream,
                buffer: BytesMut::new(),
                is_lane: session.is_none(),
            });
        }
        let mut index = 0;
        while let Some(reader) = self.open.get_mut(index) {
            match reader.poll_frame(quic, session, &mut self.should_transmit)? {
                Poll::Ready(Some(frame)) => {
                    self.open.rotate_left(index + 1);
                    return Ok(Some(frame));
                }
                Poll::Ready(None) => {
                    self.open.remove(index);
                    // A peer that is finishing waits for the acknowledgement, which this brings on.
                    quic.ping();
                    self.should_transmit = true;
                }
                Poll::Pending => index += 1,
            }
        }
        self.are_readable = false;
        Ok(None)
    }
}

impl LaneReader {
    /// `None` once the stream has ended, or has turned out to be no lane.
    fn poll_frame(
        &mut self,
        quic: &mut Connection,
        session: Option<WebTransportSession>,
        should_transmit: &mut bool,
    ) -> Poll<Result<Option<Bytes>, Closed>> {
        loop {
            if let Some(session) = session.filter(|_| !self.is_lane) {
                match session.take_preface(&mut self.buffer) {
                    Some(Purpose::Lane) => self.is_lane = true,
                    // It stays unread, since stopping it would end the connection. The peer's
                    // stream limit bounds how many there are.
                    Some(Purpose::Http3) => return Poll::Ready(Ok(None)),
                    Some(Purpose::Unknown) => {
                        let _ = quic.recv_stream(self.stream).stop(0_u32.into());
                        return Poll::Ready(Ok(None));
                    }
                    None => {}
                }
            }
            if self.is_lane
                && let Some(frame) = take_frame(&mut self.buffer, frame_limit(quic.side()))?
            {
                return Poll::Ready(Ok(Some(frame)));
            }
            match ready!(read_chunk(quic, self.stream, READ_AHEAD, should_transmit)) {
                Ok(Some(chunk)) => self.buffer.extend_from_slice(&chunk),
                Ok(None) if self.buffer.is_empty() || !self.is_lane => {
                    return Poll::Ready(Ok(None));
                }
                // A browser resets its streams as it closes a session.
                Err(_) if session.is_some() => return Poll::Ready(Ok(None)),
                Ok(None) | Err(_) => {
                    return Poll::Ready(Err(Closed::violation("a lane was cut short")));
                }
            }
        }
    }
}

/// Up to `limit` bytes of a stream, or `None` at its end.
pub fn read_chunk(
    quic: &mut Connection,
    stream: StreamId,
    limit: usize,
    should_transmit: &mut bool,
) -> Poll<Result<Option<Bytes>, ReadError>> {
    let mut stream = quic.recv_stream(stream);
    let Ok(mut chunks) = stream.read(true) else {
        return Poll::Ready(Ok(None));
    };
    let chunk = chunks.next(limit);
    *should_transmit |= chunks.finalize().should_transmit();
    match chunk {
        Err(ReadError::Blocked) => Poll::Pending,
        chunk => Poll::Ready(chunk.map(|chunk| Some(chunk?.bytes))),
    }
}

/// Takes the first frame off the bytes of a lane, if they hold all of it.
pub fn take_frame(buffer: &mut BytesMut, limit: usize) -> Result<Option<Bytes>, Closed> {
    // The length stays in the buffer until its frame is whole, so the codec need not be kept.
    let mut codec = LengthDelimitedCodec::builder()
        .max_frame_length(limit)
        .num_skip(0)
        .length_adjustment(HEADER_BYTES as isize)
        .new_codec();
    let frame = codec.decode(buffer).map_err(|_| Closed::oversize(limit))?;
    if frame.as_ref().is_some_and(|frame| frame.len() > READ_AHEAD) {
        // Lets the large buffer go with the frame.
        *buffer = BytesMut::from(&buffer[..]);
    }
    Ok(frame.map(|frame| frame.freeze().slice(HEADER_BYTES..)))
}
