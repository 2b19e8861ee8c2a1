use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::pin,
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes, BytesMut};
use quinn::{ReadError, RecvStream};

use super::{Closed, Connection, lanes::HEADER_BYTES};
use crate::proto::game::CloseReason;

/// The most that is taken from a stream at once. The rest stays under QUIC's flow control.
const READ_AHEAD: usize = 4 << 10;

/// Something from the peer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Inbound {
    /// Reliable, and in order with the others of its lane.
    Frame(Bytes),
    /// Unreliable.
    Datagram(Bytes),
}

/// The receiving half of a connection. A peer whose frames are not read has to wait.
pub struct Inbox {
    connection: Connection,
    lanes: Readers,
    datagram_first: bool,
}

impl Inbox {
    pub(super) fn new(connection: Connection, frame_limit: usize) -> Self {
        Self {
            connection,
            lanes: Readers {
                open: VecDeque::new(),
                frame_limit,
            },
            datagram_first: false,
        }
    }

    /// The next frame or datagram; the two kinds take turns, and so do lanes. The error comes
    /// after every frame that arrived before the connection ended. Cancel-safe.
    pub async fn recv(&mut self) -> Result<Inbound, Closed> {
        // quinn never yields while it has data, and one peer must not keep the thread.
        tokio::task::coop::consume_budget().await;
        let quic = self.connection.quic();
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
                    self.connection.close(violation.clone());
                    return Poll::Ready(Err(violation));
                }
                Poll::Pending => {}
            }
            datagram.set(quic.read_datagram());
            match (ready!(datagram.as_mut().poll(cx)), ended) {
                (Ok(datagram), _) => Poll::Ready(Ok(Inbound::Datagram(datagram))),
                (Err(_), Some(error)) => Poll::Ready(Err(self.connection.explain(&error))),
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
}

impl Readers {
    fn add(&mut self, stream: RecvStream) {
        let buffer = BytesMut::new();
        self.open.push_back(Reader { stream, buffer });
    }

    fn poll_frame(&mut self, cx: &mut Context) -> Poll<Result<Bytes, Closed>> {
        let mut index = 0;
        while let Some(reader) = self.open.get_mut(index) {
            match reader.poll_frame(cx, self.frame_limit)? {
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

struct Reader {
    stream: RecvStream,
    buffer: BytesMut,
}

impl Reader {
    /// `None` once the lane has ended.
    fn poll_frame(
        &mut self,
        cx: &mut Context,
        limit: usize,
    ) -> Poll<Result<Option<Bytes>, Closed>> {
        let violation = |message| Err(Closed::new(CloseReason::ProtocolViolation, message));
        loop {
            if let Some((&header, rest)) = self.buffer.split_first_chunk::<HEADER_BYTES>() {
                let size = u32::from_be_bytes(header) as usize;
                if size > limit {
                    let message = format!("a frame of {size} bytes is over the limit of {limit}");
                    return Poll::Ready(violation(message));
                }
                if rest.len() >= size {
                    self.buffer.advance(HEADER_BYTES);
                    let frame = self.buffer.split_to(size).freeze();
                    if size > READ_AHEAD {
                        // Lets the large buffer go with the frame.
                        self.buffer = BytesMut::from(&self.buffer[..]);
                    }
                    return Poll::Ready(Ok(Some(frame)));
                }
            }
            match ready!(pin!(self.stream.read_chunk(READ_AHEAD, true)).poll(cx)) {
                Ok(Some(chunk)) => self.buffer.extend_from_slice(&chunk.bytes),
                Ok(None) if self.buffer.is_empty() => return Poll::Ready(Ok(None)),
                Err(ReadError::ConnectionLost(_)) => return Poll::Ready(Ok(None)),
                Ok(None) | Err(_) => return Poll::Ready(violation("a lane was cut short".into())),
            }
        }
    }
}
