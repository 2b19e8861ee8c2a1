//! `game`

use std::time::Duration;

use axum::Router;
use clap::Args;
use evershard_cluster::node::Node;
use evershard_gateway::game::{self, Game};
use evershard_protocol::proto::node::Role;

use super::gateway::GatewayFlags;
use crate::serve::{
    flags::Grace,
    http::{Health, Probes},
    limits::{ConnectionFlags, GameFlags},
    readiness::{check, needs},
    seconds,
};

#[derive(Args)]
pub(crate) struct Options {
    #[command(flatten)]
    gateway: GatewayFlags,
    #[command(flatten)]
    characters: Grace,
    /// How long a drain waits for clients to move, before it closes their connections
    #[arg(long, default_value = "20", value_parser = seconds, value_name = "SECONDS")]
    drain_timeout: Duration,
    #[command(flatten)]
    connections: ConnectionFlags,
    #[command(flatten)]
    limits: GameFlags,
}

pub(crate) async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    let settings = game::Settings {
        advertise: options.gateway.advertise(),
        grace: options.characters.grace,
        drain_timeout: options.drain_timeout,
        ..options.limits.settings(&options.connections)
    };
    let addresses = options.connections.addresses();
    let (mut process, server) = options.gateway.bind(Role::Game, addresses).await?;
    let node = process.node.clone();
    let game = game::start(node.clone(), server, settings).await?;
    let probed = game.clone();
    let probes = Probes::ready_if(move || readiness(node.clone(), probed.clone()));
    process.open(Router::new(), probes, json)?;
    let stop = async {
        game.drain().await;
        Ok(())
    };
    process.run(game.drained(), stop).await
}

async fn readiness(node: Node, game: Game) -> Health {
    check(game.is_open(), "this game is draining")?;
    needs(&node, &[Role::Dbmgr, Role::Appmgr]).await
}
