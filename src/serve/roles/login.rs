//! `login`

use std::{future::pending, num::NonZero, time::Duration};

use axum::{Router, routing::get};
use clap::Args;
use evershard_cluster::{
    discovery,
    discovery::{Choice, Gateways},
    node::Node,
};
use evershard_gateway::login::{self, Login};
use evershard_protocol::proto::node::Role;

use super::gateway::GatewayFlags;
use crate::serve::{
    accounts::AccountFlags,
    http::{Health, Probes},
    limits::{ConnectionFlags, LoginFlags},
    readiness::{check, needs},
    seconds,
};

#[derive(Args)]
pub(crate) struct Options {
    #[command(flatten)]
    gateway: GatewayFlags,
    #[command(flatten)]
    accounts: AccountFlags,
    /// How many passwords are hashed at once, each on a thread
    #[arg(long, default_value = "2", value_name = "N")]
    hash_threads: NonZero<u8>,
    /// How long those who are logging in have to finish, after SIGTERM
    #[arg(long, default_value = "10", value_parser = seconds, value_name = "SECONDS")]
    drain_timeout: Duration,
    #[command(flatten)]
    connections: ConnectionFlags,
    #[command(flatten)]
    limits: LoginFlags,
}

pub(crate) async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    let settings = options.accounts.apply(login::Settings {
        advertise: options.gateway.advertise(),
        concurrent_hashes: options.hash_threads.get().into(),
        ..options.limits.settings(&options.connections)
    })?;
    let origins = options.gateway.origins();
    let addresses = options.connections.addresses();
    let (mut process, server) = options.gateway.bind(Role::Login, addresses).await?;
    let node = process.node.clone();
    let login = login::start(node.clone(), server, settings).await?;
    let routes = discovery::share_with(origins, routes(node.clone(), login.clone()));
    let probed = login.clone();
    let probes = Probes::ready_if(move || readiness(node.clone(), probed.clone()));
    process.open(routes, probes, json)?;
    let stop = async {
        login.drain(options.drain_timeout).await;
        Ok(())
    };
    process.run(pending(), stop).await
}

/// Discovery as an appmgr serves it, but `GET /login` names this login alone.
fn routes(node: Node, login: Login) -> Router {
    let games = Gateways::new(&node, Role::Game);
    let own_address = async move || {
        let (best, alternatives) = (login.gateway(), Vec::new());
        let ready = readiness(node, login).await;
        discovery::answer(ready.map(|()| Choice { best, alternatives }))
    };
    Router::new()
        .route("/login", get(own_address))
        .route("/game", games.route())
}

async fn readiness(node: Node, login: Login) -> Health {
    check(login.is_open(), "this login is draining")?;
    needs(&node, &[Role::Dbmgr, Role::Game]).await
}
