//! Whether a node can serve: what it needs of others, looked up when it is asked.

use std::time::Duration;

use evershard_cluster::node::Node;
use evershard_protocol::proto::node::Role;
use evershard_space::Space;

use super::http::Health;

/// A space whose commit has waited this long is not saving, whatever the dbmgrs' leases say.
const MAX_COMMIT_AGE: Duration = Duration::from_secs(5);

/// Whether the directory answers, and names a node of each of `roles` that takes work.
pub(super) async fn needs(node: &Node, roles: &[Role]) -> Health {
    for &role in roles {
        // Anyone may ask, so addresses stay out of the answer.
        let leases = node.directory.leases(role).await;
        let mut leases = leases.map_err(|error| error.summary())?;
        leases.retain(|lease| !lease.draining);
        if leases.is_empty() {
            return Err(format!("no {} is running", role.name()));
        }
        if role == Role::Dbmgr {
            let can_write = leases.iter().any(|lease| !lease.failing);
            check(can_write, "the store is unavailable")?;
        }
    }
    check(node.membership().store().is_some(), "no dbmgr has answered")
}

pub(super) fn saves(space: &Space) -> Health {
    let age = space.commit_age();
    let why = format!("a commit has waited {} s for the store", age.as_secs());
    check(age < MAX_COMMIT_AGE, &why)
}

pub(super) fn check(is_well: bool, otherwise: &str) -> Health {
    is_well.then_some(()).ok_or_else(|| otherwise.to_owned())
}
