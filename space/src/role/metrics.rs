use evershard_shared::node::Metrics;
use prometheus_client::metrics::{
    counter::Counter,
    gauge::Gauge,
    histogram::{Histogram, exponential_buckets},
};

pub(super) struct SpaceMetrics {
    pub worlds: Gauge,
    pub players: Gauge,
    pub tick_seconds: Histogram,
    pub overruns: Counter,
    pub commit_seconds: Histogram,
    pub panics: Counter,
}

impl SpaceMetrics {
    pub fn register(metrics: &Metrics) -> Self {
        let seconds = || Histogram::new(exponential_buckets(0.000_1, 2.0, 16));
        Self {
            worlds: metrics.register("space_worlds", "Running worlds", Gauge::default()),
            players: metrics.register(
                "space_players",
                "Characters in running worlds",
                Gauge::default(),
            ),
            tick_seconds: metrics.register(
                "space_tick_seconds",
                "How long one tick of one world took",
                seconds(),
            ),
            overruns: metrics.register(
                "space_tick_overruns",
                "Ticks that ended after the next was due",
                Counter::default(),
            ),
            commit_seconds: metrics.register(
                "space_commit_seconds",
                "From a commit's tick to its answer",
                seconds(),
            ),
            panics: metrics.register(
                "space_plugin_panics",
                "Ticks that were thrown away after a panic",
                Counter::default(),
            ),
        }
    }
}
