//! The metrics of a gateway's port.

use std::time::Duration;

use evershard_cluster::node::Node;
use evershard_protocol::proto::node::Role;
use evershard_transport::{Closed, Connection, LogLimiter, Source, Stats};
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge};
use tracing::warn;

/// Metric labels. Their values are ours, never a client's.
pub type Labels<const N: usize> = [(&'static str, &'static str); N];

/// A connection, and how much of its traffic the metrics already include.
pub struct Measured {
    connection: Connection,
    stats: Stats,
    backlog: usize,
}

pub struct PortMetrics {
    role: &'static str,
    connections: Gauge,
    backlog: Gauge,
    sent: Counter,
    received: Counter,
    accepted: Family<Labels<2>, Counter>,
    closes: Family<Labels<2>, Counter>,
    limited: Family<Labels<2>, Counter>,
    warnings: LogLimiter,
}

impl PortMetrics {
    pub fn new(node: &Node, role: Role) -> Self {
        let (metrics, role) = (&node.metrics, role.name());
        let counter = |name, help| {
            let family = metrics.register(name, help, Family::<Labels<1>, Counter>::default());
            family.get_or_create(&[("role", role)]).clone()
        };
        let gauge = |name, help| {
            let family = metrics.register(name, help, Family::<Labels<1>, Gauge>::default());
            family.get_or_create(&[("role", role)]).clone()
        };
        let family = |name, help| metrics.register(name, help, Family::default());
        Self {
            role,
            connections: gauge("gateway_connections", "Open client connections"),
            backlog: gauge("gateway_queued_bytes", "Frames that wait for slow clients"),
            sent: counter("gateway_sent_bytes", "UDP or TCP payload sent to clients"),
            received: counter("gateway_received_bytes", "UDP or TCP payload from clients"),
            accepted: family("gateway_accepted", "Client connections that were taken"),
            closes: family("gateway_closes", "Connections that ended or were refused"),
            limited: family("gateway_limited", "Refusals by a limit on an address"),
            warnings: LogLimiter::new(Duration::from_secs(60)),
        }
    }

    pub fn add(&self, connection: Connection) -> Measured {
        let labels = [("role", self.role), ("transport", connection.transport())];
        self.accepted.get_or_create(&labels).inc();
        self.connections.inc();
        Measured {
            connection,
            stats: Stats::default(),
            backlog: 0,
        }
    }

    /// Adds the traffic since the last sample.
    pub fn sample(&self, last: &mut Measured) {
        let (stats, backlog) = (last.connection.stats(), last.connection.backlog());
        self.sent.inc_by(stats.bytes_sent - last.stats.bytes_sent);
        (self.received).inc_by(stats.bytes_received - last.stats.bytes_received);
        self.backlog.inc_by(backlog as i64 - last.backlog as i64);
        (last.stats, last.backlog) = (stats, backlog);
    }

    pub fn remove(&self, mut measured: Measured) {
        self.sample(&mut measured);
        self.backlog.dec_by(measured.backlog as i64);
        self.connections.dec();
    }

    pub fn count_close(&self, closed: &Closed) {
        let labels = [("role", self.role), ("reason", closed.reason.as_str_name())];
        self.closes.get_or_create(&labels).inc();
    }

    /// Also warns the operator, since the address may be their own proxy or load test.
    pub fn count_limited(&self, address: Source, limit: &'static str) {
        let labels = [("role", self.role), ("limit", limit)];
        self.limited.get_or_create(&labels).inc();
        if self.warnings.allows() {
            let advice = "if it is yours, see --exempt-addresses and --trusted-proxies";
            warn!(%address, limit, "an address has met a limit; {advice}");
        }
    }
}
