use std::{any::Any, collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use prometheus_client::registry::{Metric, Registry};

/// A process's Prometheus metrics.
#[derive(Clone)]
pub struct Metrics(Arc<Mutex<Registered>>);

struct Registered {
    registry: Registry,
    by_name: BTreeMap<&'static str, Box<dyn Any + Send>>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Registered {
            registry: Registry::with_prefix("evershard"),
            by_name: BTreeMap::new(),
        })))
    }
}

impl Metrics {
    /// Registers `metric` as `evershard_<name>`, or returns the one that already has the
    /// name: nodes that share a process add to the same series.
    pub fn register<M: Metric + Clone>(&self, name: &'static str, help: &str, metric: M) -> M {
        let mut registered = self.0.lock();
        let existing = registered.by_name.get(name);
        if let Some(existing) = existing.and_then(|any| any.downcast_ref::<M>()) {
            return existing.clone();
        }
        registered.registry.register(name, help, metric.clone());
        registered.by_name.insert(name, Box::new(metric.clone()));
        metric
    }

    /// Every metric, in the OpenMetrics text format.
    pub fn render(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.0.lock().registry)
            .expect("writing to a string cannot fail");
        text
    }
}
