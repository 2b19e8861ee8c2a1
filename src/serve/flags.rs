//! The flags that several servers share.

use std::{
    net::{Ipv6Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use clap::Args;

use super::seconds;

#[derive(Args)]
pub(super) struct Addresses {
    /// Where to serve HTTP: probes, metrics, and any discovery or admin API; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:0", value_parser = crate::serve::address, value_name = "ADDR")]
    pub http: SocketAddr,
    /// The UDP address for QUIC: from clients on a gateway, else from nodes; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:0", value_parser = crate::serve::address, value_name = "ADDR")]
    pub listen: SocketAddr,
    /// What others dial to reach --listen: HOST, or HOST:PORT behind a forwarder [default: --listen]
    #[arg(long, value_name = "HOST")]
    pub advertise: Option<String>,
}

#[derive(Args)]
pub(super) struct AssetsFolder {
    /// The folder that holds worlds.csv [default: the built-in assets]
    #[arg(long, value_name = "DIR")]
    pub assets: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Grace {
    /// How long a character stays in its world without a connection
    #[arg(long, default_value = "30", value_parser = seconds, value_name = "SECONDS")]
    pub grace: Duration,
}

#[derive(Args)]
pub(super) struct Linger {
    /// How long a dungeon, or an extra copy of a map, stays open while empty
    #[arg(long, default_value = "60", value_parser = seconds, value_name = "SECONDS")]
    pub linger: Duration,
}

#[derive(Args)]
pub(super) struct AdminHosts {
    /// Host names, joined by commas, that are for the console and the admin API alone: the game's
    /// pages are not served under them
    #[arg(long, value_delimiter = ',', value_parser = host_name, value_name = "NAMES")]
    admin_hosts: Vec<String>,
}

impl AdminHosts {
    /// The names that the console and the admin API answer to.
    pub fn with_advertised(&self, addresses: &Addresses) -> Vec<String> {
        let advertised = addresses.advertise.as_deref().map(host_of);
        let listed = self.admin_hosts.iter().cloned();
        listed.chain(advertised.map(str::to_owned)).collect()
    }

    /// Those that are theirs alone. The advertised one is the players' too.
    pub fn without_advertised(&self, addresses: &Addresses) -> Vec<String> {
        let advertised = addresses.advertise.as_deref().map_or("", host_of);
        let mut listed = self.admin_hosts.clone();
        listed.retain(|name| !name.eq_ignore_ascii_case(advertised));
        listed
    }
}

fn host_name(text: &str) -> Result<String, &'static str> {
    let (name, allowed) = (text.trim(), |c: char| {
        c.is_ascii_alphanumeric() || "-._".contains(c)
    });
    (!name.is_empty() && name.chars().all(allowed))
        .then(|| name.to_owned())
        .ok_or("give only a name, such as ops.example.com: no scheme, port or wildcard")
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
