//! Carries a link's frames over a QUIC stream. Each follows its length: 4 bytes, big-endian.

use std::{io, time::Duration};

use bytes::Bytes;
use quinn::{RecvStream, SendStream};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader, BufWriter},
    sync::mpsc,
    time::sleep,
};
use tokio_util::sync::CancellationToken;
use tracing::{debug, error};

use crate::link::{Link, MAX_FRAME, Service};

/// A stream costs less than half as much in writes of this size as in small ones.
const BUFFER_BYTES: usize = 64 << 10;
const BATCH_FRAMES: usize = 256;
/// How long the frames that were sent before a link broke have to arrive.
const LINGER: Duration = Duration::from_secs(2);

/// Our end of the link that a stream stands for. The connection closes when the link breaks.
pub fn link(service: Service, (send, receive): (SendStream, RecvStream)) -> Link {
    let (ours, wire) = Link::pair(service);
    tokio::spawn(async move {
        let broken = CancellationToken::new();
        let reading = async {
            tokio::select! {
                biased;
                () = broken.cancelled() => {}
                () = wire.sender.closed() => {}
                Err(error) = read(receive, &wire.sender) => debug!(%error, "a link ended"),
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

async fn read(stream: RecvStream, frames: &mpsc::Sender<Bytes>) -> io::Result<()> {
    let mut stream = BufReader::with_capacity(BUFFER_BYTES, stream);
    loop {
        let length = checked(stream.read_u32().await? as usize)?;
        let mut frame = vec![0; length as usize];
        stream.read_exact(&mut frame).await?;
        frames.send(frame.into()).await.map_err(io::Error::other)?;
    }
}

/// Writes until no frame is left to come, and then ends the stream and breaks the link.
async fn write(
    stream: SendStream,
    mut frames: mpsc::Receiver<Bytes>,
    broken: &CancellationToken,
) -> io::Result<()> {
    let mut stream = BufWriter::with_capacity(BUFFER_BYTES, stream);
    let mut batch = Vec::new();
    loop {
        tokio::select! {
            biased;
            () = broken.cancelled(), if !frames.is_closed() => frames.close(),
            count = frames.recv_many(&mut batch, BATCH_FRAMES) => if count == 0 { break },
        }
        for frame in batch.drain(..) {
            let length = checked(frame.len()).inspect_err(|_| broken.cancel())?;
            stream.write_u32(length).await?;
            stream.write_all(&frame).await?;
        }
        stream.flush().await?;
    }
    broken.cancel();
    stream.shutdown().await
}

fn checked(bytes: usize) -> io::Result<u32> {
    if bytes > MAX_FRAME {
        error!(bytes, limit = MAX_FRAME, "a frame is too large for a link");
        return Err(io::ErrorKind::InvalidData.into());
    }
    Ok(bytes as u32)
}
