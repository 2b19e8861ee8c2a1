//! `game`

use axum::Router;
use clap::Args;
use evershard_gateway::game;
use evershard_protocol::proto::node::Role;
use futures_util::FutureExt;

use super::gateway::GatewayFlags;
use crate::serve::{agones::Sidecar, signals::Signals};

#[derive(Args)]
pub(crate) struct Options {
    #[command(flatten)]
    gateway: GatewayFlags,
    #[command(flatten)]
    settings: game::Settings,
}

pub(crate) async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    let (mut gateway, mut settings) = (options.gateway, options.settings);
    let sidecar = Sidecar::from_environment()?;
    if let Some(sidecar) = sidecar.as_ref().filter(|_| gateway.public().is_none()) {
        let mut signals = Signals::listen()?;
        gateway.assigned = tokio::select! {
            biased;
            () = signals.first() => return Ok(()),
            address = sidecar.public_address() => Some(address),
        };
    }
    gateway.fill_in(&mut settings.advertise, &mut settings.max_connections);
    let (process, http, server) = gateway.bind(Role::Game).await?;
    let game = game::start(process.node.clone(), server, settings).await?;
    process.serve(http, Router::new(), game.clone(), json)?;
    (sidecar.iter()).for_each(|sidecar| sidecar.report(&process.node, &game));
    let stopped = process.run(game.drained(), game.drain().map(Ok)).await;
    if let Some(sidecar) = sidecar {
        sidecar.shut_down().await;
    }
    stopped
}
