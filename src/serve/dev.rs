//! `dev`: every role in one process, on SQLite and an in-memory directory.

use std::{num::NonZero, path::PathBuf, sync::Arc};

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
    flags::{Addresses, AssetsFolder, Grace, Linger, host_of},
    http::Http,
    local::{LocalCluster, LocalParts},
    script_watch::{self, ScriptWatch},
    signals::Signals,
};
use crate::{Game, cli::output};

pub(crate) const DATABASE_FILE: &str = "evershard.db";
const ADMIN_TOKEN_FILE: &str = "admin-token";

#[derive(Args)]
#[command(
    mut_arg("http", |flag| flag.default_value("127.0.0.1:7450")),
    mut_arg("listen", |flag| flag
        .default_value("127.0.0.1:7451")
        .help("The first of two UDP ports for QUIC; port 0 picks free ones")),
    mut_arg("advertise", |flag| flag
        .help("The host name or address to give to clients [default: that of --listen]"))
)]
pub(crate) struct Options {
    /// Where to keep the database and the admin token
    #[arg(long, default_value = "evershard-data", value_name = "DIR")]
    data: PathBuf,
    #[command(flatten)]
    folder: AssetsFolder,
    /// How many spaces to run
    #[arg(long, default_value = "1", value_name = "N")]
    spaces: NonZero<u8>,
    #[command(flatten)]
    addresses: Addresses,
    /// The admin API's token [default: one that is made, and kept in the data folder]
    #[arg(long, value_name = "TOKEN")]
    admin_token: Option<String>,
    #[command(flatten)]
    characters: Grace,
    #[command(flatten)]
    worlds: Linger,
}

pub(crate) async fn run(game: &Game, options: Options, json: bool) -> anyhow::Result<()> {
    let mut signals = Signals::listen()?;
    if let Some(advertised) = &options.addresses.advertise
        && host_of(advertised) != advertised
    {
        bail!("dev has two gateways, so its --advertise is a host without a port");
    }
    let blueprint = Blueprint {
        grace: options.characters.grace,
        ..game.blueprint(options.folder.assets.as_deref())?
    };
    blueprint
        .maps
        .warnings()
        .iter()
        .for_each(|warning| warn!("{warning}"));
    let data = DataFolder::open(&options.data)?;
    let http = Http::bind(
        options.addresses.http,
        options.addresses.advertise.as_deref(),
    )
    .await?;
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
    let maps = blueprint.maps.list().clone();
    let cluster = LocalCluster::start(LocalParts {
        surroundings: surroundings.clone(),
        sockets: Arc::new(SystemSockets),
        store: Arc::new(SqliteStore::open(data.file(DATABASE_FILE)).await?),
        pool: TickPool::threads(std::thread::available_parallelism().map_or(1, NonZero::get))
            .context("cannot start the tick threads")?,
        blueprint,
        spaces: options.spaces.get().into(),
        listen: options.addresses.listen,
        login: login::Settings {
            advertise: options.addresses.advertise.clone(),
            ..Default::default()
        },
        game: game::Settings {
            advertise: options.addresses.advertise,
            ..Default::default()
        },
        appmgr: appmgr::Settings {
            admin_token: Some(admin_token),
            empty_world_linger: options.worlds.linger,
            ..Default::default()
        },
    })
    .await?;
    let assets = game.assets_in(options.folder.assets.as_deref());
    let memory_file = data.file(script_watch::MEMORY_FILE);
    ScriptWatch::start(cluster.appmgr.node(), assets, maps, memory_file).await;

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
