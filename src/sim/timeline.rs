//! What happened in one run: lines for people, a hash for machines, and what went wrong.

use std::{
    collections::BTreeMap,
    fmt::Display,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use evershard_protocol::ids::NodeId;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Machine, Report, Violation, report::Line};

#[derive(Clone)]
pub(super) struct Timeline {
    start: Instant,
    record: Arc<Mutex<Record>>,
    violated: CancellationToken,
}

#[derive(Default)]
struct Record {
    lines: Vec<Line>,
    violations: Vec<Violation>,
    faults: usize,
    hash: DefaultHasher,
    nodes: BTreeMap<NodeId, Machine>,
}

impl Timeline {
    pub fn new() -> Self {
        Self {
            start: Instant::now(),
            record: Arc::default(),
            violated: CancellationToken::new(),
        }
    }

    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    /// Adds to the trace hash. Logs stay out of it, so that the log level does not change it.
    pub fn trace(&self, what: impl Hash) {
        (self.now(), what).hash(&mut self.record.lock().hash);
    }

    pub fn note(&self, who: impl Display, text: impl Display) {
        self.push(who.to_string(), text.to_string(), false);
    }

    pub fn fault_began(&self, fault: impl Display) {
        self.record.lock().faults += 1;
        self.push("FAULT".into(), fault.to_string(), true);
    }

    pub fn fault_ended(&self, fault: impl Display) {
        self.push("FAULT".into(), format!("end of {fault}"), true);
    }

    pub fn violation(&self, checker: &str, message: String) {
        self.push("VIOLATION".into(), format!("{checker}: {message}"), true);
        self.record.lock().violations.push(Violation {
            at: self.now(),
            checker: checker.to_owned(),
            message,
        });
        self.violated.cancel();
    }

    pub async fn until_violated(&self) {
        self.violated.cancelled().await;
    }

    /// Has the report show a machine's name wherever a log has this id.
    pub fn name(&self, node: NodeId, machine: Machine) {
        self.record.lock().nodes.insert(node, machine);
    }

    pub fn report(&self, seed: u64) -> Report {
        let record = std::mem::take(&mut *self.record.lock());
        Report {
            seed,
            violations: record.violations,
            faults: record.faults,
            trace_hash: record.hash.finish(),
            simulated: self.now(),
            lines: record.lines,
            nodes: record.nodes,
        }
    }

    fn push(&self, who: String, text: String, is_always_shown: bool) {
        self.record.lock().lines.push(Line {
            at: self.now(),
            who,
            text,
            is_always_shown,
        });
    }
}
