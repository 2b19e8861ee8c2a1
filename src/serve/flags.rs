//! The flags that every server has.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Context;
use clap::Args;
use evershard_transport::host_port::HostPort;

#[derive(Args, Clone)]
pub(super) struct ServerFlags {
    /// Where to serve HTTP: probes, metrics, and any discovery or admin API; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:0", value_parser = address, value_name = "ADDR")]
    pub http: SocketAddr,
    /// The UDP address for QUIC: from clients on a gateway, else from nodes; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:0", value_parser = address, value_name = "ADDR")]
    pub listen: SocketAddr,
    /// What others dial to reach --listen: HOST, or HOST:PORT behind a forwarder [default: --listen]
    #[arg(long, value_name = "HOST")]
    pub advertise: Option<HostPort>,
    /// The folder that holds worlds.csv [default: the built-in assets]
    #[arg(long, value_name = "DIR")]
    pub assets: Option<PathBuf>,
}

/// Parses a flag's `ADDR`.
pub(crate) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let expected = "expected an IP address and a port, such as 127.0.0.1:8000, or 0.0.0.0:8000 for every interface";
    text.parse().map_err(|_| expected)
}

/// The address `offset` ports after `--listen`, or with a free port if that has one.
pub(super) fn nth_port(listen: SocketAddr, offset: u16) -> anyhow::Result<SocketAddr> {
    let port = match listen.port() {
        0 => 0,
        first => {
            (first.checked_add(offset)).context("--listen needs the port after its own too")?
        }
    };
    Ok((listen.ip(), port).into())
}
