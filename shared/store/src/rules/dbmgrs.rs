//! Which dbmgrs share this store.

use evershard_protocol::{
    ids::NodeId,
    proto::store::{DbmgrFound, FindDbmgr},
};

use crate::{Result, Tables};

pub async fn find(tx: &mut dyn Tables, request: FindDbmgr) -> Result<DbmgrFound> {
    let found = tx.has_dbmgr(NodeId(request.node)).await?;
    Ok(DbmgrFound { found })
}
