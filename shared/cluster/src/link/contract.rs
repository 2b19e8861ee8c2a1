//! The network's contract: each test runs in memory, and on QUIC over UDP.

use std::{sync::Arc, time::Duration};

use evershard_protocol::Random;
use evershard_transport::SystemSockets;
use tokio::time::timeout;

use super::*;
use crate::secret::ClusterSecret;

macro_rules! on_each_network {
    ($($test:ident,)*) => {
        on_each_network!(memory, true, Pair::in_memory(), $($test)*);
        on_each_network!(quic, false, Pair::on_quic(), $($test)*);
    };
    ($network:ident, $paused:tt, $pair:expr, $($test:ident)*) => {
        mod $network {
            use super::*;
            $(
                #[tokio::test(start_paused = $paused)]
                async fn $test() {
                    let test = super::$test($pair.await);
                    timeout(Duration::from_secs(60), test).await.expect("it hung");
                }
            )*
        }
    };
}

on_each_network! {
    frames_of_any_size_arrive_whole_and_in_order_both_ways,
    the_listener_learns_the_service,
    what_was_sent_before_a_drop_arrives_and_other_links_go_on,
    a_dropped_half_is_noticed_at_the_other_end,
    a_slow_reader_holds_the_sender_back_and_loses_nothing,
    a_dial_fails_where_nobody_listens,
}

/// A node that listens, and one that dials it.
pub struct Pair {
    dialling: Arc<dyn Network>,
    _listening: Arc<dyn Network>,
    pub listener: Listener,
}

impl Pair {
    pub async fn of(dialling: Arc<dyn Network>, listening: Arc<dyn Network>) -> Self {
        Self {
            dialling,
            listener: listening.listen(NodeId(1)).await.unwrap(),
            _listening: listening,
        }
    }

    async fn in_memory() -> Self {
        let network = Arc::new(MemoryNetwork::default());
        Self::of(network.clone(), network).await
    }

    async fn on_quic() -> Self {
        let (secret, random) = (ClusterSecret::new(b"ours"), Random::from_seed(1));
        let address = ([127, 0, 0, 1], 0).into();
        let bind = || QuicNetwork::bind(&SystemSockets, address, None, &secret, &random).unwrap();
        Self::of(Arc::new(bind()), Arc::new(bind())).await
    }

    pub async fn dial(&self, service: Service) -> Result<Link, LinkError> {
        self.dialling.dial(&self.listener.address, service).await
    }

    /// The dialler's end, and the listener's.
    pub async fn link(&mut self) -> (Link, Link) {
        let near = self.dial(Service::Calls).await.unwrap();
        (near, self.listener.links.recv().await.unwrap())
    }
}

fn frame(length: usize) -> Bytes {
    (0..length).map(|index| (index % 251) as u8).collect()
}

async fn frames_of_any_size_arrive_whole_and_in_order_both_ways(mut pair: Pair) {
    let (mut near, mut far) = pair.link().await;
    let frames = [0, 1, 1500, 65_536, 5 << 20, 0, 3].map(frame);
    for frame in &frames {
        far.sender.send(frame.clone()).await.unwrap();
        near.sender.send(frame.clone()).await.unwrap();
    }
    for frame in frames {
        assert!(near.receiver.recv().await.unwrap() == frame);
        assert!(far.receiver.recv().await.unwrap() == frame);
    }
}

async fn the_listener_learns_the_service(mut pair: Pair) {
    for service in [Service::Relay, Service::Calls] {
        let _near = pair.dial(service).await.unwrap();
        assert_eq!(pair.listener.links.recv().await.unwrap().service, service);
    }
}

async fn what_was_sent_before_a_drop_arrives_and_other_links_go_on(mut pair: Pair) {
    let ((near, mut far), mut other) = (pair.link().await, pair.link().await);
    for length in 0..500 {
        near.sender.send(frame(length)).await.unwrap();
    }
    drop(near);
    for length in 0..500 {
        assert_eq!(far.receiver.recv().await, Some(frame(length)));
    }
    assert_eq!(far.receiver.recv().await, None);
    other.1.sender.send(frame(1)).await.unwrap();
    assert_eq!(other.0.receiver.recv().await, Some(frame(1)));
}

async fn a_dropped_half_is_noticed_at_the_other_end(mut pair: Pair) {
    let (mut near, far) = pair.link().await;
    drop(far.sender);
    assert_eq!(near.receiver.recv().await, None);
    let (near, far) = pair.link().await;
    drop(far.receiver);
    near.sender.closed().await;
    assert!(near.sender.send(frame(1)).await.is_err());
}

async fn a_slow_reader_holds_the_sender_back_and_loses_nothing(mut pair: Pair) {
    let (near, mut far) = pair.link().await;
    let (frame, mut sent) = (frame(500), 0);
    let wait = Duration::from_millis(300);
    while let Ok(taken) = timeout(wait, near.sender.send(frame.clone())).await {
        taken.unwrap();
        sent += 1;
        assert!(sent < 3 * QUEUED_FRAMES);
    }
    for _ in 0..sent {
        assert_eq!(far.receiver.recv().await.as_ref(), Some(&frame));
    }
}

async fn a_dial_fails_where_nobody_listens(mut pair: Pair) {
    pair.listener.links.close();
    let error = pair.dial(Service::Calls).await.err().unwrap();
    assert!(error.0.contains(&pair.listener.address));
    assert!(pair.dialling.dial("", Service::Calls).await.is_err());
}
