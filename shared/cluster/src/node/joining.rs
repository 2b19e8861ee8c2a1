//! How a dbmgr joins the running cluster of its store, or founds one.

use std::{cmp::Reverse, time::Duration};

use evershard_protocol::{
    ids::{NodeId, StoreId},
    proto::node::{Cluster, Lease, Role},
};
use tokio::time::{Instant, sleep};

use super::{
    Node,
    leases::{JOIN_INTERVAL, LEASE_LIFETIME, LEASE_RENEWAL},
};
use crate::{
    directory::DirectoryError,
    membership::{ClusterConflict, OtherStore},
};

/// Within this time, every live node has written its lease to a directory that came back empty.
const REFILL_TIME: Duration = LEASE_RENEWAL.saturating_mul(2);
/// A lease that is still there after this long has a live node.
const CONFLICT_TIMEOUT: Duration = LEASE_LIFETIME.saturating_mul(2);

/// What a joining dbmgr finds in the directory.
struct Clusters {
    /// The cluster of its own store.
    running: Option<Cluster>,
    /// The oldest of another store.
    other: Option<Cluster>,
    dbmgrs: Vec<NodeId>,
}

impl Node {
    /// For a dbmgr: joins the running cluster of `store`, or founds it, and returns the other
    /// dbmgrs, those that are still joining included. Waits for the directory.
    pub async fn join_cluster(&self, store: StoreId) -> Result<Vec<NodeId>, ClusterConflict> {
        let (mut answering_since, mut conflict_since) = (None, None);
        loop {
            let new = Cluster::founded(store, self.clock.unix_time());
            let Ok(seen) = self.look_for_clusters(new).await else {
                (answering_since, conflict_since) = (None, None);
                sleep(JOIN_INTERVAL).await;
                continue;
            };
            let ours = seen.running.unwrap_or(new);
            let answering = answering_since.get_or_insert_with(Instant::now).elapsed();
            match seen.other.filter(|other| other.age_ms >= ours.age_ms) {
                Some(other) => {
                    let since = conflict_since.get_or_insert_with(Instant::now);
                    if since.elapsed() >= CONFLICT_TIMEOUT {
                        let (ours, theirs) = (store, StoreId(other.store));
                        return Err(ClusterConflict(OtherStore { ours, theirs }));
                    }
                }
                None if seen.running.is_some() || answering >= REFILL_TIME => {
                    self.membership.meet(Some(ours)).map_err(ClusterConflict)?;
                    return Ok(seen.dbmgrs);
                }
                None => conflict_since = None,
            }
            sleep(JOIN_INTERVAL).await;
        }
    }

    /// It writes before it reads, so that of two dbmgrs that start together one sees the other.
    async fn look_for_clusters(&self, new: Cluster) -> Result<Clusters, DirectoryError> {
        self.publish(Lease {
            cluster: Some(new),
            joining: true,
            ..Lease::default()
        })
        .await?;
        let leases = self.all_leases(&Role::ALL).await?;
        let unsigned = self.whole_directory.unsigned_leases(Role::Dbmgr).await?;
        let serving = leases.iter().filter(|lease| !lease.joining);
        let ours = (serving.filter_map(|lease| lease.cluster)).filter(|it| it.store == new.store);
        let clusters = (leases.iter().chain(&unsigned)).filter_map(|lease| lease.cluster);
        let dbmgrs = (leases.iter()).filter(|it| it.role() == Role::Dbmgr && it.node != self.id.0);
        Ok(Clusters {
            running: ours.min_by_key(|it| (it.founded_ms, Reverse(it.age_ms))),
            other: (clusters.filter(|it| it.store != new.store)).max_by_key(|it| it.age_ms),
            dbmgrs: dbmgrs.map(|lease| NodeId(lease.node)).collect(),
        })
    }
}
