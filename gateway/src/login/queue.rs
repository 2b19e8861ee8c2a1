//! Limits how many requests run at once, so that a burst of logins does not time out at the store.

use std::{convert::Infallible, time::Duration};

use bytes::Bytes;
use evershard_cluster::node::Node;
use evershard_transport::Connection;
use prometheus_client::metrics::gauge::Gauge;
use tokio::{sync::Semaphore, time::sleep};

const REQUESTS_AT_ONCE: usize = 64;
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(5);

/// First come, first served. A connection has one request here at most, which bounds it.
pub struct Queue {
    permits: Semaphore,
    waiting: Gauge,
}

impl Queue {
    pub fn new(node: &Node) -> Self {
        let (name, help) = ("login_queued_requests", "Requests that wait for their turn");
        Self {
            permits: Semaphore::new(REQUESTS_AT_ONCE),
            waiting: node.metrics.register(name, help, Gauge::default()),
        }
    }

    /// Runs `request` in its turn. Until it ends, the client is told to keep waiting.
    pub async fn run<T>(&self, client: &Connection, request: impl Future<Output = T>) -> T {
        let served = async {
            self.waiting.inc();
            let waiting = scopeguard::guard((), |()| _ = self.waiting.dec());
            let _permit = self.permits.acquire().await;
            drop(waiting);
            request.await
        };
        tokio::select! {
            biased;
            answer = served => answer,
            never = keep_alive(client) => match never {},
        }
    }
}

async fn keep_alive(client: &Connection) -> Infallible {
    loop {
        sleep(KEEP_ALIVE_INTERVAL).await;
        // One that is lost is made up for by the next.
        let _ = client.send_datagram(Bytes::new());
    }
}
