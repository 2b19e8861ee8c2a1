//! Links between processes.

mod frames;
mod handshake;
mod identity;
#[cfg(test)]
mod tests;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use async_trait::async_trait;
use evershard_protocol::{Random, ids::NodeId};
use evershard_transport::{LogLimiter, Sockets, endpoint, host_port::HostPort};
use futures_util::future::select_ok;
use handshake::{DIAL_TIMEOUT, HandshakeError, warn_of_wrong_secret};
use identity::Identity;
use parking_lot::Mutex;
use quinn::{ClientConfig, ConnectionId, Endpoint, ServerConfig, TransportConfig};
use tokio::{net::lookup_host, sync::mpsc, time::timeout};

use super::{Link, LinkError, Listener, Network, PENDING_LINKS, Service};
use crate::secret::ClusterSecret;

const WARNING_INTERVAL: Duration = Duration::from_secs(5);
/// A silent peer is given up after about the sum of these two.
const KEEP_ALIVE: Duration = Duration::from_millis(250);
const IDLE_TIMEOUT: Duration = Duration::from_millis(1200);
/// The bytes in flight on a link, in each direction.
const WINDOW: u32 = 2 << 20;
/// How many of a host name's addresses are tried, all at once.
const ADDRESSES_TRIED: usize = 4;

/// One process's links, over QUIC on one UDP socket. Both ends of a link prove that they know
/// the cluster secret. A dial gives up after a second, and a link after 1.5 s of silence.
pub struct QuicNetwork {
    endpoint: Endpoint,
    local: SocketAddr,
    advertise: Option<HostPort>,
    dialling: ClientConfig,
    /// Until the node listens.
    listening: Mutex<Option<ServerConfig>>,
    warnings: Arc<LogLimiter>,
}

impl QuicNetwork {
    /// Binds `address`, which takes no links before [`Network::listen`]. Other nodes are told to
    /// dial `advertise`. The default is the bound address.
    pub fn bind(
        sockets: &dyn Sockets,
        address: SocketAddr,
        advertise: Option<HostPort>,
        secret: &ClusterSecret,
        random: &Random,
    ) -> Result<Self, LinkError> {
        Self::bind_as(sockets, address, advertise, &Identity::of(secret), random)
    }

    fn bind_as(
        sockets: &dyn Sockets,
        address: SocketAddr,
        advertise: Option<HostPort>,
        identity: &Identity,
        random: &Random,
    ) -> Result<Self, LinkError> {
        let unbound = |error| LinkError(format!("cannot bind UDP {address}: {error}"));
        let endpoint = endpoint(sockets, address, None, random).map_err(unbound)?;
        let ids = random.fork();
        let mut dialling = ClientConfig::new(identity.dialling());
        dialling
            .transport_config(transport(0))
            .initial_dst_cid_provider(Arc::new(move || ConnectionId::new(&ids.bytes::<16>())));
        let mut listening = ServerConfig::with_crypto(identity.listening());
        listening.transport_config(transport(1)).max_incoming(1024);
        Ok(Self {
            local: endpoint.local_addr().map_err(unbound)?,
            endpoint,
            advertise,
            dialling,
            listening: Mutex::new(Some(listening)),
            warnings: Arc::new(LogLimiter::new(WARNING_INTERVAL)),
        })
    }

    /// Breaks every link now, so that the peers of a process that exits need not time out.
    pub async fn close(&self) {
        self.endpoint.close(0_u32.into(), b"the node is stopping");
        let _ = timeout(KEEP_ALIVE, self.endpoint.wait_idle()).await;
    }

    fn advertised(&self) -> Result<String, LinkError> {
        match &self.advertise {
            None if self.local.ip().is_unspecified() => Err(LinkError(format!(
                "other nodes cannot dial {}: give --advertise the host that they can",
                self.local
            ))),
            None => Ok(self.local.to_string()),
            Some(HostPort { host, port }) => {
                Ok(format!("{host}:{}", port.unwrap_or(self.local.port())))
            }
        }
    }

    async fn dial_any(&self, address: &str, service: Service) -> Result<Link, HandshakeError> {
        let peers = lookup_host(address).await?;
        let reachable = peers.filter(|peer| peer.is_ipv4() || self.local.is_ipv6());
        let attempts: Vec<_> = (reachable.take(ADDRESSES_TRIED))
            .map(|peer| Box::pin(self.dial_one(peer, service)))
            .collect();
        if attempts.is_empty() {
            return Err(HandshakeError::NoAddress(self.local));
        }
        Ok(select_ok(attempts).await?.0)
    }

    async fn dial_one(&self, peer: SocketAddr, service: Service) -> Result<Link, HandshakeError> {
        let config = self.dialling.clone();
        let connecting = self.endpoint.connect_with(config, peer, "node");
        let link = handshake::dial(connecting?, service).await;
        if let Err(HandshakeError::WrongSecret) = link {
            warn_of_wrong_secret(&self.warnings, peer);
        }
        link
    }
}

#[async_trait]
impl Network for QuicNetwork {
    async fn listen(&self, _: NodeId) -> Result<Listener, LinkError> {
        let address = self.advertised()?;
        let taken = || LinkError(format!("a node has already listened at {address}"));
        let config = self.listening.lock().take().ok_or_else(taken)?;
        self.endpoint.set_server_config(Some(config));
        let (sender, links) = mpsc::channel(PENDING_LINKS);
        let (endpoint, warnings) = (self.endpoint.clone(), self.warnings.clone());
        tokio::spawn(handshake::listen(endpoint, sender, warnings));
        Ok(Listener { address, links })
    }

    async fn dial(&self, address: &str, service: Service) -> Result<Link, LinkError> {
        let link = timeout(DIAL_TIMEOUT, self.dial_any(address, service)).await;
        let link = link.unwrap_or_else(|elapsed| Err(elapsed.into()));
        link.map_err(|why| LinkError(format!("cannot link to {address}: {why}")))
    }
}

/// For an end whose peer may open `streams`.
fn transport(streams: u32) -> Arc<TransportConfig> {
    let mut config = TransportConfig::default();
    config
        .max_concurrent_bidi_streams(streams.into())
        .max_concurrent_uni_streams(0_u32.into())
        .datagram_receive_buffer_size(None)
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(Some(IDLE_TIMEOUT.try_into().expect("a second fits")))
        // Nodes are close, so a lost handshake packet is sent again several times in a dial.
        .initial_rtt(Duration::from_millis(20))
        .stream_receive_window(WINDOW.into())
        .send_window(WINDOW.into());
    Arc::new(config)
}
