//! dbmgr: the only role that speaks SQL. It answers the calls of `store.proto` by applying one
//! set of rules to whichever [`Store`] it is given.

mod calls;
mod commit_queue;
mod metrics;
mod rules;
mod store;
#[cfg(test)]
mod tests;
mod turns;

use std::sync::Arc;

use evershard_shared::{link::LinkError, node::Node, proto::node::Lease};
#[cfg(feature = "postgres")]
pub use store::PostgresStore;
pub use store::{
    CopyError, CopySource, CopySummary, MemoryStore, OpenError, ServiceTables, SqliteStore, Store,
    StoreError, Transaction, copy_store, open_store, records,
};

/// A running dbmgr. It serves until its node is killed.
pub struct Dbmgr {
    node: Node,
    store: Arc<dyn Store>,
}

impl Dbmgr {
    /// The node that it runs as.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// Stops serving and closes the store. What was acknowledged is durable without this.
    pub async fn stop(self) {
        self.node.kill();
        self.store.close().await;
    }
}

/// Starts answering calls, and publishes the node's lease.
pub async fn start(node: Node, store: Arc<dyn Store>) -> Result<Dbmgr, LinkError> {
    let address = calls::router(&node, &store).listen(&node).await?;
    node.keep_lease(move || Lease {
        address: address.clone(),
        ..Lease::default()
    })
    .await;
    Ok(Dbmgr { node, store })
}
