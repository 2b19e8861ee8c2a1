//! A quinn server that only moves datagrams. It starts its clients as a second process, so the
//! CPU time that it prints is its own.

mod load;
mod options;
mod server;

use anyhow::ensure;
use clap::Parser;

use crate::options::Options;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    ensure!(options.down_hz > 0.0, "--down-hz must be above 0");
    match options.load {
        Some(server) => load::run(options, server).await,
        None => server::run(options).await,
    }
}
