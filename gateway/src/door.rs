//! What both gateways do with their port: accept, count, advertise, and close.

use std::{collections::BTreeMap, net::Ipv6Addr, num::NonZero, sync::Arc, time::Duration};

use evershard_cluster::{link::LinkError, node::Node};
use evershard_protocol::{
    ids::SessionId,
    proto::{
        PROTOCOL_VERSION,
        game::CloseReason,
        login::Gateway,
        node::{Lease, Role},
    },
};
use evershard_transport::{Closed, Connection, Inbox, Server, Slot, Slots, Stats};
use parking_lot::Mutex;
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge};
use tokio::time::{sleep, timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::debug;

use crate::limited::Limited;

const TALLY_INTERVAL: Duration = Duration::from_secs(5);
/// How long a shutdown waits for clients to hear that their connections are closed.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

/// Why a gateway did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// Clients could not dial the advertised host.
    #[error("cannot advertise {0:?}: give a host name or an IP address, with or without a port")]
    Advertise(String),
    /// argon2 does not take the configured cost.
    #[error("the password hashing cost is invalid: {0}")]
    PasswordCost(String),
    /// The studio's accounts service cannot be used.
    #[error("--accounts-url: {0}")]
    Accounts(Box<dyn std::error::Error + Send + Sync>),
    /// Other nodes could not call it.
    #[error(transparent)]
    Link(#[from] LinkError),
}

/// Metric labels. Their values are ours, never a client's.
pub type Labels<const N: usize> = [(&'static str, &'static str); N];

/// A gateway's port and the connections that came through it.
pub struct Door {
    role: Role,
    server: Server,
    advertise: Option<String>,
    max_connections: usize,
    connections: Mutex<BTreeMap<SessionId, Tallied>>,
    by_address: Slots,
    limited: Limited,
    /// Once cancelled, clients are no longer sent here, but are still served if they come.
    withdrawn: CancellationToken,
    closing: CancellationToken,
    visits: TaskTracker,
    metrics: Metrics,
}

/// A connection, and how much of it the metrics already include.
struct Tallied {
    connection: Connection,
    stats: Stats,
    backlog: usize,
}

/// One client's connection.
pub struct Visit {
    pub id: SessionId,
    pub connection: Connection,
    pub inbox: Inbox,
    closing: CancellationToken,
}

impl Visit {
    /// Ready, with what to tell the client, once the gateway is shutting down.
    pub fn shutdown(&self) -> impl Future<Output = Closed> + use<> {
        let closing = self.closing.clone();
        async move {
            closing.cancelled().await;
            shutting_down()
        }
    }
}

impl Door {
    pub fn new(
        node: &Node,
        role: Role,
        server: Server,
        advertise: Option<&str>,
        max_connections: usize,
    ) -> Result<Arc<Self>, StartError> {
        if let Some(host) = advertise.filter(|address| !is_address(address)) {
            return Err(StartError::Advertise(host.to_owned()));
        }
        Ok(Arc::new(Self {
            role,
            advertise: advertise.map(str::to_owned),
            server,
            max_connections,
            connections: Mutex::default(),
            by_address: Slots::default(),
            limited: Limited::new(node, role),
            withdrawn: CancellationToken::new(),
            closing: CancellationToken::new(),
            visits: TaskTracker::new(),
            metrics: Metrics::register(node, role),
        }))
    }

    /// Publishes the lease, and runs `serve` for each client. What it returns ends the connection.
    /// `address` is where other nodes call the gateway, if they do.
    pub async fn open<F>(
        self: &Arc<Self>,
        node: &Node,
        address: String,
        serve: impl Fn(Visit) -> F + Send + 'static,
    ) where
        F: Future<Output = Closed> + Send + 'static,
    {
        node.spawn(self.clone().accept(node.clone(), serve));
        let door = self.clone();
        node.spawn(async move {
            loop {
                sleep(TALLY_INTERVAL).await;
                let mut connections = door.connections.lock();
                let entries = connections.values_mut();
                entries.for_each(|entry| door.metrics.tally(entry));
            }
        });
        let door = self.clone();
        node.keep_lease(move || Lease {
            address: address.clone(),
            gateway: door.is_open().then(|| door.gateway()),
            draining: !door.is_open(),
            load: door.connections() as u32,
            ..Lease::default()
        })
        .await;
    }

    pub fn gateway(&self) -> Gateway {
        self.server.gateway(self.advertise.as_deref())
    }

    pub fn is_open(&self) -> bool {
        !self.withdrawn.is_cancelled()
    }

    pub fn is_closing(&self) -> bool {
        self.closing.is_cancelled()
    }

    /// Takes the gateway out of discovery, from the next renewal of its lease.
    pub fn withdraw(&self) {
        self.withdrawn.cancel();
    }

    pub async fn withdrawn(&self) {
        self.withdrawn.cancelled().await;
    }

    pub fn connections(&self) -> usize {
        self.connections.lock().len()
    }

    /// Ends every visit, and returns once the clients were told.
    pub async fn shut_down(&self) {
        self.closing.cancel();
        self.withdraw();
        self.visits.close();
        self.visits.wait().await;
        self.server.close(shutting_down());
        let _ = timeout(FAREWELL_TIMEOUT, self.server.wait_idle()).await;
    }

    async fn accept<F>(self: Arc<Self>, node: Node, serve: impl Fn(Visit) -> F)
    where
        F: Future<Output = Closed> + Send + 'static,
    {
        for id in (1..).map(SessionId) {
            let Some((connection, inbox)) = self.server.accept().await else {
                if !self.is_closing() {
                    node.fail("it can no longer take clients' connections");
                }
                return;
            };
            let slot = match self.admit(&connection) {
                Ok(slot) => slot,
                Err(closed) => {
                    self.count_close(&closed);
                    connection.close(closed);
                    continue;
                }
            };
            let counted = Counted::new(&self, id, &connection);
            let served = serve(Visit {
                id,
                connection: connection.clone(),
                inbox,
                closing: self.closing.clone(),
            });
            node.spawn_isolated(self.visits.track_future(async move {
                let closed = served.await;
                debug!(session = %id, reason = ?closed.reason, why = ?closed.message, "closed");
                counted.door.count_close(&closed);
                connection.finish(closed).await;
                drop((slot, counted));
            }));
        }
    }

    fn admit(&self, connection: &Connection) -> Result<Slot, Closed> {
        // Clients dial again as soon as they are closed, and their visits would hold up the end.
        if self.closing.is_cancelled() {
            return Err(shutting_down());
        }
        if self.connections() >= self.max_connections {
            return Err(Closed::new(CloseReason::TryAgain, "this gateway is full"));
        }
        let limit = self.server.limits().connections;
        (self.by_address.take(connection.source(), limit)).map_err(|source| {
            self.limited.report(source, "connections");
            Closed::new(
                CloseReason::TryAgain,
                "too many connections from this address",
            )
        })
    }

    fn count_close(&self, closed: &Closed) {
        let labels = [
            ("role", self.role.name()),
            ("reason", closed.reason.as_str_name()),
        ];
        self.metrics.closes.get_or_create(&labels).inc();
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

fn shutting_down() -> Closed {
    Closed::new(CloseReason::ShuttingDown, "the gateway is shutting down")
}

fn is_address(text: &str) -> bool {
    let is_port = |port: &str| port.parse::<NonZero<u16>>().is_ok();
    let is_bracketed = |host: &str| {
        let inside = host
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        inside.is_some_and(|inside| inside.parse::<Ipv6Addr>().is_ok())
    };
    let host = match text.rsplit_once(':') {
        Some((host, port)) if is_port(port) => host,
        _ => text,
    };
    text.parse::<Ipv6Addr>().is_ok() || is_bracketed(host) || is_name(host)
}

fn is_name(text: &str) -> bool {
    let in_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    !text.is_empty() && text.chars().all(in_name)
}

/// Keeps a connection in the counts, until its task ends in any way.
struct Counted {
    door: Arc<Door>,
    id: SessionId,
}

impl Counted {
    fn new(door: &Arc<Door>, id: SessionId, connection: &Connection) -> Self {
        let entry = Tallied {
            connection: connection.clone(),
            stats: Stats::default(),
            backlog: 0,
        };
        door.connections.lock().insert(id, entry);
        door.metrics.connections.inc();
        let labels = [
            ("role", door.role.name()),
            ("transport", connection.transport()),
        ];
        door.metrics.accepted.get_or_create(&labels).inc();
        let door = door.clone();
        Self { door, id }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        if let Some(mut entry) = self.door.connections.lock().remove(&self.id) {
            self.door.metrics.tally(&mut entry);
            self.door.metrics.backlog.dec_by(entry.backlog as i64);
            self.door.metrics.connections.dec();
        }
    }
}

struct Metrics {
    connections: Gauge,
    backlog: Gauge,
    accepted: Family<Labels<2>, Counter>,
    closes: Family<Labels<2>, Counter>,
    sent: Counter,
    received: Counter,
}

impl Metrics {
    fn register(node: &Node, role: Role) -> Self {
        let labels = [("role", role.name())];
        let counter = |name, help| {
            let family = Family::<Labels<1>, Counter>::default();
            let family = node.metrics.register(name, help, family);
            family.get_or_create(&labels).clone()
        };
        let gauge = |name, help| {
            let family = Family::<Labels<1>, Gauge>::default();
            let family = node.metrics.register(name, help, family);
            family.get_or_create(&labels).clone()
        };
        Self {
            connections: gauge("gateway_connections", "Open client connections"),
            backlog: gauge("gateway_queued_bytes", "Frames that wait for slow clients"),
            accepted: node.metrics.register(
                "gateway_accepted",
                "Client connections that were taken",
                Family::default(),
            ),
            closes: node.metrics.register(
                "gateway_closes",
                "Client connections that ended or were refused",
                Family::default(),
            ),
            sent: counter("gateway_sent_bytes", "UDP or TCP payload sent to clients"),
            received: counter("gateway_received_bytes", "UDP or TCP payload from clients"),
        }
    }

    fn tally(&self, tallied: &mut Tallied) {
        let (stats, backlog) = (tallied.connection.stats(), tallied.connection.backlog());
        self.sent
            .inc_by(stats.bytes_sent - tallied.stats.bytes_sent);
        let received = stats.bytes_received - tallied.stats.bytes_received;
        self.received.inc_by(received);
        self.backlog.inc_by(backlog as i64 - tallied.backlog as i64);
        (tallied.stats, tallied.backlog) = (stats, backlog);
    }
}
