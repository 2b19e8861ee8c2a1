use evershard_cluster::node::Metrics;
use evershard_protocol::proto::store::commit_answer;
use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    gauge::Gauge,
    histogram::{Histogram, exponential_buckets},
};

#[derive(Clone)]
pub struct CommitMetrics {
    results: Family<[(&'static str, &'static str); 1], Counter>,
    pub queued: Gauge,
    pub seconds: Histogram,
    pub group_size: Histogram,
    pub bytes: Counter,
}

impl CommitMetrics {
    pub fn register(metrics: &Metrics) -> Self {
        Self {
            results: metrics.register(
                "dbmgr_commits",
                "Commits answered, by result",
                Family::default(),
            ),
            queued: metrics.register(
                "dbmgr_commit_queue",
                "Commits that await an answer",
                Gauge::default(),
            ),
            seconds: metrics.register(
                "dbmgr_commit_seconds",
                "Time from a commit's arrival to its answer",
                Histogram::new(exponential_buckets(0.0005, 2.0, 15)),
            ),
            group_size: metrics.register(
                "dbmgr_commit_group_size",
                "Commits in one transaction",
                Histogram::new(exponential_buckets(1.0, 2.0, 9)),
            ),
            bytes: metrics.register(
                "dbmgr_commit_bytes",
                "Bytes of commits received",
                Counter::default(),
            ),
        }
    }

    /// Counts an answer, or with `None`, a commit that got none.
    pub fn count(&self, result: Option<commit_answer::Result>) {
        let label = match result {
            Some(commit_answer::Result::Applied) => "applied",
            Some(commit_answer::Result::WrongEpoch) => "wrong_epoch",
            Some(commit_answer::Result::SeqGap) => "seq_gap",
            Some(commit_answer::Result::Unspecified) | None => "failed",
        };
        self.results.get_or_create(&[("result", label)]).inc();
    }
}
