use async_trait::async_trait;
use evershard_protocol::ids::{NodeId, StoreId};

use super::rows::Rows;
use crate::{Result, tables::IdentityTables};

#[async_trait]
impl IdentityTables for Rows {
    async fn store_id(&mut self) -> Result<StoreId> {
        Ok(self.id)
    }

    async fn has_dbmgr(&mut self, node: NodeId) -> Result<bool> {
        Ok(self.dbmgrs.contains_key(&node))
    }

    async fn set_dbmgr_listed(&mut self, node: NodeId, listed: bool) -> Result<()> {
        self.dbmgrs.set(node, listed.then_some(()));
        Ok(())
    }
}
