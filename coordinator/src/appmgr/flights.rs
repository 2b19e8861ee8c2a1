use std::{collections::BTreeMap, sync::Arc};

use evershard_cluster::node::Node;
use futures_util::{FutureExt, future::Shared};
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// The result of a piece of work. It is an error if the node was killed first.
pub type Flight<V> = Shared<oneshot::Receiver<V>>;

/// Work that is done once for all who want it at the same time.
pub struct Flights<K, V> {
    node: Node,
    running: Arc<Mutex<BTreeMap<K, Flight<V>>>>,
}

impl<K, V> Flights<K, V>
where
    K: Ord + Clone + Send + 'static,
    V: Clone + Send + Sync + 'static,
{
    pub fn new(node: &Node) -> Self {
        Self {
            node: node.clone(),
            running: Arc::default(),
        }
    }

    /// Starts `work`, unless some runs under `key` already. It goes on whether or not anyone waits.
    pub fn join(&self, key: K, work: impl Future<Output = V> + Send + 'static) -> Flight<V> {
        let (sender, flight) = {
            let mut running = self.running.lock();
            if let Some(flight) = running.get(&key) {
                return flight.clone();
            }
            let (sender, receiver) = oneshot::channel();
            let flight = receiver.shared();
            running.insert(key.clone(), flight.clone());
            (sender, flight)
        };
        let landing = Landing(self.running.clone(), key);
        self.node.spawn(async move {
            let value = work.await;
            drop(landing);
            let _ = sender.send(value);
        });
        flight
    }

    pub fn count(&self) -> usize {
        self.running.lock().len()
    }

    pub fn is_running(&self, key: &K) -> bool {
        self.running.lock().contains_key(key)
    }
}

/// Frees a key however its work ends.
struct Landing<K: Ord, V>(Arc<Mutex<BTreeMap<K, Flight<V>>>>, K);

impl<K: Ord, V> Drop for Landing<K, V> {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}
