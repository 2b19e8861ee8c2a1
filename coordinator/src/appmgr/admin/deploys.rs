//! The routes that move worlds and empty nodes.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    extract::{Path, State, rejection::PathRejection},
    http::StatusCode,
};
use evershard_cluster::{calls::CallError, node::LEASE_LIFETIME};
use evershard_protocol::{
    ids::{NodeId, WorldId},
    proto::{
        node::{Drain, Lease, Role},
        store::Scope,
    },
};
use serde::Deserialize;
use tokio::time::{sleep, timeout};
use tracing::info;

use super::{
    Admin, ApiError,
    body::JsonBody,
    listings::{self, Listing, NodeRow, RunningWorld},
};

/// Short of `ctl`'s own timeout, so that it hears why.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(110);
const LEASE_POLL: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    space: String,
}

pub async fn migrate(
    State(admin): State<Arc<Admin>>,
    world: Result<Path<String>, PathRejection>,
    JsonBody(Destination { space }): JsonBody<Destination>,
) -> Listing<RunningWorld> {
    let (world, space) = (parse_id("a world", &world?.0)?, parse_id("a node", &space)?);
    (admin.placement.migrate(WorldId(world), NodeId(space))).await?;
    let map = String::new();
    listings::running_worlds(&admin, &Scope { world, map }).await
}

pub async fn drain(
    State(admin): State<Arc<Admin>>,
    node: Result<Path<String>, PathRejection>,
) -> Listing<NodeRow> {
    let node = parse_id("a node", &node?.0)?;
    let missing = || ApiError::new(StatusCode::NOT_FOUND, format!("there is no node {node}"));
    let lease = lease_of(&admin, node).await?.ok_or_else(missing)?;
    let role = lease.role().name();
    if !matches!(lease.role(), Role::Space | Role::Game) {
        let why = format!("only a space or a game can be drained, and {node} has the role {role}");
        return Err(ApiError::new(StatusCode::CONFLICT, why));
    }
    info!(node, role, "draining a node");
    let caller = admin.placement.caller.with_timeout(DRAIN_TIMEOUT);
    match caller.call_at(&lease.address, &Drain {}).await {
        Ok(_) => {}
        Err(CallError::NoAnswer(_)) => {
            let why = format!("node {node} has stopped, or is still draining");
            return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, why));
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
    Ok(Json(vec![NodeRow::from(Lease {
        draining: true,
        load: 0,
        ..lease
    })]))
}

async fn lease_of(admin: &Admin, node: u64) -> Result<Option<Lease>, ApiError> {
    let mut leases = listings::leases(admin).await?.into_iter();
    Ok(leases.find(|lease| lease.node == node))
}

pub fn parse_id(kind: &str, text: &str) -> Result<u64, ApiError> {
    let id = text.parse::<i64>().ok().filter(|&id| id > 0);
    id.map(i64::unsigned_abs)
        .ok_or_else(|| ApiError::bad_request(format!("{text:?} is not {kind} id")))
}
