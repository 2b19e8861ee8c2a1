use std::{collections::BTreeSet, sync::atomic::AtomicU64};

use evershard_cluster::node::Metrics;
use evershard_protocol::proto::{
    game::CloseReason,
    placement::PluginReport,
    relay::{Dismissed, dismissed::Next},
};
use parking_lot::Mutex;
use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    gauge::Gauge,
    histogram::{Histogram, exponential_buckets},
};

/// Stored plugins come and go under any name. Those past this many share one label.
const MAX_PLUGIN_LABELS: usize = 128;

type Label<Value> = [(&'static str, Value); 1];

pub(crate) struct SpaceMetrics {
    pub worlds: Gauge,
    pub actors: Gauge,
    pub players: Gauge,
    pub tick_seconds: Histogram,
    pub tick_queue: Gauge,
    pub inbox_length: Histogram,
    pub overruns: Counter,
    pub stalls: Counter,
    pub commit_seconds: Histogram,
    pub commit_bytes: Counter,
    pub sent_bytes: Counter,
    pub received_bytes: Counter,
    pub panics: Counter,
    pub dropped_broadcasts: Counter,
    refusals: Family<Label<&'static str>, Counter>,
    plugin_seconds: Family<Label<String>, Counter<f64, AtomicU64>>,
    plugin_labels: Mutex<BTreeSet<String>>,
    pub commit_age: Family<Label<u64>, Gauge<f64, AtomicU64>>,
    pub utilisation: Family<Label<u64>, Gauge<f64, AtomicU64>>,
    pub relay_queue: Family<Label<u64>, Gauge>,
}

impl SpaceMetrics {
    pub fn register(metrics: &Metrics) -> Self {
        let gauge = |name, help| metrics.register(name, help, Gauge::default());
        let counter = |name, help| metrics.register(name, help, Counter::default());
        let seconds = |name, help| {
            let buckets = exponential_buckets(0.000_1, 2.0, 16);
            metrics.register(name, help, Histogram::new(buckets))
        };
        Self {
            worlds: gauge("space_worlds", "Running worlds"),
            actors: gauge("space_actors", "Loaded actors, awake or asleep"),
            players: gauge("space_players", "Characters in running worlds"),
            tick_seconds: seconds("space_tick_seconds", "How long one tick of one world took"),
            tick_queue: gauge("space_tick_queue", "Ticks and loads that wait for a thread"),
            inbox_length: metrics.register(
                "space_inbox_length",
                "Inputs that one tick was given",
                Histogram::new(exponential_buckets(1.0, 4.0, 10)),
            ),
            overruns: counter(
                "space_tick_overruns",
                "Ticks that ended after the next was due",
            ),
            stalls: counter("space_stalls", "Ticks and loads that were given up"),
            commit_seconds: seconds("space_commit_seconds", "From a commit's tick to its answer"),
            commit_bytes: counter("space_commit_bytes", "Bytes of commits made"),
            sent_bytes: counter("space_sent_bytes", "Bytes sent to game gateways"),
            received_bytes: counter("space_received_bytes", "Bytes from game gateways"),
            panics: counter(
                "space_plugin_panics",
                "Ticks that were thrown away after a panic",
            ),
            dropped_broadcasts: counter(
                "space_dropped_broadcasts",
                "Broadcasts that may not have reached a space or a world",
            ),
            refusals: metrics.register(
                "space_refusals",
                "Players and worlds that were turned away, by reason",
                Family::default(),
            ),
            plugin_seconds: metrics.register(
                "space_plugin_tick_seconds",
                "Time spent in each plugin's systems, from its running average",
                Family::default(),
            ),
            plugin_labels: Mutex::default(),
            commit_age: metrics.register(
                "space_commit_age_seconds",
                "How long the oldest unanswered commit has waited",
                Family::default(),
            ),
            utilisation: metrics.register(
                "space_utilisation",
                "The share of the tick threads that the worlds need",
                Family::default(),
            ),
            relay_queue: metrics.register(
                "space_relay_queue",
                "Batches that wait on the fullest link to a game gateway",
                Family::default(),
            ),
        }
    }

    pub fn count_refusal(&self, reason: &'static str) {
        self.refusals.get_or_create(&[("reason", reason)]).inc();
    }

    pub fn count_dismissal(&self, dismissed: &Dismissed) {
        self.count_refusal(match &dismissed.next {
            Some(Next::Full(_)) => "full",
            Some(Next::Close(close)) => match close.reason() {
                CloseReason::LoggedOut => return,
                CloseReason::Displaced => "displaced",
                CloseReason::Kicked => "kicked",
                CloseReason::LoginEnded => "login_ended",
                CloseReason::ProtocolViolation => "protocol_violation",
                CloseReason::TooSlow => "too_slow",
                CloseReason::Flooding => "flooding",
                CloseReason::CharacterRefused => "character_refused",
                CloseReason::ShuttingDown => "shutting_down",
                _ => "other",
            },
            Some(Next::Reroute(_) | Next::Cross(_)) | None => return,
        });
    }

    pub fn count_plugin_time(&self, plugins: &[PluginReport], ticks: u64) {
        let mut labels = self.plugin_labels.lock();
        for plugin in plugins.iter().filter(|plugin| plugin.running) {
            if labels.len() < MAX_PLUGIN_LABELS {
                labels.insert(plugin.name.clone());
            }
            let label = labels.get(&plugin.name).map_or("(others)", String::as_str);
            self.plugin_seconds
                .get_or_create(&[("plugin", label.to_owned())])
                .inc_by(plugin.micros_per_tick * 1e-6 * ticks as f64);
        }
    }
}
