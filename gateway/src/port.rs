//! What both gateways do with their port: accept, count, advertise, and close.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use evershard_cluster::node::Node;
use evershard_protocol::{
    ids::SessionId,
    proto::{
        PROTOCOL_VERSION,
        game::CloseReason,
        node::{Lease, Role},
    },
};
use evershard_transport::{Closed, Connection, Inbox, Server, Slot, Slots, host_port::HostPort};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::{Instrument, debug, error_span, field};

use crate::metrics::{Measured, PortMetrics};

const SAMPLE_INTERVAL: Duration = Duration::from_secs(5);
/// How long a shutdown waits for clients to hear that their connections are closed.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// A gateway's port and the connections that came through it.
pub struct ClientPort {
    pub server: Server,
    pub metrics: Arc<PortMetrics>,
    /// Once cancelled, clients are no longer sent here, but are still served if they come.
    pub draining: CancellationToken,
    /// Once cancelled, every connection ends.
    pub closing: CancellationToken,
    max_connections: usize,
    connections: Mutex<BTreeMap<SessionId, Measured>>,
    by_address: Slots,
    tasks: TaskTracker,
}

/// One client's connection.
pub struct ClientConnection {
    pub id: SessionId,
    pub connection: Connection,
    pub inbox: Inbox,
    pub closing: CancellationToken,
}

impl ClientPort {
    pub fn new(
        node: &Node,
        role: Role,
        mut server: Server,
        advertise: Option<HostPort>,
        max_connections: usize,
    ) -> Arc<Self> {
        if let Some(address) = advertise {
            server.advertise(address);
        }
        Arc::new(Self {
            server,
            metrics: Arc::new(PortMetrics::new(node, role)),
            draining: CancellationToken::new(),
            closing: CancellationToken::new(),
            max_connections,
            connections: Mutex::default(),
            by_address: Slots::default(),
            tasks: TaskTracker::new(),
        })
    }

    /// Publishes the lease, and runs `serve` for each client. What it returns ends the connection.
    /// `address` is where other nodes call the gateway, if they do.
    pub async fn open<F: Future<Output = Closed> + Send + 'static>(
        self: &Arc<Self>,
        node: &Node,
        address: String,
        serve: impl Fn(ClientConnection) -> F + Send + 'static,
    ) {
        node.spawn(self.clone().accept(node.clone(), serve));
        node.spawn(self.clone().sample_traffic());
        let port = self.clone();
        let lease = move || Lease {
            address: address.clone(),
            gateway: port.is_open().then(|| port.server.gateway()),
            draining: !port.is_open(),
            load: port.connections() as u32,
            ..Lease::default()
        };
        node.keep_lease(lease).await;
    }

    pub fn is_open(&self) -> bool {
        !self.draining.is_cancelled()
    }

    pub fn connections(&self) -> usize {
        self.connections.lock().len()
    }

    /// Ends every connection, and returns once the clients were told.
    pub async fn shut_down(&self) {
        self.closing.cancel();
        self.draining.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.server.close(shutting_down());
        let _ = timeout(CLOSE_TIMEOUT, self.server.wait_idle()).await;
    }

    async fn accept<F: Future<Output = Closed> + Send + 'static>(
        self: Arc<Self>,
        node: Node,
        serve: impl Fn(ClientConnection) -> F,
    ) {
        let mut id = SessionId(0);
        while let Some((connection, inbox)) = self.server.accept().await {
            let slot = match self.admit(&connection) {
                Ok(slot) => slot,
                Err(closed) => {
                    self.metrics.count_close(&closed);
                    connection.close(closed);
                    continue;
                }
            };
            id.0 += 1;
            let measured = self.metrics.add(connection.clone());
            self.connections.lock().insert(id, measured);
            // A guard, so that a task that panics is no longer counted either.
            let port = scopeguard::guard(self.clone(), move |port| {
                let measured = port.connections.lock().remove(&id);
                port.metrics.remove(measured.expect("it was added above"));
            });
            let served = serve(ClientConnection {
                id,
                connection: connection.clone(),
                inbox,
                closing: self.closing.clone(),
            });
            let task = async move {
                let _slot = slot;
                let closed = served.await;
                debug!(reason = ?closed.reason, why = ?closed.message, "closed");
                port.metrics.count_close(&closed);
                connection.finish(closed).await;
            };
            let span = error_span!("session", session = %id, account = field::Empty);
            node.spawn_isolated(self.tasks.track_future(task.instrument(span)));
        }
        if !self.closing.is_cancelled() {
            node.fail("it can no longer take clients' connections");
        }
    }

    fn admit(&self, connection: &Connection) -> Result<Slot, Closed> {
        // Clients dial again as soon as they are closed, and serving them would delay the shutdown.
        if self.closing.is_cancelled() {
            return Err(shutting_down());
        }
        let try_again = |why| Closed::new(CloseReason::TryAgain, why);
        if self.connections() >= self.max_connections {
            return Err(try_again("this gateway is full"));
        }
        let limit = self.server.limits().connections;
        (self.by_address.take(connection.source, limit)).map_err(|source| {
            self.metrics.count_limited(source, "connections");
            try_again("too many connections from this address")
        })
    }

    async fn sample_traffic(self: Arc<Self>) {
        loop {
            sleep(SAMPLE_INTERVAL).await;
            for measured in self.connections.lock().values_mut() {
                self.metrics.sample(measured);
            }
        }
    }
}

/// Refuses a client that speaks another version of the protocol.
pub fn check_version(version: u32) -> Result<(), Closed> {
    if version == PROTOCOL_VERSION {
        return Ok(());
    }
    let message =
        format!("the client speaks protocol version {version}, and the server {PROTOCOL_VERSION}");
    Err(Closed::new(CloseReason::ProtocolVersion, message))
}

pub fn shutting_down() -> Closed {
    Closed::new(CloseReason::ShuttingDown, "the gateway is shutting down")
}
