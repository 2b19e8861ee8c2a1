//! Which dbmgrs share this store.

use evershard_shared::{
    ids::NodeId,
    proto::store::{DbmgrFound, FindDbmgr},
};

use crate::dbmgr::store::{Result, Transaction};

pub async fn find(tx: &mut dyn Transaction, request: FindDbmgr) -> Result<DbmgrFound> {
    let found = tx.has_dbmgr(NodeId(request.node)).await?;
    Ok(DbmgrFound { found })
}
