use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::{Bytes, BytesMut};
use quinn::{ReadError, RecvStream};
use tokio_util::codec::{Decoder, LengthDelimitedCodec};

use super::{QuicSender, WebTransportSession, lanes::HEADER_BYTES, session::Purpose};
use crate::{Closed, Inbound, Sender, config::frame_limit};

/// The most that is taken from a stream at once. The rest stays under QUIC's flow control.
const READ_AHEAD: usize = 4 << 10;

pub struct QuicReceiver {
    sender: Arc<QuicSender>,
    lanes: Readers,
    datagram_first: bool,
}

impl QuicReceiver {
    pub fn new(sender: Arc<QuicSender>) -> Self {
        Self {
            lanes: Readers {
                open: VecDeque::new(),
                frame_limit: frame_limit(sender.quic.side()),
                session: sender.session.clone(),
            },
            sender,
            datagram_first: false,
        }
    }

    /// Cancel-safe.
    pub async fn recv(&mut self) -> Result<Inbound, Closed> {
        if self.sender.session.is_none() {
            return self.recv_raw().await;
        }
        // Boxed, so that the tasks of raw connections need no room for it.
        Box::pin(self.recv_in_session()).await
    }

    async fn recv_in_session(&mut self) -> Result<Inbound, Closed> {
        let sender = self.sender.clone();
        let session = sender.session.as_deref().expect("the caller checked");
        loop {
            let inbound = tokio::select! {
                biased;
                // On an error the session ends too, and has the more exact reason.
                Ok(inbound) = self.recv_raw() => inbound,
                closed = sender.closed() => return Err(closed),
            };
            let Inbound::Datagram(datagram) = inbound else {
                return Ok(inbound);
            };
            match session.unwrap(datagram) {
                Some(datagram) => return Ok(Inbound::Datagram(datagram)),
                None => tokio::task::coop::consume_budget().await,
            }
        }
    }

    /// Lanes take turns. A datagram is as QUIC carried it.
    async fn recv_raw(&mut self) -> Result<Inbound, Closed> {
        let quic = &self.sender.quic;
        let mut datagram = pin!(quic.read_datagram());
        let mut stream = pin!(quic.accept_uni());
        let inbound = poll_fn(|cx| {
            if self.datagram_first
                && let Poll::Ready(datagram) = datagram.as_mut().poll(cx)
                && let Ok(datagram) = datagram
            {
                return Poll::Ready(Ok(Inbound::Datagram(datagram)));
            }
            // The end is checked before the lanes are read, so that no last frame is missed.
            let ended = loop {
                match stream.as_mut().poll(cx) {
                    Poll::Ready(Ok(opened)) => self.lanes.add(opened),
                    Poll::Ready(Err(error)) => break Some(error),
                    Poll::Pending => break None,
                }
                stream.set(quic.accept_uni());
            };
            match self.lanes.poll_frame(cx) {
                Poll::Ready(Ok(frame)) => return Poll::Ready(Ok(Inbound::Frame(frame))),
                Poll::Ready(Err(violation)) => {
                    self.sender.close(violation.clone());
                    return Poll::Ready(Err(violation));
                }
                Poll::Pending => {}
            }
            datagram.set(quic.read_datagram());
            match (ready!(datagram.as_mut().poll(cx)), ended) {
                (Ok(datagram), _) => Poll::Ready(Ok(Inbound::Datagram(datagram))),
                (Err(_), Some(error)) => Poll::Ready(Err(self.sender.explain(&error))),
                // It ended just now, which has woken this task for a last look at the lanes.
                (Err(_), None) => Poll::Pending,
            }
        })
        .await?;
        self.datagram_first = matches!(inbound, Inbound::Frame(_));
        Ok(inbound)
    }
}

struct Readers {
    /// The one that gave a frame last is at the back.
    open: VecDeque<Reader>,
    frame_limit: usize,
    session: Option<Arc<WebTransportSession>>,
}

impl Readers {
    fn add(&mut self, stream: RecvStream) {
        self.open.push_back(Reader {
            stream,
            buffer: BytesMut::new(),
            is_lane: self.session.is_none(),
        });
    }

    fn poll_frame(&mut self, cx: &mut Context) -> Poll<Result<Bytes, Closed>> {
        let mut index = 0;
        while let Some(reader) = self.open.get_mut(index) {
            if let Some(session) = self.session.as_ref().filter(|_| !reader.is_lane) {
                match reader.poll_purpose(cx, session) {
                    Poll::Ready(Purpose::Lane) => reader.is_lane = true,
                    Poll::Ready(Purpose::Http3) => {
                        let stream = self.open.remove(index).map(|reader| reader.stream);
                        session.kept.lock().extend(stream);
                    }
                    Poll::Ready(Purpose::Unknown) => drop(self.open.remove(index)),
                    Poll::Pending => index += 1,
                }
                continue;
            }
            match reader.poll_frame(cx, self.frame_limit, self.session.is_some())? {
                Poll::Ready(Some(frame)) => {
                    self.open.rotate_left(index + 1);
                    return Poll::Ready(Ok(frame));
                }
                Poll::Ready(None) => drop(self.open.remove(index)),
                Poll::Pending => index += 1,
            }
        }
        Poll::Pending
    }
}

impl Drop for Readers {
    fn drop(&mut self) {
        // A stream without a preface yet may be HTTP/3's. Dropping it would end the connection
        // before the session has sent its close.
        if let Some(session) = &self.session {
            let streams = self.open.drain(..).map(|reader| reader.stream);
            session.kept.lock().extend(streams);
        }
    }
}

struct Reader {
    stream: RecvStream,
    buffer: BytesMut,
    /// In a session, a stream first has to say so.
    is_lane: bool,
}

impl Reader {
    fn poll_purpose(&mut self, cx: &mut Context, session: &WebTransportSession) -> Poll<Purpose> {
        loop {
            if let Some(purpose) = session.take_preface(&mut self.buffer) {
                return Poll::Ready(purpose);
            }
            match ready!(pin!(self.stream.read_chunk(READ_AHEAD, true)).poll(cx)) {
                Ok(Some(chunk)) => self.buffer.extend_from_slice(&chunk.bytes),
                Ok(None) | Err(_) => return Poll::Ready(Purpose::Unknown),
            }
        }
    }

    /// `None` once the lane has ended.
    fn poll_frame(
        &mut self,
        cx: &mut Context,
        limit: usize,
        in_session: bool,
    ) -> Poll<Result<Option<Bytes>, Closed>> {
        loop {
            if let Some(frame) = take_frame(&mut self.buffer, limit)? {
                return Poll::Ready(Ok(Some(frame)));
            }
            match ready!(pin!(self.stream.read_chunk(READ_AHEAD, true)).poll(cx)) {
                Ok(Some(chunk)) => self.buffer.extend_from_slice(&chunk.bytes),
                Ok(None) if self.buffer.is_empty() => return Poll::Ready(Ok(None)),
                Err(ReadError::ConnectionLost(_)) => return Poll::Ready(Ok(None)),
                // A browser resets its streams as it closes a session.
                Err(ReadError::Reset(_)) if in_session => return Poll::Ready(Ok(None)),
                Ok(None) | Err(_) => {
                    return Poll::Ready(Err(Closed::violation("a lane was cut short")));
                }
            }
        }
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
