//! `discover`.

use std::{net::SocketAddr, time::Duration};

use anyhow::Context;
use clap::Args;
use evershard_client::lan::{self, Browser, FoundHost};

use super::output;

#[derive(Args)]
pub(super) struct Options {
    /// How long to listen
    #[arg(long, default_value = "2", value_parser = evershard_cluster::settings::seconds)]
    seconds: Duration,
    /// The UDP address to listen at
    #[arg(long, default_value_t = ([0; 4], lan::PORT).into(), value_parser = crate::serve::flags::address, value_name = "ADDR")]
    listen: SocketAddr,
}

pub(super) async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    let context = || format!("cannot listen on UDP {} (see --listen)", options.listen);
    let mut browser = Browser::at(options.listen).with_context(context)?;
    let hosts = browser.collect(options.seconds).await;
    let hosts = hosts.with_context(context)?;
    if json {
        return output::line(serde_json::to_string(&hosts)?);
    }
    if hosts.is_empty() {
        eprintln!("No host was heard. One is started with `dev --lan --announce NAME`.");
        return Ok(());
    }
    let header = ["url", "game", "version", "players", "name"];
    output::table(&header, hosts.into_iter().map(row))
}

fn row(host: FoundHost) -> Vec<String> {
    let note = if host.compatible {
        ""
    } else {
        " (another protocol)"
    };
    let (version, players) = (host.version + note, host.players.to_string());
    vec![host.url, host.game, version, players, host.name]
}
