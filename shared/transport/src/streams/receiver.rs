use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes, BytesMut};
use evershard_protocol::proto::game::CloseReason;
use quinn::{ReadError, RecvStream};

use super::{Sender, lanes::HEADER_BYTES};
use crate::{
    Closed, Inbound,
    config::frame_limit,
    webtransport::{Purpose, Session},
};

/// The most that is taken from a stream at once. The rest stays under QUIC's flow control.
const READ_AHEAD: usize = 4 << 10;

pub struct Receiver {
    sender: Arc<Sender>,
    lanes: Readers,
    datagram_first: bool,
}

impl Receiver {
    pub fn new(sender: Arc<Sender>) -> Self {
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
                // If it fails, the session ends too, and knows better why.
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
            // Seen before the lanes are read, so that nothing can arrive between them and it.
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
    session: Option<Arc<Session>>,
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
                        session.keep(self.open.remove(index).map(|reader| reader.stream));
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
        // One that has said nothing yet may be HTTP/3's, and the session has its close to send.
        if let Some(session) = &self.session {
            session.keep(self.open.drain(..).map(|reader| reader.stream));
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
    fn poll_purpose(&mut self, cx: &mut Context, session: &Session) -> Poll<Purpose> {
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
                    let closed =
                        Closed::new(CloseReason::ProtocolViolation, "a lane was cut short");
                    return Poll::Ready(Err(closed));
                }
            }
        }
    }
}

/// Takes the first frame off the bytes of a lane, if they hold all of it.
pub fn take_frame(buffer: &mut BytesMut, limit: usize) -> Result<Option<Bytes>, Closed> {
    let Some((&header, rest)) = buffer.split_first_chunk::<HEADER_BYTES>() else {
        return Ok(None);
    };
    let size = u32::from_be_bytes(header) as usize;
    if size > limit {
        return Err(Closed::oversize(size, limit));
    }
    if rest.len() < size {
        return Ok(None);
    }
    buffer.advance(HEADER_BYTES);
    let frame = buffer.split_to(size).freeze();
    if size > READ_AHEAD {
        // Lets the large buffer go with the frame.
        *buffer = BytesMut::from(&buffer[..]);
    }
    Ok(Some(frame))
}
