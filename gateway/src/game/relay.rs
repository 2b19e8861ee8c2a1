//! The link to one space, which all of that space's world proxies share.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use evershard_cluster::link::{Link, LinkError, Network, Service};
use evershard_protocol::proto::relay::{Batch, SessionEvent, ToSpace, session_event::Kind};
use parking_lot::Mutex;
use prost::Message;
use tokio::{
    sync::{Notify, mpsc},
    task::yield_now,
    time::{sleep, timeout},
};

const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
/// Events gather for this long after a frame, or each would cost both ends a packet.
const FRAME_PAUSE: Duration = Duration::from_millis(4);
/// A `ToSpace` takes no more events once it has this many bytes.
const FRAME_BYTES: usize = 256 << 10;
/// With this many bytes waiting for the link, datagrams are dropped.
const CONGESTED_BYTES: usize = 4 << 20;
/// With this many, the link is given up. That detaches its sessions, where dropping an event
/// would leave a gap or a ghost.
const MAX_QUEUED_BYTES: usize = 32 << 20;

/// Why a relay link ended.
#[derive(Debug, thiserror::Error)]
pub enum Broken {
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

/// The events that wait for a link, in order. They queue while it is being dialled too.
#[derive(Default)]
pub struct Relay {
    queue: Mutex<Queue>,
    filled: Notify,
    overflowed: Notify,
}

#[derive(Default)]
struct Queue {
    events: VecDeque<SessionEvent>,
    bytes: usize,
}

impl Relay {
    pub fn send(&self, event: SessionEvent) {
        let mut queue = self.queue.lock();
        if queue.bytes >= MAX_QUEUED_BYTES {
            return self.overflowed.notify_one();
        }
        if queue.bytes >= CONGESTED_BYTES && matches!(event.kind, Some(Kind::Datagram(_))) {
            return;
        }
        if queue.events.is_empty() {
            self.filled.notify_one();
        }
        queue.bytes += weight(&event);
        queue.events.push_back(event);
    }

    pub fn queued_bytes(&self) -> usize {
        self.queue.lock().bytes
    }

    /// Dials the space, sends it the queue and hands its batches to `deliver`, until the link ends.
    pub async fn run(
        &self,
        network: &dyn Network,
        address: &str,
        deliver: impl Fn(Batch) + Sync,
    ) -> Broken {
        let Link {
            sender,
            mut receiver,
            ..
        } = match timeout(DIAL_TIMEOUT, network.dial(address, Service::Relay)).await {
            Ok(Ok(link)) => link,
            Ok(Err(error)) => return Broken::Unreachable(error),
            Err(_) => return Broken::Silent,
        };
        tokio::select! {
            biased;
            () = self.overflowed.notified() => return Broken::Overflow,
            // First, since it yields between frames and a busy reader would starve it.
            () = self.write(&sender) => receiver.close(),
            broken = read(&mut receiver, &deliver) => return broken,
        }
        // The space's last batches still count.
        read(&mut receiver, &deliver).await
    }

    /// Returns once the space has hung up.
    async fn write(&self, link: &mpsc::Sender<Bytes>) {
        loop {
            tokio::select! {
                biased;
                () = link.closed() => return,
                () = self.filled.notified() => {}
            }
            // Lets the sessions that are ready add to this frame, with no timer's delay.
            yield_now().await;
            while let Some(frame) = self.next_frame() {
                if link.send(frame.encode_to_vec().into()).await.is_err() {
                    return;
                }
            }
            sleep(FRAME_PAUSE).await;
        }
    }

    fn next_frame(&self) -> Option<ToSpace> {
        let mut queue = self.queue.lock();
        // Once an event may have been dropped, nothing that follows it is sent.
        if queue.bytes >= MAX_QUEUED_BYTES {
            self.overflowed.notify_one();
            return None;
        }
        let (mut events, mut bytes) = (Vec::new(), 0);
        while bytes < FRAME_BYTES
            && let Some(event) = queue.events.pop_front()
        {
            bytes += weight(&event);
            events.push(event);
        }
        queue.bytes -= bytes;
        (!events.is_empty()).then_some(ToSpace { events })
    }
}

async fn read(link: &mut mpsc::Receiver<Bytes>, deliver: impl Fn(Batch)) -> Broken {
    while let Some(frame) = link.recv().await {
        match Batch::decode(frame) {
            Ok(batch) => deliver(batch),
            Err(_) => return Broken::Malformed,
        }
    }
    Broken::HungUp
}

fn weight(event: &SessionEvent) -> usize {
    let payload = match &event.kind {
        Some(Kind::Frame(bytes) | Kind::Datagram(bytes)) => bytes.len(),
        _ => 0,
    };
    size_of::<SessionEvent>() + payload
}

#[cfg(test)]
mod tests {
    use evershard_cluster::link::MemoryNetwork;
    use evershard_protocol::ids::NodeId;

    use super::*;

    fn fill(relay: &Relay, kind: fn(Bytes) -> Kind) {
        let event = SessionEvent {
            kind: Some(kind(vec![0; 1 << 20].into())),
            ..SessionEvent::default()
        };
        (0..100).for_each(|_| relay.send(event.clone()));
    }

    #[tokio::test(start_paused = true)]
    async fn a_backlog_sheds_datagrams_and_in_the_end_breaks_the_link() {
        let (relay, network) = (Relay::default(), MemoryNetwork::default());
        fill(&relay, Kind::Datagram);
        assert_eq!(relay.queue.lock().events.len(), 4);
        fill(&relay, Kind::Frame);
        assert_eq!(relay.queue.lock().events.len(), 32);
        let space = network.listen(NodeId(1)).await.unwrap();
        let broken = relay.run(&network, &space.address, drop).await;
        assert!(matches!(broken, Broken::Overflow));
    }
}
