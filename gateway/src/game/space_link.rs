//! The relay link to one space, which all of that space's world proxies share.

use std::time::Duration;

use bytes::Bytes;
use evershard_cluster::link::{LinkError, Network, Service};
use evershard_protocol::proto::relay::Batch;
use tokio::{
    sync::{Notify, mpsc},
    task::yield_now,
    time::{Instant, sleep_until, timeout},
};

const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
/// Events gather for this long after a frame, or each would cost both ends a packet.
const FRAME_INTERVAL: Duration = Duration::from_millis(4);

/// Why a relay link ended.
#[derive(Debug, thiserror::Error)]
pub enum LinkEnd {
    #[error("it could not be dialled: {0}")]
    Unreachable(LinkError),
    #[error("the space did not answer")]
    Silent,
    #[error("the space hung up")]
    HungUp,
    #[error("the space does not read")]
    Overflow,
    #[error("the space sent a malformed batch")]
    Malformed,
}

/// How the relay's driver signals the task that runs a link.
#[derive(Default)]
pub struct SpaceLink {
    pub has_frames: Notify,
    pub overflowed: Notify,
}

impl SpaceLink {
    /// Dials the space, sends it what `next_frame` gives and hands its batches to `deliver`, until
    /// the link ends.
    pub async fn run(
        &self,
        network: &dyn Network,
        address: &str,
        next_frame: impl Fn() -> Option<Bytes>,
        deliver: impl Fn(Batch) + Sync,
    ) -> LinkEnd {
        let mut link = match timeout(DIAL_TIMEOUT, network.dial(address, Service::Relay)).await {
            Ok(Ok(link)) => link,
            Ok(Err(error)) => return LinkEnd::Unreachable(error),
            Err(_) => return LinkEnd::Silent,
        };
        tokio::select! {
            biased;
            () = self.overflowed.notified() => return LinkEnd::Overflow,
            () = link.sender.closed() => {}
            // Before the reader, since it yields between frames and a busy reader would starve it.
            Err(_) = self.write(&link.sender, next_frame) => {}
            end = read(&mut link.receiver, &deliver) => return end,
        }
        // The space has hung up, but its last batches still count.
        link.receiver.close();
        read(&mut link.receiver, &deliver).await
    }

    async fn write(
        &self,
        link: &mpsc::Sender<Bytes>,
        next_frame: impl Fn() -> Option<Bytes>,
    ) -> Result<(), mpsc::error::SendError<Bytes>> {
        let mut earliest = Instant::now();
        loop {
            self.has_frames.notified().await;
            match earliest > Instant::now() {
                true => sleep_until(earliest).await,
                // Lets the sessions that are ready add to this frame, with no timer's delay.
                false => yield_now().await,
            }
            while let Some(frame) = next_frame() {
                link.send(frame).await?;
            }
            earliest = Instant::now() + FRAME_INTERVAL;
        }
    }
}

async fn read(link: &mut mpsc::Receiver<Bytes>, deliver: impl Fn(Batch)) -> LinkEnd {
    while let Some(frame) = link.recv().await {
        match Batch::from_frame(&frame) {
            Some(batch) => deliver(batch),
            None => return LinkEnd::Malformed,
        }
    }
    LinkEnd::HungUp
}
