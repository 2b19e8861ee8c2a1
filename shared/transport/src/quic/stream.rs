//! A QUIC stream that is no lane, for HTTP/3's part in a WebTransport session.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use quinn_proto::{ConnectionError, StreamId, Streams, WriteError};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{Peer, readers::read_chunk, state::QuicState};

#[derive(Clone)]
pub struct Stream {
    pub peer: Arc<Peer>,
    pub id: StreamId,
}

impl Stream {
    /// Waits until `pick` opens or accepts one.
    pub async fn wait_for(
        peer: &Arc<Peer>,
        pick: impl Fn(Streams) -> Option<StreamId>,
    ) -> Result<Self, ConnectionError> {
        let picked = peer.wait_for(|state| match &state.error {
            Some(error) => Some(Err(error.clone())),
            None => pick(state.quic.streams()).map(Ok),
        });
        let (id, peer) = (picked.await?, peer.clone());
        Ok(Self { peer, id })
    }

    /// Waits until the peer has acknowledged its end, or has refused the rest.
    pub async fn delivered(&self) {
        let is_delivered =
            |state: &mut QuicState| state.quic.send_stream(self.id).stopped() != Ok(None);
        (self.peer)
            .wait_for(|state| is_delivered(state).then_some(()))
            .await;
    }

    /// Once the connection has ended, waiting is an error.
    fn poll<T>(
        &self,
        cx: &Context,
        attempt: impl FnOnce(&mut QuicState) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let result = self
            .peer
            .poll(cx, |state| match (attempt(state), &state.error) {
                (Poll::Pending, Some(error)) => Poll::Ready(Err(io::Error::other(error.clone()))),
                (result, _) => result,
            });
        if result.is_ready() {
            self.peer.change(|_| ());
        }
        result
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.poll(cx, |state| {
            read_chunk(&mut state.quic, self.id, buffer.remaining(), &mut false)
                .map_ok(|chunk| buffer.put_slice(&chunk.unwrap_or_default()))
                .map_err(io::Error::other)
        })
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, |state| {
            match state.quic.send_stream(self.id).write(bytes) {
                Err(WriteError::Blocked) => Poll::Pending,
                written => Poll::Ready(written.map_err(io::Error::other)),
            }
        })
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.poll(cx, |state| {
            Poll::Ready((state.quic.send_stream(self.id).finish()).map_err(io::Error::other))
        })
    }
}
