//! Hosting on a local network: choosing an address, and announcing the host.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use anyhow::Context;
use evershard_client::lan::{self, Announcement};
use evershard_cluster::node::Node;
use evershard_protocol::proto::node::Role;
use tokio::net::UdpSocket;
use tracing::{info, warn};

const INTERVAL: Duration = Duration::from_millis(500);

/// Broadcasts a host's announcement. It reads no packet, so nobody can make it send more.
pub(super) struct LanBroadcaster {
    socket: UdpSocket,
    to: SocketAddr,
    announcement: Announcement,
}

impl LanBroadcaster {
    /// It sends from `own`, the address of HTTP, because clients dial the address that a packet came from.
    pub async fn bind(
        announcement: Announcement,
        own: IpAddr,
        to: Option<SocketAddr>,
    ) -> anyhow::Result<Self> {
        announcement.check().map_err(anyhow::Error::msg)?;
        let everyone = if own.is_loopback() {
            Ipv4Addr::LOCALHOST
        } else {
            Ipv4Addr::BROADCAST
        };
        let to = to.unwrap_or((everyone, lan::PORT).into());
        anyhow::ensure!(
            own.is_ipv4() == to.is_ipv4() && (to.ip().is_loopback() || !own.is_loopback()),
            "a host at {own} cannot announce itself to {to}"
        );
        let socket = UdpSocket::bind((own, 0)).await;
        let socket = socket.with_context(|| format!("cannot announce from {own}"))?;
        socket.set_broadcast(own.is_ipv4() && !own.is_loopback())?;
        Ok(Self {
            socket,
            to,
            announcement,
        })
    }

    /// Announces the host, with the players of `node`'s cluster, until it is dropped.
    pub async fn run(mut self, node: Node) {
        info!("announcing {:?} to {}", self.announcement.name, self.to);
        let mut was_failing = false;
        loop {
            let games = node.directory.leases(Role::Game).await.unwrap_or_default();
            self.announcement.players = games.iter().map(|lease| lease.load).sum();
            let packet = serde_json::to_vec(&self.announcement).expect("it has plain fields");
            let sent = self.socket.send_to(&packet, self.to).await;
            if let (Err(error), false) = (&sent, was_failing) {
                warn!("cannot announce to {}: {error}", self.to);
            }
            was_failing = sent.is_err();
            tokio::time::sleep(INTERVAL).await;
        }
    }
}

/// This machine's private IPv4 address: of several, the one that its default route uses.
pub(super) fn lan_address() -> anyhow::Result<IpAddr> {
    let interfaces = if_addrs::get_if_addrs().context("cannot list this machine's networks")?;
    // A tunnel, such as a VPN's, carries no broadcast.
    let usable = (interfaces.iter()).filter(|each| each.is_oper_up() && !each.is_p2p());
    choose(usable.map(if_addrs::Interface::ip), default_route())
        .context("this machine has no private IPv4 address; give the address to listen on")
}

fn choose(addresses: impl Iterator<Item = IpAddr>, routed: Option<IpAddr>) -> Option<IpAddr> {
    let private = addresses.filter_map(|address| match address {
        IpAddr::V4(own) if own.is_private() || own.is_link_local() => Some(own),
        _ => None,
    });
    let best = private.min_by_key(|&own| (Some(own.into()) != routed, own.is_link_local()));
    best.map(Into::into)
}

fn default_route() -> Option<IpAddr> {
    /// An address that is reserved for documentation, so only the default route leads to it.
    const FAR_AWAY: (Ipv4Addr, u16) = (Ipv4Addr::new(203, 0, 113, 1), 9);
    address_towards(FAR_AWAY.into())
}

/// The address of this machine that its packets to `peer` come from.
pub(super) fn address_towards(peer: SocketAddr) -> Option<IpAddr> {
    let any: IpAddr = match peer {
        SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = std::net::UdpSocket::bind((any, 0)).ok()?;
    // This only looks the route up. Nothing is sent.
    socket.connect(peer).ok()?;
    Some(socket.local_addr().ok()?.ip())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(addresses: &[&str], routed: &str) -> Option<String> {
        let addresses = addresses.iter().map(|address| address.parse().unwrap());
        choose(addresses, routed.parse().ok()).map(|address| address.to_string())
    }

    #[test]
    fn the_routed_private_address_is_preferred_and_a_public_one_is_never_chosen() {
        let all = ["127.0.0.1", "169.254.0.9", "172.17.0.1", "192.168.1.5"];
        assert_eq!(chosen(&all, "192.168.1.5").unwrap(), "192.168.1.5");
        assert_eq!(chosen(&all, "").unwrap(), "172.17.0.1");
        assert_eq!(chosen(&all[..2], "").unwrap(), "169.254.0.9");
        assert_eq!(chosen(&["198.51.100.4", "fd00::1"], "198.51.100.4"), None);
    }
}
