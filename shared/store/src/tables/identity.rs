use async_trait::async_trait;
use evershard_protocol::ids::{NodeId, StoreId};

use crate::Result;

/// The store's id, and the dbmgrs that have registered in it.
#[async_trait]
pub trait IdentityTables: Send {
    /// The id that the store was given when it was made. Its copies have the same.
    async fn store_id(&mut self) -> Result<StoreId>;
    /// Whether a dbmgr is listed.
    async fn has_dbmgr(&mut self, node: NodeId) -> Result<bool>;
    /// Puts a dbmgr on the list, or takes it off.
    async fn set_dbmgr_listed(&mut self, node: NodeId, listed: bool) -> Result<()>;
}
