//! Reports machines whose clocks differ. Tickets go by the cluster's own time, but logs and the
//! dates of letters go by each machine's clock.

use std::{sync::atomic::AtomicU64, time::Duration};

use evershard_protocol::proto::node::Lease;
use evershard_transport::LogLimiter;
use prometheus_client::metrics::gauge::Gauge;
use tracing::warn;

use crate::node::Metrics;

/// Well over a lease's lifetime, since the time in a lease may be that old.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(5);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct ClockSkew {
    gauge: Gauge<f64, AtomicU64>,
    warnings: LogLimiter,
}

impl ClockSkew {
    pub fn new(metrics: &Metrics) -> Self {
        let help = "How far the clock is from another node's, if that is over five seconds";
        Self {
            gauge: metrics.register("clock_skew_seconds", help, Gauge::default()),
            warnings: LogLimiter::new(WARNING_INTERVAL),
        }
    }

    /// Compares this machine's time with the times in other nodes' leases.
    pub fn compare(&self, now: Duration, leases: &[Lease]) {
        let time = |lease: &Lease| Duration::from_millis(lease.clock_ms);
        let skew = |lease: &Lease| now.abs_diff(time(lease));
        let dated = leases.iter().filter(|lease| lease.clock_ms > 0);
        let worst = dated.max_by_key(|lease| skew(lease));
        let worst = worst.filter(|lease| skew(lease) > MAX_CLOCK_SKEW);
        self.gauge
            .set(worst.map_or(0.0, |it| skew(it).as_secs_f64()));
        if let Some(other) = worst.filter(|_| self.warnings.allows()) {
            let (seconds, role, node) = (skew(other).as_secs(), other.role().name(), other.node);
            let side = if now > time(other) {
                "ahead of"
            } else {
                "behind"
            };
            warn!("clock skew: this machine's clock is {seconds} s {side} that of {role} {node}");
        }
    }
}
