//! The routes that list and drain nodes.

use std::time::Duration;

use evershard_cluster::{calls::CallError, node::LEASE_LIFETIME};
use evershard_protocol::{
    ids::NodeId,
    proto::node::{Drain, Lease, Role},
};
use tokio::time::{sleep, timeout};
use tracing::info;

use super::handler::*;
use crate::appmgr::{map_check, rebalancing::utilisation};

/// Shorter than `ctl`'s own timeout, so that it gets the reason.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(110);
const LEASE_POLL: Duration = Duration::from_millis(50);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_nodes))
        .routes(routes!(drain_node))
}

#[derive(Serialize, ToSchema)]
pub struct Node {
    id: String,
    /// `login`, `game`, `space`, `appmgr` or `dbmgr`.
    role: &'static str,
    /// Connections of a gateway, characters of a space.
    load: u32,
    /// The share of a space's tick threads that its worlds need. Above 1, it cannot keep up.
    utilisation: Option<f64>,
    draining: bool,
    /// A tick that has lasted 5 s goes on.
    failing: bool,
    /// Where it serves HTTP.
    url: Option<String>,
    /// The maps in which it differs from most nodes.
    other_maps: Vec<String>,
}

impl From<Lease> for Node {
    fn from(lease: Lease) -> Self {
        Self {
            id: lease.node.to_string(),
            role: lease.role().name(),
            load: lease.load,
            utilisation: (lease.role() == Role::Space)
                .then(|| (utilisation(&lease) * 1e3).round() / 1e3),
            draining: lease.draining,
            failing: lease.failing,
            url: lease.http,
            other_maps: Vec::new(),
        }
    }
}

/// Lists the nodes that have a lease.
#[utoipa::path(get, path = "/nodes", responses((status = OK, body = [Node])))]
async fn list_nodes(admin: Admin) -> Rows<Node> {
    let leases = leases(&admin).await?;
    let mut differences = map_check::compare(&leases, &admin.maps);
    rows(leases.into_iter().map(|lease| Node {
        other_maps: differences.remove(&NodeId(lease.node)).unwrap_or_default(),
        ..lease.into()
    }))
}

/// Empties a space or a game, for good.
#[utoipa::path(post, path = "/nodes/{id}/drain", params(("id" = String, Path)),
    responses((status = OK, body = [Node])))]
async fn drain_node(admin: Admin, Path(id): Path<String>) -> Rows<Node> {
    let node = parse_id("a node", &id)?;
    let missing = || NotFound(format!("there is no node {node}"));
    let mut lease = lease_of(&admin, node).await?.ok_or_else(missing)?;
    let role = lease.role().name();
    if !matches!(lease.role(), Role::Space | Role::Game) {
        let why = format!("only a space or a game can be drained, and {node} has the role {role}");
        return Err(Conflict(why));
    }
    info!(node, role, "draining a node");
    let caller = admin.caller.with_timeout(DRAIN_TIMEOUT);
    match caller.call_at(&lease.address, &Drain {}).await {
        Ok(_) => {}
        Err(CallError::NoAnswer(_)) => {
            let why = format!("node {node} has stopped, or is still draining");
            return Err(Unavailable(why));
        }
        Err(error) => return Err(error.into()),
    }
    // So that the next listing agrees, and nothing is placed there meanwhile.
    let shown = async {
        while let Ok(Some(lease)) = lease_of(&admin, node).await
            && !(lease.draining && lease.load == 0)
        {
            sleep(LEASE_POLL).await;
        }
    };
    let _ = timeout(2 * LEASE_LIFETIME, shown).await;
    (lease.draining, lease.load, lease.tick_load) = (true, 0, 0.0);
    rows([lease.into()])
}

async fn leases(admin: &Admin) -> Result<Vec<Lease>, ApiError> {
    let mut leases = Vec::new();
    for role in Role::ALL {
        leases.extend(admin.node.directory.leases(role).await?);
    }
    Ok(leases)
}

async fn lease_of(admin: &Admin, node: u64) -> Result<Option<Lease>, ApiError> {
    Ok(leases(admin).await?.into_iter().find(|it| it.node == node))
}
