//! The flags that every server has.

use std::{
    net::{Ipv6Addr, SocketAddr},
    path::PathBuf,
};

use clap::Args;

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
    pub advertise: Option<String>,
    /// The folder that holds worlds.csv [default: the built-in assets]
    #[arg(long, value_name = "DIR")]
    pub assets: Option<PathBuf>,
}

/// Parses a flag's `ADDR`.
pub(crate) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let expected = "expected an IP address and a port, such as 127.0.0.1:8000, or 0.0.0.0:8000 for every interface";
    text.parse().map_err(|_| expected)
}

/// An advertised address without its port, if it has one.
pub(super) fn host_of(advertised: &str) -> &str {
    if advertised.parse::<Ipv6Addr>().is_ok() || advertised.ends_with(']') {
        return advertised;
    }
    advertised
        .rsplit_once(':')
        .map_or(advertised, |(host, _)| host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_port_is_cut_from_an_address() {
        let hosts = ["play", "play:1", "::1", "[::1]", "[::1]:1"].map(host_of);
        assert_eq!(hosts, ["play", "play", "::1", "[::1]", "[::1]"]);
    }
}
