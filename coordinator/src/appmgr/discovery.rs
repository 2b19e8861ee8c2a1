//! `GET /login` and `GET /game`: which gateway a client should dial, to log in and to resume.

use std::sync::Arc;

use axum::Router;
use evershard_cluster::{
    discovery::{DiscoveryError, Gateways},
    node::Node,
};
use evershard_protocol::proto::{login::Gateway, node::Role};

pub struct Discovery {
    logins: Gateways,
    games: Gateways,
}

impl Discovery {
    pub fn new(node: &Node) -> Self {
        Self {
            logins: Gateways::new(node, Role::Login),
            games: Gateways::new(node, Role::Game),
        }
    }

    pub async fn least_loaded(&self) -> Result<Gateway, DiscoveryError> {
        Ok(self.logins.choose().await?.best)
    }
}

pub fn routes(discovery: Arc<Discovery>) -> Router {
    Router::new()
        .route("/login", discovery.logins.route())
        .route("/game", discovery.games.route())
}
