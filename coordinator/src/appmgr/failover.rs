//! Notices a dead space, and has its worlds loaded elsewhere at once. Reconciling would too, but
//! a round waits for every slow space.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use evershard_protocol::ids::{NodeId, WorldId};
use tokio::time::sleep;
use tracing::debug;

use super::placement::Placement;

const LEASE_POLL: Duration = Duration::from_millis(100);

pub fn start(placement: Arc<Placement>) {
    let (node, watcher) = (placement.node.clone(), placement.clone());
    node.spawn(async move {
        loop {
            sleep(LEASE_POLL).await;
            watcher.spaces.probe_unleased().await;
        }
    });
    node.spawn(async move {
        loop {
            placement.spaces.next_death().await;
            failover(&placement).await;
        }
    });
}

async fn failover(placement: &Arc<Placement>) {
    let mut rows = match placement.rows("", 0).await {
        Ok(rows) => rows,
        Err(error) => return debug!(%error, "a dead space's worlds are left to reconciling"),
    };
    rows.retain(|row| row.held > 0 && placement.spaces.is_dead(NodeId(row.space)));
    // Loads are rate-limited, so the fullest go first.
    rows.sort_by_key(|row| Reverse(row.held));
    for row in rows {
        drop(placement.locate(WorldId(row.id)));
    }
}
