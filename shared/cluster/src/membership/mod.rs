//! Which cluster a node belongs to, and that cluster's time.
//!
//! A dbmgr learns its cluster from its store. Any other node takes that of the first node that it
//! exchanges a call with, and keeps it. A lease is not enough, since it outlives its node.

pub(crate) mod clock_skew;
pub(crate) mod directory;

use std::time::Duration;

use evershard_protocol::{ids::StoreId, proto::node::Cluster};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// Two nodes, or a node and a token, belong to different stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it belongs to store {theirs}, and this node to store {ours}")]
pub struct OtherStore {
    /// This node's store.
    pub ours: StoreId,
    /// The other's.
    pub theirs: StoreId,
}

/// The directory is in use by the cluster of another store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "this node's store is {}, but the cluster that runs on this Redis and prefix has store {}: \
     check the dbmgr's --database, or give each cluster its own --redis-prefix",
    .0.ours, .0.theirs
)]
pub struct ClusterConflict(pub OtherStore);

/// What a node knows of its cluster.
#[derive(Default)]
pub struct Membership {
    /// The cluster, and when it had that age.
    cluster: Mutex<Option<(Cluster, Instant)>>,
    known: CancellationToken,
}

impl Membership {
    /// The cluster as of now.
    pub fn cluster(&self) -> Option<Cluster> {
        self.cluster.lock().map(aged)
    }

    /// The cluster's store.
    pub fn store(&self) -> Option<StoreId> {
        self.cluster().map(|cluster| StoreId(cluster.store))
    }

    /// Completes once [`Self::store`] is known.
    pub async fn known(&self) {
        self.known.cancelled().await;
    }

    /// Joins another node's cluster if this one has none, and otherwise compares the two.
    ///
    /// Nodes of one store converge on the earliest founding and its highest age, so the cluster's
    /// time follows no machine's clock.
    pub fn meet(&self, theirs: Option<Cluster>) -> Result<(), OtherStore> {
        let Some(theirs) = theirs else {
            return Ok(());
        };
        let mut cluster = self.cluster.lock();
        match cluster.map(aged) {
            Some(ours) if ours.store != theirs.store => {
                return Err(OtherStore {
                    ours: StoreId(ours.store),
                    theirs: StoreId(theirs.store),
                });
            }
            Some(ours) if (ours.founded_ms, theirs.age_ms) <= (theirs.founded_ms, ours.age_ms) => {
                return Ok(());
            }
            Some(_) => {}
            None => self.known.cancel(),
        }
        *cluster = Some((theirs, Instant::now()));
        Ok(())
    }
}

fn aged((cluster, at): (Cluster, Instant)) -> Cluster {
    Cluster {
        age_ms: cluster.age_ms.saturating_add(millis(at.elapsed())),
        ..cluster
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cluster(store: u64, founded_ms: u64, age_ms: u64) -> Option<Cluster> {
        Some(Cluster {
            store,
            founded_ms,
            age_ms,
        })
    }

    #[tokio::test(start_paused = true)]
    async fn a_node_keeps_its_first_store_and_follows_the_earliest_founding() {
        let membership = Membership::default();
        membership.meet(None).unwrap();
        assert_eq!(membership.store(), None);
        for met in [(50, 1), (40, 2), (40, 7), (40, 3), (45, 99)] {
            membership.meet(cluster(1, met.0, met.1)).unwrap();
        }
        let refusal = membership.meet(cluster(2, 0, 999)).unwrap_err();
        assert_eq!((refusal.ours, refusal.theirs), (StoreId(1), StoreId(2)));
        tokio::time::sleep(Duration::from_millis(10)).await;
        assert_eq!(membership.cluster(), cluster(1, 40, 17));
    }
}
