//! `dev`: every role in one process, on SQLite and an in-memory directory.

use std::{net::SocketAddr, num::NonZero, path::PathBuf};

use anyhow::bail;
use clap::Args;
use evershard_transport::http_client::is_loopback;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::{
    accounts::AccountFlags,
    browsers::{AllowedOrigins, WebSocketFlags},
    flags::{Addresses, AdminHosts, AssetsFolder, Grace, Linger, host_of},
    host::HostOptions,
    limits::{ConnectionFlags, GameFlags, Limits, LoginFlags},
    signals::Signals,
    site::SiteFlags,
    standalone::{Plan, Standalone},
    stopping::{and_unsaved, until_stopped},
};
use crate::{Game, cli::output};

#[derive(Args)]
#[command(
    mut_arg("http", |flag| flag.default_value("127.0.0.1:7450")),
    mut_arg("listen", |flag| flag
        .default_value("127.0.0.1:7451")
        .help("The first of two ports for clients, each UDP and TCP; port 0 picks free ones")),
    mut_arg("allowed_origins", |flag| flag
        .help("Web pages that may connect besides its own, joined by commas: https://HOST, http://HOST:PORT, http://HOST:* or *")),
    mut_arg("websocket_url", |flag| flag
        .help("The wss:// URL of a TLS proxy, whose /login and /game lead to the two TCP ports [default: those ports, with TLS unless they are on loopback]")),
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
    /// Serve the local network: this machine's private address replaces loopback in --http and --listen
    #[arg(long)]
    lan: bool,
    /// Announce this server under a name, for `discover` to find
    #[arg(long, value_name = "NAME")]
    announce: Option<String>,
    /// Where announcements go [default: UDP port 7449 of everyone on the network of --http]
    #[arg(long, value_parser = crate::serve::address, value_name = "ADDR")]
    announce_to: Option<SocketAddr>,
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
    site: SiteFlags,
    #[command(flatten)]
    accounts: AccountFlags,
    #[command(flatten)]
    characters: Grace,
    #[command(flatten)]
    worlds: Linger,
    #[command(flatten)]
    connections: ConnectionFlags,
    #[command(flatten)]
    logins: LoginFlags,
    #[command(flatten)]
    players: GameFlags,
}

pub(crate) async fn run(game: &Game, options: Options, json: bool) -> anyhow::Result<()> {
    let mut signals = Signals::listen()?;
    if let Some(advertised) = &options.addresses.advertise
        && host_of(advertised) != advertised
    {
        bail!("dev has two gateways, so its --advertise is a host without a port");
    }
    let options = HostOptions {
        data: Some(options.data),
        assets: options.folder.assets,
        spaces: options.spaces.get(),
        admin_token: options.admin_token.filter(|token| !token.is_empty()),
        admin_hosts: options.hosts.with_advertised(&options.addresses),
        console_hosts: options.hosts.without_advertised(&options.addresses),
        site: options.site,
        http: options.addresses.http,
        listen: options.addresses.listen,
        advertise: options.addresses.advertise,
        lan: options.lan,
        announce: options.announce,
        announce_to: options.announce_to,
        origins: options.origins,
        fallback: options.fallback,
        grace: options.characters.grace,
        linger: options.worlds.linger,
        limits: Limits {
            addresses: options.connections.addresses(),
            login: (options.accounts).apply(options.logins.settings(&options.connections))?,
            game: options.players.settings(&options.connections),
        },
    };
    let server = Standalone::start(Plan::new(game, options)?).await?;
    if json {
        output::line(
            json!({ "event": "ready", "node": server.node(), "url": server.url, "https_url": server.https_url, "console_url": server.console_url }),
        )?;
    } else {
        output::line(welcome(&game.name, &server))?;
    }

    let cluster = &server.cluster;
    let stopped = until_stopped(&mut signals, cluster.failed(), cluster.shut_down()).await;
    and_unsaved(stopped, cluster.check_saved())
}

/// It has the admin token, so it is for stdout and never for the log.
fn welcome(name: &str, server: &Standalone) -> String {
    let is_on_network = !is_loopback(host_of(server.url.trim_start_matches("http://")));
    let url = match is_on_network {
        true => &server.https_url,
        false => &server.url,
    };
    let (page, fingerprint) = url.split_once("#sha256=").unzip();
    let page = page.unwrap_or(url);
    // In the fragment, which a browser does not send.
    let token = utf8_percent_encode(&server.admin_token, NON_ALPHANUMERIC);
    let pages = match &server.console_url {
        Some(_) if !is_on_network => {
            format!("  play:     {url}/\n  console:  {url}/console/#token={token}")
        }
        Some(console) => format!("  play:     {page}/\n  console:  {console}#token={token}"),
        None => "  pages:    none, since this was built without the cargo feature `web`".into(),
    };
    let mut lines = vec![
        format!("Ready at {}", server.url),
        pages,
        format!("  terminal: {name} client {url} --account ada --password secret --register"),
        format!("  load:     {name} bots {url} --count 100 --seconds 10"),
    ];
    if is_on_network {
        lines.push(format!("  admin:    {name} ctl {url} worlds"));
    }
    if fingerprint.is_some() {
        lines.push(
            "A browser warns once of this server's own certificate: its SHA-256 fingerprint is above."
                .into(),
        );
    }
    lines.join("\n")
}
