//! `login`

use std::{future::pending, time::Duration};

use axum::{Router, routing::get};
use clap::Args;
use evershard_cluster::{
    discovery::{self, Choice, Gateways},
    node::Node,
    settings::seconds,
};
use evershard_gateway::login::{self, Login};
use evershard_protocol::proto::node::Role;
use futures_util::FutureExt;

use super::gateway::GatewayFlags;
use crate::serve::health::Health;

#[derive(Args)]
pub(crate) struct Options {
    #[command(flatten)]
    gateway: GatewayFlags,
    #[command(flatten)]
    settings: login::Settings,
    /// How long those who are logging in have to finish, after SIGTERM
    #[arg(long, default_value = "10", value_parser = seconds, value_name = "SECONDS")]
    drain_timeout: Duration,
}

pub(crate) async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    let (gateway, mut settings) = (options.gateway, options.settings);
    gateway.fill_in(&mut settings.advertise, &mut settings.max_connections);
    let origins = gateway.clients.origins.or_loopback();
    let (process, http, server) = gateway.bind(Role::Login).await?;
    let login = login::start(process.node.clone(), server, settings).await?;
    let routes = discovery::share_with(origins, routes(process.node.clone(), login.clone()));
    process.serve(http, routes, login.clone(), json)?;
    let stop = login.drain(options.drain_timeout).map(Ok);
    process.run(pending(), stop).await
}

/// Discovery as an appmgr serves it, but `GET /login` names this login alone.
fn routes(node: Node, login: Login) -> Router {
    let games = Gateways::new(&node, Role::Game);
    let own_address = async move || {
        let (best, alternatives) = (login.gateway(), Vec::new());
        let ready = login.check_ready(&node).await;
        discovery::answer(ready.map(|()| Choice { best, alternatives }))
    };
    Router::new()
        .route("/login", get(own_address))
        .route("/game", games.route())
}
