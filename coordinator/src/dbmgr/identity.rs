//! Whether a dbmgr's store is the one that its cluster runs on, and can be written.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use evershard_cluster::{
    calls::Caller,
    node::{LEASE_LIFETIME, Node},
};
use evershard_protocol::{
    ids::{NodeId, StoreId},
    proto::{node::Role, store::FindDbmgr},
};
use evershard_store::{Store, StoreError};
use evershard_transport::Backoff;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const CHECK_TIMEOUT: Duration = Duration::from_secs(3);
const PEER_TIMEOUT: Duration = Duration::from_secs(1);

/// Two dbmgrs have the same store's id, and do not see each other's writes.
#[derive(Debug, thiserror::Error)]
#[error(
    "this dbmgr's database is a copy of store {store}, and dbmgr {peer} of the running cluster is \
     on another database of store {store}: check --database, or stop that cluster first"
)]
pub struct StoreCopy {
    store: StoreId,
    peer: NodeId,
}

/// Tries `work` until the store has done it.
pub(super) async fn retry<T, F>(node: &Node, work: impl Fn() -> F) -> T
where
    F: Future<Output = Result<T, StoreError>>,
{
    let first = Duration::from_millis(50);
    let (mut backoff, mut warned) = (Backoff::new(&node.random, first, CHECK_INTERVAL), false);
    loop {
        match work().await {
            Ok(value) => return value,
            Err(error) if !std::mem::replace(&mut warned, true) => {
                (node.span()).in_scope(|| warn!(%error, "waiting for the store"));
            }
            Err(_) => {}
        }
        backoff.wait().await;
    }
}

/// Adds the node to the store's list of dbmgrs, or takes it off.
pub(super) async fn set_listed(node: &Node, store: &dyn Store, is: bool) -> Result<(), StoreError> {
    let mut transaction = store.begin().await?;
    transaction.tables().set_dbmgr_listed(node.id(), is).await?;
    transaction.commit().await
}

pub(super) async fn read(store: &dyn Store) -> Result<StoreId, StoreError> {
    store.snapshot().await?.tables().store_id().await
}

/// The dbmgrs that were running when this one joined, and have not yet found it in their store.
/// A backup has the same id as its original. So this dbmgr lists itself in its store, and asks the
/// others whether they see that row.
pub(super) struct Peers {
    node: Node,
    store: StoreId,
    caller: Caller,
    unconfirmed: Vec<u64>,
}

impl Peers {
    pub fn new(node: &Node, store: StoreId, unconfirmed: Vec<NodeId>) -> Self {
        Self {
            node: node.clone(),
            store,
            caller: Caller::new(node).with_timeout(PEER_TIMEOUT),
            unconfirmed: unconfirmed.into_iter().map(|peer| peer.0).collect(),
        }
    }

    /// Asks each peer that has a lease. One that does not answer may be dead, so that is no error.
    pub async fn ask(&mut self) -> Result<(), StoreCopy> {
        let leases = self.node.directory.leases(Role::Dbmgr).await;
        let mut leases = leases.unwrap_or_default();
        leases.retain(|lease| self.unconfirmed.contains(&lease.node));
        let find = FindDbmgr {
            node: self.node.id().0,
        };
        let calls = (leases.iter()).map(|lease| self.caller.call_at(&lease.address, &find));
        let answers = join_all(calls).await;
        for (lease, answer) in leases.iter().zip(answers) {
            match answer {
                Ok(answer) if answer.found => self.unconfirmed.retain(|&peer| peer != lease.node),
                Ok(_) => {
                    let (store, peer) = (self.store, NodeId(lease.node));
                    return Err(StoreCopy { store, peer });
                }
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// Goes on asking, for a peer that was cut off or still joining.
    pub async fn keep_asking(mut self) {
        while !self.unconfirmed.is_empty() {
            sleep(LEASE_LIFETIME).await;
            if let Err(copy) = self.ask().await {
                return self.node.fail(copy);
            }
        }
    }
}

/// Keeps `failing` true while the store takes no writes, and fails the node if the database that
/// its URL leads to has been replaced by another.
pub(super) async fn watch(
    node: Node,
    store: Arc<dyn Store>,
    id: StoreId,
    failing: Arc<AtomicBool>,
) {
    loop {
        sleep(CHECK_INTERVAL).await;
        let checked = timeout(CHECK_TIMEOUT, async {
            store.check_writable().await?;
            read(&*store).await
        });
        let silence = || Err(StoreError("it does not answer".into()));
        let checked = checked.await.unwrap_or_else(|_| silence());
        match (failing.swap(checked.is_err(), Ordering::Relaxed), checked) {
            (_, Ok(found)) if found != id => {
                node.fail(format_args!(
                    "the database was store {id}, and is now store {found}"
                ));
                // At once: no commit may reach it.
                return node.kill();
            }
            (false, Err(error)) => warn!(%error, "nothing can be saved"),
            (true, Ok(_)) => info!("the store takes writes again"),
            _ => {}
        }
    }
}
