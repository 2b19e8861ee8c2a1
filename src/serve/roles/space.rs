//! `space`

use std::{num::NonZero, time::Duration};

use anyhow::Context;
use axum::Router;
use clap::Args;
use evershard_cluster::settings::seconds;
use evershard_gateway::game;
use evershard_protocol::proto::node::Role;
use evershard_space::{GameSpec, Space, TickPool};
use tokio::time::timeout;
use tracing::warn;

use super::process::{NodeFlags, Process};
use crate::{
    Game,
    serve::{agones::Sidecar, stopping::and_unsaved},
};

#[derive(Args)]
pub(crate) struct Options {
    #[command(flatten)]
    node: NodeFlags,
    /// How long a character stays in its world without a connection
    #[arg(long, default_value = game::Settings::default().grace.as_secs().to_string(), value_parser = seconds, value_name = "SECONDS")]
    grace: Duration,
    /// How many threads tick worlds [default: one a core]
    #[arg(long, value_name = "N")]
    tick_threads: Option<NonZero<u16>>,
    /// How long it tries to empty itself after SIGTERM, before it exits with an error
    #[arg(long, default_value = "60", value_parser = seconds, value_name = "SECONDS")]
    drain_timeout: Duration,
}

pub(crate) async fn run(game: &Game, options: Options, json: bool) -> anyhow::Result<()> {
    let sidecar = Sidecar::from_environment()?;
    let (process, http) = Process::bind(Role::Space, &options.node).await?;
    let game_spec = GameSpec {
        grace: options.grace,
        ..game.game_spec(options.node.server.assets.as_deref())?
    };
    for warning in game_spec.warnings() {
        warn!("{warning}");
    }
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let threads = options.tick_threads.map_or(cores, |n| n.get().into());
    let pool = TickPool::threads(threads).context("cannot start the tick threads")?;
    let space = Space::start(process.node.clone(), game_spec, pool).await?;
    if let Some(sidecar) = &sidecar {
        space.join_fleet();
        sidecar.report(&process.node, &space);
    }
    process.serve(http, Router::new(), space.clone(), json)?;
    let stop = async {
        let drained = timeout(options.drain_timeout, space.drain()).await;
        drained.ok().context("the drain ran out of time")
    };
    let stopped = process.run(space.drained(), stop).await;
    if let Some(sidecar) = sidecar {
        sidecar.shut_down().await;
    }
    and_unsaved(stopped, space.check_saved())
}
