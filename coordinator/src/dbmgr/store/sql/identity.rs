use async_trait::async_trait;
use evershard_protocol::ids::{NodeId, StoreId};
use evershard_store::{Result, tables::IdentityTables};

use super::rows::*;

#[async_trait]
impl IdentityTables for Box<dyn Session> {
    async fn store_id(&mut self) -> Result<StoreId> {
        let sql = "SELECT store_id FROM store_identity";
        self.number(sql, &[], "store_id").await.map(StoreId)
    }

    async fn has_dbmgr(&mut self, node: NodeId) -> Result<bool> {
        let sql = "SELECT node FROM dbmgrs WHERE node = ?";
        self.any(sql, &values![node]).await
    }

    async fn set_dbmgr_listed(&mut self, node: NodeId, listed: bool) -> Result<()> {
        let sql = match listed {
            true => "INSERT INTO dbmgrs (node) VALUES (?) ON CONFLICT DO NOTHING",
            false => "DELETE FROM dbmgrs WHERE node = ?",
        };
        self.execute(sql, &values![node]).await
    }
}
