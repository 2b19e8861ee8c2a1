//! Carries a link's frames over a QUIC stream. Each follows its length: 4 bytes, big-endian.

use std::{io, time::Duration};

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt, future::BoxFuture};
use quinn::{RecvStream, SendStream};
use tokio::{io::AsyncWriteExt, sync::mpsc, time::sleep};
use tokio_util::{
    codec::{FramedRead, FramedWrite, LengthDelimitedCodec},
    sync::CancellationToken,
};
use tracing::{debug, error};

use crate::link::{Link, MAX_FRAME, Service};

/// A stream costs less than half as much in writes of this size as in small ones.
const BUFFER_BYTES: usize = 64 << 10;
const BATCH_FRAMES: usize = 256;
/// How long the frames that were sent before a link broke have to arrive.
const LINGER: Duration = Duration::from_secs(2);

/// Completes once the peer's machine says that nothing listens at its port.
pub type Refused = BoxFuture<'static, ()>;

/// Our end of the link that a stream stands for. The connection closes when the link breaks,
/// and the link breaks when `refused` completes.
pub fn link(service: Service, (send, receive): (SendStream, RecvStream), refused: Refused) -> Link {
    let (ours, wire) = Link::pair(service);
    tokio::spawn(async move {
        let broken = CancellationToken::new();
        let reading = async {
            tokio::select! {
                biased;
                () = broken.cancelled() => {}
                () = wire.sender.closed() => {}
                Err(error) = read(receive, &wire.sender) => debug!(%error, "a link ended"),
                () = refused => debug!("a link ended, since its peer's port is closed"),
            }
            drop(wire.sender);
            broken.cancel();
        };
        // A failed write leaves the reader to deliver what has arrived, and to end by itself.
        let writing = async {
            let delivered_or_refused = send.stopped();
            tokio::select! {
                biased;
                _ = delivered_or_refused => {}
                () = async { broken.cancelled().await; sleep(LINGER).await } => {}
                Err(_) = write(send, wire.receiver, &broken) => {}
            }
        };
        tokio::join!(biased; reading, writing);
    });
    ours
}

fn codec() -> LengthDelimitedCodec {
    (LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME)).new_codec()
}

async fn read(stream: RecvStream, frames: &mpsc::Sender<Bytes>) -> io::Result<()> {
    let mut stream = FramedRead::with_capacity(stream, codec(), BUFFER_BYTES);
    while let Some(frame) = stream.next().await {
        // A copy, or a small frame that is kept would keep the whole buffer in memory.
        let frame = Bytes::copy_from_slice(&frame?);
        frames.send(frame).await.map_err(io::Error::other)?;
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

/// Writes until no frame is left to come, and then ends the stream and breaks the link.
async fn write(
    stream: SendStream,
    mut frames: mpsc::Receiver<Bytes>,
    broken: &CancellationToken,
) -> io::Result<()> {
    let mut stream = FramedWrite::new(stream, codec());
    stream.set_backpressure_boundary(BUFFER_BYTES);
    let mut batch = Vec::new();
    loop {
        tokio::select! {
            biased;
            () = broken.cancelled(), if !frames.is_closed() => frames.close(),
            count = frames.recv_many(&mut batch, BATCH_FRAMES) => if count == 0 { break },
        }
        for frame in batch.drain(..) {
            if frame.len() > MAX_FRAME {
                error!(bytes = frame.len(), "a frame is too large for a link");
                broken.cancel();
            }
            stream.feed(frame).await?;
        }
        SinkExt::<Bytes>::flush(&mut stream).await?;
    }
    broken.cancel();
    stream.into_inner().shutdown().await
}
