//! Whether a node can serve: what it needs of others, looked up when it is asked.

use evershard_shared::{node::Node, proto::node::Role};

use crate::serve::http::Health;

/// Whether the directory answers, and names a node of each of `roles` that takes work.
pub(super) async fn needs(node: &Node, roles: &[Role]) -> Health {
    for &role in roles {
        // Anyone may ask, so the cause stays out of the answer.
        let leases = node.directory.leases(role).await;
        let leases = leases.map_err(|_| "the directory is unavailable")?;
        if leases.iter().all(|lease| lease.draining) {
            return Err(format!("no {} is running", role.name()));
        }
    }
    Ok(())
}

pub(super) fn check(is_well: bool, otherwise: &str) -> Health {
    is_well.then_some(()).ok_or_else(|| otherwise.to_owned())
}
