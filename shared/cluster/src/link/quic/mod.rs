//! Links between processes.

mod frames;
mod handshake;
mod identity;
#[cfg(test)]
mod tests;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use async_trait::async_trait;
use evershard_protocol::{Random, ids::NodeId};
use evershard_transport::{LogLimiter, Sockets, canonical, endpoint_config, host_port::HostPort};
use frames::Refused;
use futures_util::{StreamExt, future::select_ok};
use handshake::{DIAL_TIMEOUT, HandshakeError, warn_of_wrong_secret};
use identity::Identity;
use parking_lot::Mutex;
use quinn::{ClientConfig, ConnectionId, Endpoint, ServerConfig, TokioRuntime, TransportConfig};
use tokio::{
    net::lookup_host,
    sync::{
        broadcast::{self, error::RecvError},
        mpsc,
    },
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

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
/// How many refusals a link may be behind. One that misses its own waits for the next.
const QUEUED_REFUSALS: usize = 64;

/// One process's links, over QUIC on one UDP socket. Both ends of a link prove that they know
/// the cluster secret. A dial gives up after a second, and a link after 1.5 s of silence.
/// Both give up at once if the peer's port is closed, or a new process has it.
pub struct QuicNetwork {
    endpoint: Endpoint,
    local: SocketAddr,
    /// What other nodes dial, if they can.
    advertised: Option<String>,
    dialling: ClientConfig,
    /// Until the node listens.
    listening: Mutex<Option<ServerConfig>>,
    warnings: Arc<LogLimiter>,
    /// The addresses that refuse packets.
    refusals: broadcast::Sender<SocketAddr>,
    _reporter: AbortOnDropHandle<()>,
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
        let identity = Identity::of(secret);
        Self::bind_as(sockets, address, advertise, &identity, random, IDLE_TIMEOUT)
    }

    fn bind_as(
        sockets: &dyn Sockets,
        address: SocketAddr,
        advertise: Option<HostPort>,
        identity: &Identity,
        random: &Random,
        idle_timeout: Duration,
    ) -> Result<Self, LinkError> {
        let unbound = |error| LinkError(format!("cannot bind UDP {address}: {error}"));
        let (socket, refused) = sockets.bind_dialling(address).map_err(unbound)?;
        let local = socket.local_addr().map_err(unbound)?;
        let advertised = match advertise {
            None if local.ip().is_unspecified() => None,
            None => Some(local.to_string()),
            Some(HostPort { host, port }) => {
                Some(format!("{host}:{}", port.unwrap_or(local.port())))
            }
        };
        let reset_key = advertised.as_ref().map(|it| identity.secret.reset_key(it));
        let config = endpoint_config(random, reset_key);
        let endpoint =
            Endpoint::new_with_abstract_socket(config, None, socket, Arc::new(TokioRuntime));
        let refusals = broadcast::Sender::new(QUEUED_REFUSALS);
        let sender = refusals.clone();
        let reporter = refused
            .map(move |address| _ = sender.send(address))
            .collect::<()>();
        let ids = random.fork();
        let mut dialling = ClientConfig::new(identity.dialling());
        dialling
            .transport_config(transport(0, idle_timeout))
            .initial_dst_cid_provider(Arc::new(move || ConnectionId::new(&ids.bytes::<16>())));
        let mut listening = ServerConfig::with_crypto(identity.listening());
        listening
            .transport_config(transport(1, idle_timeout))
            .max_incoming(1024);
        Ok(Self {
            local,
            endpoint: endpoint.map_err(unbound)?,
            advertised,
            dialling,
            listening: Mutex::new(Some(listening)),
            warnings: Arc::new(LogLimiter::new(WARNING_INTERVAL)),
            refusals,
            _reporter: AbortOnDropHandle::new(tokio::spawn(reporter)),
        })
    }

    /// Breaks every link now, so that the peers of a process that exits need not time out.
    pub async fn close(&self) {
        self.endpoint.close(0_u32.into(), b"the node is stopping");
        let _ = timeout(KEEP_ALIVE, self.endpoint.wait_idle()).await;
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
        let (config, refused) = (self.dialling.clone(), self.until_refused(peer));
        let connecting = self.endpoint.connect_with(config, peer, "node");
        let link = handshake::dial(connecting?, service, refused).await;
        if let Err(HandshakeError::WrongSecret) = link {
            warn_of_wrong_secret(&self.warnings, peer);
        }
        link
    }

    fn until_refused(&self, peer: SocketAddr) -> Refused {
        let mut refusals = self.refusals.subscribe();
        Box::pin(async move {
            loop {
                match refusals.recv().await {
                    Ok(address) if address == canonical(peer) => return,
                    Ok(_) | Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => std::future::pending().await,
                }
            }
        })
    }
}

#[async_trait]
impl Network for QuicNetwork {
    async fn listen(&self, _: NodeId) -> Result<Listener, LinkError> {
        let address = self.advertised.clone().ok_or_else(|| {
            let local = self.local;
            LinkError(format!(
                "other nodes cannot dial {local}: give --advertise the host that they can"
            ))
        })?;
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
fn transport(streams: u32, idle_timeout: Duration) -> Arc<TransportConfig> {
    let mut config = TransportConfig::default();
    config
        .max_concurrent_bidi_streams(streams.into())
        .max_concurrent_uni_streams(0_u32.into())
        .datagram_receive_buffer_size(None)
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(Some(idle_timeout.try_into().expect("it is short enough")))
        // Nodes are close, so a lost handshake packet is sent again several times in a dial.
        .initial_rtt(Duration::from_millis(20))
        .stream_receive_window(WINDOW.into())
        .send_window(WINDOW.into());
    Arc::new(config)
}
