//! Single-flight: callers that want the same work at the same time share one run of it.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::{FutureExt, future::Shared};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::node::Node;

/// The result of a piece of work. It is an error if the node was killed first.
pub type SharedResult<V> = Shared<oneshot::Receiver<V>>;

/// Runs at most one piece of work for each key at a time.
pub struct SingleFlight<K, V> {
    node: Node,
    running: Arc<Mutex<BTreeMap<K, SharedResult<V>>>>,
}

impl<K, V> SingleFlight<K, V>
where
    K: Ord + Clone + Send + 'static,
    V: Clone + Send + Sync + 'static,
{
    /// The work runs in tasks of `node`.
    pub fn new(node: &Node) -> Self {
        Self {
            node: node.clone(),
            running: Arc::default(),
        }
    }

    /// Starts `work`, unless some runs under `key` already. It goes on whether or not anyone waits.
    pub fn join(&self, key: K, work: impl Future<Output = V> + Send + 'static) -> SharedResult<V> {
        let (sender, result) = {
            let mut running = self.running.lock();
            if let Some(result) = running.get(&key) {
                return result.clone();
            }
            let (sender, receiver) = oneshot::channel();
            let result = receiver.shared();
            running.insert(key.clone(), result.clone());
            (sender, result)
        };
        let free_key = FreeKey(self.running.clone(), key);
        self.node.spawn(async move {
            let value = work.await;
            drop(free_key);
            let _ = sender.send(value);
        });
        result
    }

    /// How many keys have work running.
    pub fn count(&self) -> usize {
        self.running.lock().len()
    }

    /// Whether `key` has work running.
    pub fn is_running(&self, key: &K) -> bool {
        self.running.lock().contains_key(key)
    }
}

/// Frees a key however its work ends.
struct FreeKey<K: Ord, V>(Arc<Mutex<BTreeMap<K, SharedResult<V>>>>, K);

impl<K: Ord, V> Drop for FreeKey<K, V> {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}
