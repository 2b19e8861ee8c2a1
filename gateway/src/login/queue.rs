//! Makes a storm of logins wait its turn, so that what stands behind the gateway never times out.

use std::{convert::Infallible, time::Duration};

use bytes::Bytes;
use evershard_cluster::node::Node;
use evershard_transport::Connection;
use prometheus_client::metrics::gauge::Gauge;
use tokio::{sync::Semaphore, time::sleep};

const REQUESTS_AT_ONCE: usize = 64;
const REASSURANCE: Duration = Duration::from_secs(5);

/// First come, first served. A connection has one request here at most, which bounds it.
pub struct Queue {
    turns: Semaphore,
    waiting: Gauge,
}

struct Waiting<'a>(&'a Gauge);

impl Queue {
    pub fn new(node: &Node) -> Self {
        let (name, help) = ("login_queued_requests", "Requests that wait for their turn");
        Self {
            turns: Semaphore::new(REQUESTS_AT_ONCE),
            waiting: node.metrics.register(name, help, Gauge::default()),
        }
    }

    /// Runs `request` in its turn. Until it ends, the client is told to keep waiting.
    pub async fn serve<T>(&self, client: &Connection, request: impl Future<Output = T>) -> T {
        let served = async {
            self.waiting.inc();
            let waiting = Waiting(&self.waiting);
            let _turn = self.turns.acquire().await;
            drop(waiting);
            request.await
        };
        tokio::select! {
            biased;
            answer = served => answer,
            never = reassure(client) => match never {},
        }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}

async fn reassure(client: &Connection) -> Infallible {
    loop {
        sleep(REASSURANCE).await;
        // One that is lost is made up for by the next.
        let _ = client.send_datagram(Bytes::new());
    }
}
