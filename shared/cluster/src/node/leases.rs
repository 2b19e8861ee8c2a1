//! A node's lease, and the watch that it keeps on the others'.

use std::time::Duration;

use evershard_protocol::{
    ids::StoreId,
    proto::node::{Identify, Lease, Role},
};
use tokio::time::sleep;
use tracing::{debug, info};

use super::Node;
use crate::{
    calls::Caller,
    directory::DirectoryError,
    membership::{ClusterConflict, clock_skew::ClockSkew, millis},
};

/// How often a node renews its lease.
pub const LEASE_RENEWAL: Duration = Duration::from_millis(500);
/// How long a lease outlives its last renewal.
pub const LEASE_LIFETIME: Duration = Duration::from_millis(1500);
pub(super) const JOIN_INTERVAL: Duration = Duration::from_millis(200);
const WATCH_INTERVAL: Duration = Duration::from_secs(2);

impl Node {
    /// Publishes the node's lease now, and renews it while the node lives. `describe` gives
    /// the addresses and the load; the rest is filled in.
    pub async fn keep_lease(&self, describe: impl Fn() -> Lease + Send + Sync + 'static) {
        self.renew(describe()).await;
        let node = self.clone();
        self.spawn(async move {
            loop {
                sleep(LEASE_RENEWAL).await;
                node.renew(describe()).await;
            }
        });
        self.spawn(self.clone().watch_cluster());
    }

    async fn renew(&self, lease: Lease) {
        let cluster = self.membership.cluster();
        if let Err(error) = self.publish(Lease { cluster, ..lease }).await {
            debug!(%error, "the lease was not renewed");
        }
    }

    pub(super) async fn publish(&self, lease: Lease) -> Result<(), DirectoryError> {
        let lease = Lease {
            node: self.id.0,
            role: self.role.into(),
            http: self.http.as_deref().map(str::to_owned),
            clock_ms: millis(self.clock.unix_time()),
            ..lease
        };
        self.whole_directory.put_lease(lease, LEASE_LIFETIME).await
    }

    pub(super) async fn all_leases(&self, roles: &[Role]) -> Result<Vec<Lease>, DirectoryError> {
        let mut leases = Vec::new();
        for &role in roles {
            leases.extend(self.whole_directory.leases(role).await?);
        }
        Ok(leases)
    }

    /// Each node compares itself with the dbmgrs, and they with everyone.
    async fn watch_cluster(self) {
        let roles = match self.role {
            Role::Dbmgr => &Role::ALL[..],
            _ => &[Role::Dbmgr],
        };
        let clocks = ClockSkew::new(&self.metrics);
        let store = self.learn_store().await;
        info!(%store, "joined the cluster");
        loop {
            let mut leases = self.all_leases(roles).await.unwrap_or_default();
            leases.retain(|lease| !lease.joining);
            for theirs in leases.iter().filter_map(|lease| lease.cluster) {
                // Two clusters can form if they cannot see each other at first. The younger one fails.
                if let Err(other) = self.membership.meet(Some(theirs))
                    && (self.membership.cluster()).is_some_and(|ours| ours.age_ms < theirs.age_ms)
                {
                    return self.fail(ClusterConflict(other));
                }
            }
            clocks.compare(self.clock.unix_time(), &leases);
            sleep(WATCH_INTERVAL).await;
        }
    }

    async fn learn_store(&self) -> StoreId {
        let caller = Caller::new(self);
        loop {
            if let Some(store) = self.membership.store() {
                return store;
            }
            let dbmgrs = self.directory.leases(Role::Dbmgr).await.unwrap_or_default();
            let is_there = dbmgrs.iter().any(|lease| lease.cluster.is_some());
            if !is_there || caller.call(&Identify {}).await.is_err() {
                sleep(JOIN_INTERVAL).await;
            }
        }
    }
}
