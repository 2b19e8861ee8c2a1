//! `login`

use std::{future::pending, num::NonZero, sync::Arc, time::Duration};

use anyhow::Context;
use axum::{Router, routing::get};
use clap::Args;
use evershard_gateway::login::{self, HttpAccounts, Login};
use evershard_shared::{
    discovery::{self, Choice, Gateways},
    node::Node,
    proto::node::Role,
};

use super::gateway::GatewayFlags;
use crate::serve::{
    http::{Health, Probes},
    limits::{ConnectionFlags, LoginFlags},
    readiness::{check, needs},
    seconds,
};

#[derive(Args)]
pub(crate) struct Options {
    #[command(flatten)]
    gateway: GatewayFlags,
    /// The studio's own service, which checks passwords in place of the store
    #[arg(long, value_name = "URL")]
    accounts_url: Option<String>,
    /// A bearer token for that service
    #[arg(long, value_name = "TOKEN")]
    accounts_token: Option<String>,
    /// How long that service has to answer
    #[arg(long, default_value = "5", value_parser = seconds, value_name = "SECONDS")]
    accounts_timeout: Duration,
    /// Whether anyone may play without an account [default: true, unless --accounts-url is given]
    #[arg(long, value_name = "BOOL")]
    guests: Option<bool>,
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
    let service = (options.accounts_url)
        .map(|url| HttpAccounts::new(&url, options.accounts_token, options.accounts_timeout));
    let service = service.transpose().context("--accounts-url")?;
    let settings = login::Settings {
        advertise: options.gateway.advertise(),
        guests: options.guests.unwrap_or(service.is_none()),
        account_service: service.map(|service| Arc::new(service) as _),
        concurrent_hashes: options.hash_threads.get().into(),
        ..options.limits.settings(&options.connections)
    };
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
