//! A node's lease, and what it learns from the others': its cluster, and their clocks.

use std::{cmp::Reverse, sync::atomic::AtomicU64, time::Duration};

use evershard_protocol::{
    ids::{NodeId, StoreId},
    proto::node::{Cluster, Identify, Lease, Role},
};
use prometheus_client::metrics::gauge::Gauge;
use tokio::time::{Instant, sleep};
use tracing::{debug, info, warn};

use super::{Node, OtherStore, membership::millis};
use crate::{calls::Caller, directory::DirectoryError};

/// How often a node renews its lease.
pub const LEASE_RENEWAL: Duration = Duration::from_millis(500);
/// How long a lease outlives its last renewal.
pub const LEASE_LIFETIME: Duration = Duration::from_millis(1500);
/// By then every live node has written to a directory that came back empty.
const REFILL: Duration = LEASE_RENEWAL.saturating_mul(2);
/// A lease that is still there after this long has a live node.
const CONFLICT_TIMEOUT: Duration = LEASE_LIFETIME.saturating_mul(2);
const JOIN_INTERVAL: Duration = Duration::from_millis(200);
const WATCH_INTERVAL: Duration = Duration::from_secs(2);
/// Well over a lease's lifetime, since the time in it is that old.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(5);
const SKEW_WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// The directory is in use by the cluster of another store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "this node's store is {}, but the cluster that runs on this Redis and prefix has store {}: \
     check the dbmgr's --database, or give each cluster its own --redis-prefix",
    .0.ours, .0.theirs
)]
pub struct ClusterConflict(pub OtherStore);

/// What a joining dbmgr finds in the directory.
struct Survey {
    /// The cluster of its own store.
    running: Option<Cluster>,
    /// The oldest of another store.
    other: Option<Cluster>,
    dbmgrs: Vec<NodeId>,
}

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

    /// For a dbmgr: joins the running cluster of `store`, or founds it, and returns the other
    /// dbmgrs, those that are still joining included. Waits for the directory.
    pub async fn join_cluster(&self, store: StoreId) -> Result<Vec<NodeId>, ClusterConflict> {
        let (mut answering_since, mut conflict_since) = (None, None);
        loop {
            let new = Cluster::founded(store, self.clock.unix_time());
            let Ok(seen) = self.survey(new).await else {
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
                None if seen.running.is_some() || answering >= REFILL => {
                    self.membership.meet(Some(ours)).map_err(ClusterConflict)?;
                    return Ok(seen.dbmgrs);
                }
                None => conflict_since = None,
            }
            sleep(JOIN_INTERVAL).await;
        }
    }

    /// It writes before it reads, so that of two dbmgrs that start together one sees the other.
    async fn survey(&self, new: Cluster) -> Result<Survey, DirectoryError> {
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
        Ok(Survey {
            running: ours.min_by_key(|it| (it.founded_ms, Reverse(it.age_ms))),
            other: (clusters.filter(|it| it.store != new.store)).max_by_key(|it| it.age_ms),
            dbmgrs: dbmgrs.map(|lease| NodeId(lease.node)).collect(),
        })
    }

    async fn renew(&self, lease: Lease) {
        let cluster = self.membership.cluster();
        if let Err(error) = self.publish(Lease { cluster, ..lease }).await {
            debug!(%error, "the lease was not renewed");
        }
    }

    async fn publish(&self, lease: Lease) -> Result<(), DirectoryError> {
        let lease = Lease {
            node: self.id.0,
            role: self.role.into(),
            http: self.http.as_deref().map(str::to_owned),
            clock_ms: millis(self.clock.unix_time()),
            ..lease
        };
        self.whole_directory.put_lease(lease, LEASE_LIFETIME).await
    }

    async fn all_leases(&self, roles: &[Role]) -> Result<Vec<Lease>, DirectoryError> {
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
        let mut clocks = ClockWatch::new(&self);
        let store = self.learn_store().await;
        info!(%store, "joined the cluster");
        loop {
            let mut leases = self.all_leases(roles).await.unwrap_or_default();
            leases.retain(|lease| !lease.joining);
            for theirs in leases.iter().filter_map(|lease| lease.cluster) {
                // Two clusters that could not see each other as they started: the younger goes.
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

/// Reports clocks that differ. Tickets go by the cluster's time, but logs and letters do not.
struct ClockWatch {
    skew: Gauge<f64, AtomicU64>,
    warned: Option<Instant>,
}

impl ClockWatch {
    fn new(node: &Node) -> Self {
        let help = "How far the clock is from another node's, if that is over five seconds";
        Self {
            skew: (node.metrics).register("clock_skew_seconds", help, Gauge::default()),
            warned: None,
        }
    }

    fn compare(&mut self, now: Duration, leases: &[Lease]) {
        let skew = |lease: &Lease| now.abs_diff(Duration::from_millis(lease.clock_ms));
        let dated = leases.iter().filter(|lease| lease.clock_ms > 0);
        let worst = dated.max_by_key(|lease| skew(lease));
        let Some(other) = worst.filter(|lease| skew(lease) > MAX_CLOCK_SKEW) else {
            self.skew.set(0.0);
            return;
        };
        self.skew.set(skew(other).as_secs_f64());
        if (self.warned).is_none_or(|at| at.elapsed() >= SKEW_WARNING_INTERVAL) {
            self.warned = Some(Instant::now());
            let (seconds, role, node) = (skew(other).as_secs(), other.role().name(), other.node);
            let side = match millis(now) > other.clock_ms {
                true => "ahead of",
                false => "behind",
            };
            warn!("clock skew: this machine's clock is {seconds} s {side} that of {role} {node}");
        }
    }
}
