//! `GET /login`: which login gateway a client should dial.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, header::CACHE_CONTROL},
    response::{IntoResponse, Response},
    routing::get,
};
use evershard_shared::{
    directory::DirectoryError,
    ids::NodeId,
    node::Node,
    proto::{login::Gateway, node::Role},
};
use parking_lot::Mutex;
use serde_json::json;
use tracing::debug;

use super::balance::RecentChoices;

#[derive(Debug, thiserror::Error)]
pub enum DiscoveryError {
    #[error("no login gateway is running")]
    NoLogin,
    /// Anyone may ask, so the cause stays in the log.
    #[error("the directory is unavailable")]
    Directory(#[from] DirectoryError),
}

pub struct Discovery {
    node: Node,
    choices: Mutex<RecentChoices>,
}

impl Discovery {
    pub fn new(node: &Node) -> Self {
        Self {
            node: node.clone(),
            choices: Mutex::new(RecentChoices::new()),
        }
    }

    pub async fn least_loaded(&self) -> Result<Gateway, DiscoveryError> {
        let leases = self.node.directory.leases(Role::Login).await;
        let leases = leases.inspect_err(|error| debug!(%error, "no login was handed out"))?;
        let listening = leases.iter().filter(|lease| lease.gateway.is_some());
        let loads = listening.map(|lease| (NodeId(lease.node), lease.load));
        let chosen = self.choices.lock().choose(loads, 1);
        let lease = (leases.into_iter()).find(|lease| Some(NodeId(lease.node)) == chosen);
        let gateway = lease.and_then(|lease| lease.gateway);
        gateway.ok_or(DiscoveryError::NoLogin)
    }
}

pub fn routes(discovery: Arc<Discovery>) -> Router {
    Router::new()
        .route("/login", get(login))
        .with_state(discovery)
}

async fn login(State(discovery): State<Arc<Discovery>>) -> Response {
    let (status, body) = match discovery.least_loaded().await {
        Ok(gateway) => {
            let hashes: Vec<_> = gateway.certificate_hashes.iter().map(hex::encode).collect();
            let body = json!({ "address": gateway.address, "certificate_hashes": hashes });
            (StatusCode::OK, body)
        }
        Err(error) => (
            StatusCode::SERVICE_UNAVAILABLE,
            json!({ "error": error.to_string() }),
        ),
    };
    (status, [(CACHE_CONTROL, "no-store")], Json(body)).into_response()
}
