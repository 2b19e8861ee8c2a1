//! `dev`: every role in one process, on SQLite and an in-memory directory.

use clap::Args;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::{
    migration::Moved,
    signals::Signals,
    standalone::{Access, Plan, Settings, Standalone},
    stopping::until_stopped,
};
use crate::{Game, cli::output};

#[derive(Args)]
#[command(
    mut_arg("data", |flag| flag.default_value("evershard-data")),
    mut_arg("admin_token", |flag| flag
        .help("The admin API's token [default: one that is made, and kept in the data folder]")),
    // Its spaces share their tick threads, so a move relieves none of them.
    mut_arg("rebalance", |flag| flag.default_value("false")),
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
    #[command(flatten)]
    settings: Settings,
}

pub(crate) async fn run(game: &Game, options: Options, json: bool) -> anyhow::Result<()> {
    let mut signals = Signals::listen()?;
    let server = Standalone::start(Plan::new(game, options.settings)?).await?;
    let (access, cluster) = (&server.access, &server.cluster);
    let ready = json!({
        "event": "ready",
        "node": cluster.appmgr.node().id(),
        "url": access.url,
        "https_url": access.https_url,
        "console_url": access.console_url,
    });
    output::either(
        json,
        ready,
        welcome(&game.name, access, cluster.leader.is_some()),
    )?;
    let stopped = until_stopped(&mut signals, cluster.failed(), cluster.shut_down());
    Moved::unless_none(server.run(stopped).await?)
}

/// The text holds the admin token, so it goes to stdout and never to the log.
fn welcome(name: &str, server: &Access, has_successors: bool) -> String {
    let url = server.public_url();
    let (page, fingerprint) = url.split_once("#sha256=").unzip();
    let page = page.unwrap_or(url);
    // In the fragment, which a browser does not send.
    let token = utf8_percent_encode(&server.admin_token, NON_ALPHANUMERIC);
    let pages = match &server.console_url {
        Some(_) if !server.is_on_network => {
            format!("  play:     {url}/\n  console:  {url}/console/#token={token}")
        }
        Some(console) => format!("  play:     {page}/\n  console:  {console}#token={token}"),
        None => "  pages:    none, since this was built without the cargo feature `web`".into(),
    };
    let player = match has_successors {
        true => "--guest --successor",
        false => "--account ada --password secret --register",
    };
    let mut lines = vec![
        format!("Ready at {}", server.url),
        pages,
        format!("  terminal: {name} client {url} {player}"),
        format!("  load:     {name} bots {url} --count 100 --seconds 10"),
    ];
    if server.is_on_network {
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
