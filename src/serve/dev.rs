//! `dev`: every role in one process, on SQLite and an in-memory directory.

use std::{net::SocketAddr, num::NonZero, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use clap::Args;
use evershard_coordinator::{appmgr, dbmgr::SqliteStore};
use evershard_gateway::{game, login};
use evershard_shared::{
    node::{ClusterSecret, Surroundings},
    quic::SystemSockets,
};
use evershard_space::{Blueprint, TickPool};
use serde_json::json;
use tracing::{info, warn};

use super::{
    data_folder::DataFolder,
    http::Http,
    local::{LocalCluster, LocalParts},
    seconds,
    signals::Signals,
};
use crate::{Game, cli::output};

const ADMIN_TOKEN_FILE: &str = "admin-token";

#[derive(Args)]
pub(crate) struct Options {
    /// Where to keep the database and the admin token
    #[arg(long, default_value = "evershard-data", value_name = "DIR")]
    data: PathBuf,
    /// The folder that holds worlds.csv [default: the built-in assets]
    #[arg(long, value_name = "DIR")]
    assets: Option<PathBuf>,
    /// How many spaces to run
    #[arg(long, default_value = "1", value_name = "N")]
    spaces: NonZero<u8>,
    /// Where to serve discovery, the admin API and metrics; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:7450", value_name = "ADDR")]
    http: SocketAddr,
    /// The first of two UDP ports for QUIC; port 0 picks free ones
    #[arg(long, default_value = "127.0.0.1:7451", value_name = "ADDR")]
    listen: SocketAddr,
    /// The host name or address to give to clients [default: that of --listen]
    #[arg(long, value_name = "HOST")]
    advertise: Option<String>,
    /// The admin API's token [default: one that is made, and kept in the data folder]
    #[arg(long, value_name = "TOKEN")]
    admin_token: Option<String>,
    /// How long a character stays in its world without a connection
    #[arg(long, default_value = "30", value_parser = seconds, value_name = "SECONDS")]
    grace: Duration,
    /// How long a dungeon, or an extra copy of a map, stays open while empty
    #[arg(long, default_value = "60", value_parser = seconds, value_name = "SECONDS")]
    linger: Duration,
}

pub(crate) async fn run(game: &Game, options: Options, json: bool) -> anyhow::Result<()> {
    let mut signals = Signals::listen()?;
    let blueprint = Blueprint {
        grace: options.grace,
        ..game.blueprint(options.assets.as_deref())?
    };
    blueprint
        .maps
        .warnings()
        .iter()
        .for_each(|warning| warn!("{warning}"));
    let data = DataFolder::open(&options.data)?;
    let http = Http::bind(options.http, options.advertise.as_deref()).await?;
    let admin_token = match options.admin_token.filter(|token| !token.is_empty()) {
        Some(token) => token,
        None => data.secret(ADMIN_TOKEN_FILE).inspect(|_| {
            info!(
                "the admin token is in {}",
                data.file(ADMIN_TOKEN_FILE).display()
            )
        })?,
    };
    let surroundings = Surroundings::in_process(ClusterSecret::new(
        data.secret("cluster-secret")?.as_bytes(),
    ));
    let cluster = LocalCluster::start(LocalParts {
        surroundings: surroundings.clone(),
        sockets: Arc::new(SystemSockets),
        store: Arc::new(SqliteStore::open(data.file("evershard.db")).await?),
        pool: TickPool::threads(std::thread::available_parallelism().map_or(1, NonZero::get))
            .context("cannot start the tick threads")?,
        blueprint,
        spaces: options.spaces.get().into(),
        listen: options.listen,
        login: login::Settings {
            advertise: options.advertise.clone(),
            ..Default::default()
        },
        game: game::Settings {
            advertise: options.advertise,
            ..Default::default()
        },
        appmgr: appmgr::Settings {
            admin_token: Some(admin_token),
            empty_world_linger: options.linger,
            ..Default::default()
        },
    })
    .await?;

    let url = http.url.clone();
    let readiness = http.serve(cluster.appmgr.http(), surroundings.metrics);
    if json {
        output::line(json!({ "event": "ready", "node": cluster.appmgr.node().id(), "url": url }))?;
    } else {
        let name = &game.name;
        output::line(format_args!(
            "Ready at {url}\n  play:  {name} client {url} --account ada --password secret --register\n  load:  {name} bots {url} --count 100 --seconds 10"
        ))?;
    }

    signals.next().await;
    info!("saving everything, then stopping");
    readiness.set(false);
    tokio::select! {
        biased;
        stopped = cluster.shut_down() => stopped,
        () = signals.next() => bail!("stopped before everything was saved; the worlds will start from their last commits"),
    }
}
