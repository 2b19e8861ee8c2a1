//! `dev`: every role in one process, on SQLite and an in-memory directory.

use std::{num::NonZero, path::PathBuf, sync::Arc};

use anyhow::{Context, bail};
use clap::Args;
use evershard_coordinator::{appmgr, dbmgr::SqliteStore};
use evershard_gateway::{game, login};
use evershard_shared::{
    discovery,
    node::{ClusterSecret, Node, Surroundings},
    quic::{Server, SystemSockets},
};
use evershard_space::{Blueprint, TickPool};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use tracing::{info, warn};

use super::{
    browsers::{AllowedOrigins, WebSocketFlags, renew_certificates},
    data_folder::DataFolder,
    flags::{Addresses, AdminHosts, AssetsFolder, Grace, Linger, host_of},
    http::Http,
    local::{LocalCluster, LocalParts},
    pages::Pages,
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
        .help("The first of two ports for clients, each UDP and TCP; port 0 picks free ones")),
    mut_arg("allowed_origins", |flag| flag
        .help("Web pages that may connect besides its own, joined by commas: https://HOST, http://HOST:PORT, http://HOST:* or *")),
    mut_arg("websocket_url", |flag| flag
        .help("The wss:// URL of a TLS proxy, whose /login and /game lead to the two TCP ports [default: ws:// URLs, not encrypted]")),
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
    #[command(flatten)]
    origins: AllowedOrigins,
    #[command(flatten)]
    fallback: WebSocketFlags,
    /// The admin API's token [default: one that is made, and kept in the data folder]
    #[arg(long, value_name = "TOKEN")]
    admin_token: Option<String>,
    #[command(flatten)]
    hosts: AdminHosts,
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
    let pages = Pages::new(game.page.as_ref())?;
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
    let admin_hosts = options.hosts.with_advertised(&options.addresses);
    let surroundings = Surroundings::in_process(ClusterSecret::new(
        data.secret("cluster-secret")?.as_bytes(),
    ));
    let maps = blueprint.maps.list().clone();
    let listen = options.addresses.listen;
    let origins = options.origins.and_own(&http.url, listen);
    let for_browsers = |node: &Node, role, server: Server| {
        renew_certificates(node, &server)?;
        let server = server.allowing(origins.clone());
        (options.fallback.of(role)?).apply(server, listen.port() == 0, None)
    };
    let parts = LocalParts {
        surroundings: surroundings.clone(),
        sockets: Arc::new(SystemSockets),
        store: Arc::new(SqliteStore::open(data.file(DATABASE_FILE)).await?),
        pool: TickPool::threads(std::thread::available_parallelism().map_or(1, NonZero::get))
            .context("cannot start the tick threads")?,
        blueprint,
        spaces: options.spaces.get().into(),
        listen,
        login: login::Settings {
            advertise: options.addresses.advertise.clone(),
            ..Default::default()
        },
        game: game::Settings {
            advertise: options.addresses.advertise,
            ..Default::default()
        },
        appmgr: appmgr::Settings {
            admin_token: Some(admin_token.clone()),
            admin_hosts,
            empty_world_linger: options.worlds.linger,
            ..Default::default()
        },
    };
    let cluster = LocalCluster::start_equipped(parts, for_browsers).await?;
    let assets = game.assets_in(options.folder.assets.as_deref());
    let memory_file = data.file(script_watch::MEMORY_FILE);
    ScriptWatch::start(cluster.appmgr.node(), assets, maps, memory_file).await;

    let url = http.url.clone();
    let routes = discovery::share_with(origins, cluster.appmgr.http());
    let readiness = http.serve(pages.behind(routes), surroundings.metrics);
    if json {
        output::line(json!({ "event": "ready", "node": cluster.appmgr.node().id(), "url": url }))?;
    } else {
        output::line(welcome(&game.name, &url, &admin_token))?;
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

/// It has the admin token, so it is for stdout and never for the log.
fn welcome(name: &str, url: &str, admin_token: &str) -> String {
    // In the fragment, which a browser does not send.
    let token = utf8_percent_encode(admin_token, NON_ALPHANUMERIC);
    [
        format!("Ready at {url}"),
        format!("  play:     {url}/"),
        format!("  console:  {url}/console/#token={token}"),
        format!("  terminal: {name} client {url} --account ada --password secret --register"),
        format!("  load:     {name} bots {url} --count 100 --seconds 10"),
    ]
    .join("\n")
}
