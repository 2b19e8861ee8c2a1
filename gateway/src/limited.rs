//! Tells the operator that an address has met a limit: it may be a proxy, or a load test.

use std::time::Duration;

use evershard_cluster::node::Node;
use evershard_protocol::proto::node::Role;
use evershard_transport::Source;
use parking_lot::Mutex;
use prometheus_client::metrics::{counter::Counter, family::Family};
use tokio::time::Instant;
use tracing::warn;

use crate::door::Labels;

/// Between two warnings, so that a flood does not fill the log.
const QUIET: Duration = Duration::from_secs(60);

pub struct Limited {
    role: Role,
    refusals: Family<Labels<2>, Counter>,
    last_warning: Mutex<Option<Instant>>,
}

impl Limited {
    pub fn new(node: &Node, role: Role) -> Self {
        let help = "Connections and requests that were refused by a limit on their address";
        Self {
            role,
            refusals: (node.metrics).register("gateway_limited", help, Family::default()),
            last_warning: Mutex::default(),
        }
    }

    pub fn report(&self, address: Source, limit: &'static str) {
        let labels = [("role", self.role.name()), ("limit", limit)];
        self.refusals.get_or_create(&labels).inc();
        let mut last_warning = self.last_warning.lock();
        if last_warning.is_none_or(|last| last.elapsed() >= QUIET) {
            *last_warning = Some(Instant::now());
            warn!(
                %address,
                limit,
                "an address has met a limit; if it is yours, see --exempt-addresses and \
                 --trusted-proxies"
            );
        }
    }
}
