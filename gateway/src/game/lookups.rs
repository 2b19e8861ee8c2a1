//! Questions to appmgr. All who ask the same one while it is open share one call.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use evershard_cluster::{
    calls::{CallError, Caller},
    node::Node,
};
use evershard_protocol::{
    ids::WorldId,
    proto::placement::{FindWorld, LocateWorld, Placed},
};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tracing::debug;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lookup {
    /// Where this world runs.
    World(WorldId),
    /// A world of this public map, other than these.
    Map { map: String, full: Vec<WorldId> },
}

#[derive(Clone)]
pub struct Lookups {
    node: Node,
    appmgr: Caller,
    open: Arc<Mutex<BTreeMap<Lookup, Vec<oneshot::Sender<Placed>>>>>,
}

impl Lookups {
    pub fn new(node: &Node, appmgr: Caller) -> Self {
        Self {
            node: node.clone(),
            appmgr,
            open: Arc::default(),
        }
    }

    /// `None` if no appmgr answered.
    pub async fn ask(&self, lookup: Lookup) -> Option<Placed> {
        let (waiter, answer) = oneshot::channel();
        match self.open.lock().entry(lookup) {
            Entry::Occupied(mut waiters) => waiters.get_mut().push(waiter),
            Entry::Vacant(first) => {
                // A task of its own, so that the call outlives whoever asked first.
                self.node.spawn(self.clone().resolve(first.key().clone()));
                first.insert(vec![waiter]);
            }
        }
        answer.await.ok()
    }

    async fn resolve(self, lookup: Lookup) {
        let answer = self.call(&lookup).await;
        let waiters = self.open.lock().remove(&lookup).unwrap_or_default();
        match answer {
            Ok(placed) => waiters.into_iter().for_each(|waiter| {
                // A session that has ended needs no answer.
                let _ = waiter.send(placed.clone());
            }),
            Err(cause) => debug!(?lookup, %cause, "appmgr did not answer"),
        }
    }

    async fn call(&self, lookup: &Lookup) -> Result<Placed, CallError> {
        match lookup {
            Lookup::World(world) => self.appmgr.call(&LocateWorld { world: world.0 }).await,
            Lookup::Map { map, full } => {
                let request = FindWorld {
                    map: map.clone(),
                    full: full.iter().map(|world| world.0).collect(),
                    ..FindWorld::default()
                };
                self.appmgr.call(&request).await
            }
        }
    }
}
