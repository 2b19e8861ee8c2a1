//! `game`

use axum::Router;
use clap::Args;
use evershard_gateway::game;
use evershard_protocol::proto::node::Role;
use futures_util::FutureExt;

use super::gateway::GatewayFlags;

#[derive(Args)]
pub(crate) struct Options {
    #[command(flatten)]
    gateway: GatewayFlags,
    #[command(flatten)]
    settings: game::Settings,
}

pub(crate) async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    let (gateway, mut settings) = (options.gateway, options.settings);
    gateway.fill_in(&mut settings.advertise, &mut settings.max_connections);
    let (process, http, server) = gateway.bind(Role::Game).await?;
    let game = game::start(process.node.clone(), server, settings).await?;
    process.serve(http, Router::new(), game.clone(), json)?;
    process.run(game.drained(), game.drain().map(Ok)).await
}
