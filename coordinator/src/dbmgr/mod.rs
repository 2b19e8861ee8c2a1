//! dbmgr: the only role that speaks SQL. It answers the calls of `store.proto` by applying one
//! set of rules to whichever [`Store`] it is given.

mod calls;
mod commit_queue;
mod identity;
mod maintenance;
mod metrics;
mod store;
#[cfg(test)]
mod tests;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use evershard_cluster::{
    link::LinkError,
    node::{ClusterConflict, LEASE_RENEWAL, Node},
};
use evershard_protocol::{
    ids::StoreId,
    proto::node::{Cluster, Done, Identify, Lease, Role},
};
use evershard_store::{Store, rules::maintenance::Task};
pub use identity::StoreCopy;
use identity::{Peers, retry};
pub use store::{
    CopyError, CopySource, CopySummary, OpenError, SqliteStore, copy_store, open_store,
};
use tokio::time::sleep;

/// Why a dbmgr does not serve.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// It cannot listen.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The cluster runs on another store.
    #[error(transparent)]
    OtherStore(#[from] ClusterConflict),
    /// The cluster runs on another copy of its store.
    #[error(transparent)]
    Copy(#[from] StoreCopy),
}

/// A running dbmgr. It serves until its node is killed.
pub struct Dbmgr {
    node: Node,
    store: Arc<dyn Store>,
    draining: Arc<AtomicBool>,
    is_registered: bool,
}

impl Dbmgr {
    /// The node that it runs as.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// Goes on serving while spaces that are stopping have no other dbmgr to save through.
    pub async fn drain(&self) {
        self.draining.store(true, Ordering::Relaxed);
        let spaces = self.node.directory.leases(Role::Space).await;
        if spaces.is_ok_and(|spaces| spaces.is_empty()) {
            return;
        }
        // Spaces that were told to stop at the same moment need this long to show it in their leases.
        sleep(2 * LEASE_RENEWAL).await;
        while self.is_needed().await {
            sleep(LEASE_RENEWAL).await;
        }
    }

    async fn is_needed(&self) -> bool {
        let dbmgrs = self.node.directory.leases(Role::Dbmgr).await;
        let spaces = self.node.directory.leases(Role::Space).await;
        let (Ok(dbmgrs), Ok(spaces)) = (dbmgrs, spaces) else {
            return true;
        };
        dbmgrs.iter().all(|dbmgr| dbmgr.draining || dbmgr.failing)
            && spaces.iter().any(|space| space.draining)
    }

    /// Stops serving and closes the store. What was acknowledged is durable without this.
    pub async fn stop(&self) {
        self.node.kill();
        if self.is_registered {
            // A row that is left does no harm.
            let _ = identity::set_listed(&self.node, &*self.store, false).await;
        }
        self.store.close().await;
    }
}

/// Starts serving a directory that no other store's cluster can use, such as one in this process.
pub async fn start(node: Node, store: Arc<dyn Store>) -> Result<Dbmgr, StartError> {
    let id = retry(&node, || identity::read(&*store)).await;
    let founded = Cluster::founded(id, node.clock.unix_time());
    (node.membership().meet(Some(founded))).map_err(ClusterConflict)?;
    serve(node, store, id).await
}

/// Starts serving a shared directory, unless the cluster there runs on another store or on another
/// copy of this one. It waits for the store and for the directory.
pub async fn join(node: Node, store: Arc<dyn Store>) -> Result<Dbmgr, StartError> {
    let id = retry(&node, || identity::read(&*store)).await;
    retry(&node, || identity::set_listed(&node, &*store, true)).await;
    let checked = async {
        let mut peers = Peers::new(&node, id, node.join_cluster(id).await?);
        peers.ask().await?;
        node.spawn(peers.keep_asking());
        Ok(())
    };
    if let Err(refusal) = checked.await {
        let _ = identity::set_listed(&node, &*store, false).await;
        return Err(refusal);
    }
    Ok(Dbmgr {
        is_registered: true,
        ..serve(node, store, id).await?
    })
}

async fn serve(node: Node, store: Arc<dyn Store>, id: StoreId) -> Result<Dbmgr, StartError> {
    // Old names get their skeletons first, so that nobody can take a name that looks like one.
    let index_names = || maintenance::finish(&*store, vec![Task::AddSkeletons], || Duration::ZERO);
    retry(&node, index_names).await;
    let router = calls::router(&node, &store).on(async |_: Identify| Ok(Done {}));
    let address = router.listen(&node).await?;
    let [draining, failing] = [(); 2].map(|()| Arc::<AtomicBool>::default());
    node.spawn(identity::watch(
        node.clone(),
        store.clone(),
        id,
        failing.clone(),
    ));
    let is_draining = draining.clone();
    node.keep_lease(move || Lease {
        address: address.clone(),
        draining: is_draining.load(Ordering::Relaxed),
        failing: failing.load(Ordering::Relaxed),
        ..Lease::default()
    })
    .await;
    Ok(Dbmgr {
        node,
        store,
        draining,
        is_registered: false,
    })
}
