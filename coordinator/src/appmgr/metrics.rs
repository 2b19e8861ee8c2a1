use evershard_cluster::node::Metrics;
use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    gauge::Gauge,
    histogram::{Histogram, exponential_buckets},
};

/// A counter with one label, whose values are fixed in the code.
pub struct LabelledCounter {
    label: &'static str,
    counters: Family<[(&'static str, &'static str); 1], Counter>,
}

impl LabelledCounter {
    pub fn count(&self, value: &'static str) {
        self.counters.get_or_create(&[(self.label, value)]).inc();
    }
}

pub struct AppmgrMetrics {
    pub open_worlds: Gauge,
    pub locating: Gauge,
    pub wanted_spaces: Gauge,
    pub foreign_worlds: Gauge,
    pub nodes_with_other_maps: Gauge,
    pub map_changes: Counter,
    pub takeovers: LabelledCounter,
    pub migrations: LabelledCounter,
    pub migration_seconds: Histogram,
    pub refusals: LabelledCounter,
    pub closures: LabelledCounter,
}

impl AppmgrMetrics {
    pub fn register(metrics: &Metrics) -> Self {
        let gauge = |name, help| metrics.register(name, help, Gauge::default());
        let labelled = |name, help, label| LabelledCounter {
            label,
            counters: metrics.register(name, help, Family::default()),
        };
        Self {
            open_worlds: gauge("appmgr_open_worlds", "Open worlds, loaded or not"),
            locating: gauge("appmgr_locating", "Worlds that are being found or loaded"),
            wanted_spaces: gauge("appmgr_wanted_spaces", "Spaces that the load needs"),
            foreign_worlds: gauge(
                "appmgr_foreign_worlds",
                "Worlds that commit from a space that this appmgr cannot see",
            ),
            nodes_with_other_maps: gauge(
                "appmgr_nodes_with_other_maps",
                "Nodes whose maps differ from those of the rest",
            ),
            map_changes: metrics.register(
                "appmgr_map_changes",
                "Worlds that went on with another version of their map",
                Counter::default(),
            ),
            takeovers: labelled(
                "appmgr_takeovers",
                "Worlds placed anew because of their space",
                "cause",
            ),
            migrations: labelled("appmgr_migrations", "Hand-overs asked for", "result"),
            migration_seconds: metrics.register(
                "appmgr_migration_seconds",
                "From asking for a hand-over until the other space runs the world",
                Histogram::new(exponential_buckets(0.01, 2.0, 10)),
            ),
            refusals: labelled(
                "appmgr_refusals",
                "Requests for a world that got none",
                "reason",
            ),
            closures: labelled("appmgr_closed_worlds", "Worlds closed", "reason"),
        }
    }
}
