//! `space`

use std::{num::NonZero, time::Duration};

use anyhow::Context;
use axum::Router;
use clap::Args;
use evershard_cluster::node::Node;
use evershard_protocol::proto::node::Role;
use evershard_space::{GameSpec, Space, TickPool};
use tokio::time::timeout;
use tracing::warn;

use super::process::{Membership, Process};
use crate::{
    Game,
    serve::{
        flags::Grace,
        http::{Health, Probes},
        readiness::{check, needs, saves},
        seconds,
        stopping::and_unsaved,
    },
};

#[derive(Args)]
pub(crate) struct Options {
    #[command(flatten)]
    membership: Membership,
    #[command(flatten)]
    characters: Grace,
    /// How many threads tick worlds [default: one a core]
    #[arg(long, value_name = "N")]
    tick_threads: Option<NonZero<u16>>,
    /// How long it tries to empty itself after SIGTERM, before it exits with an error
    #[arg(long, default_value = "60", value_parser = seconds, value_name = "SECONDS")]
    drain_timeout: Duration,
}

pub(crate) async fn run(game: &Game, options: Options, json: bool) -> anyhow::Result<()> {
    let mut process = Process::join(Role::Space, &options.membership).await?;
    let game_spec = GameSpec {
        grace: options.characters.grace,
        ..game.game_spec(options.membership.folder.assets.as_deref())?
    };
    for warning in game_spec.warnings() {
        warn!("{warning}");
    }
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let threads = options.tick_threads.map_or(cores, |n| n.get().into());
    let pool = TickPool::threads(threads).context("cannot start the tick threads")?;
    let node = process.node.clone();
    let space = Space::start(node.clone(), game_spec, pool).await?;
    let (asked, watched) = (space.clone(), space.clone());
    let probes = Probes::ready_if(move || readiness(node.clone(), asked.clone()));
    process.open(
        Router::new(),
        probes.alive_if(move || health(&watched)),
        json,
    )?;
    let stop = async {
        let drained = timeout(options.drain_timeout, space.drain()).await;
        drained.ok().context("the drain ran out of time")
    };
    let stopped = process.run(space.drained(), stop).await;
    and_unsaved(stopped, space.check_saved())
}

fn health(space: &Space) -> Health {
    check(space.is_healthy(), "a world's tick does not end")
}

async fn readiness(node: Node, space: Space) -> Health {
    check(!space.is_draining(), "this space is draining")?;
    needs(&node, &[Role::Dbmgr]).await?;
    saves(&space)
}
