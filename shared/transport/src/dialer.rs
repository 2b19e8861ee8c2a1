use std::{
    collections::BTreeMap,
    fmt::Display,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use evershard_protocol::{Random, proto::login::Gateway};
use futures_util::future::select_ok;
use parking_lot::Mutex;
use quinn::{ClientConfig, ConnectionId, Side, crypto::rustls::QuicClientConfig};
use rustls::client::Resumption;

use crate::{
    Closed, Connection, Inbox, Sockets, config,
    inbox::split_quic,
    quic::{DelayedAcks, Endpoint},
    trust,
};

/// How many of a host name's addresses are tried, all at once.
const ADDRESSES_TRIED: usize = 4;

/// Why there is no connection. The text names the cause.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The address is not `host:port`, or the host is unknown.
    #[error("cannot resolve {0:?}: {1}")]
    Address(String, io::Error),
    /// No socket could be opened.
    #[error("cannot open a UDP socket: {0}")]
    Socket(io::Error),
    /// Nothing listens there, or a firewall says so.
    #[error("cannot connect to {0}: its UDP port is closed")]
    Refused(SocketAddr),
    /// Nothing answered, or what did is not the gateway that was named.
    #[error("cannot connect to {0}: {1}")]
    Handshake(SocketAddr, String),
    /// The WebSocket at this URL could not be opened.
    #[error("cannot connect to {0}: {1}")]
    WebSocket(String, String),
    /// QUIC failed, and so did the WebSocket.
    #[error("{}; {}", .0[0], .0[1])]
    Neither(Box<[ConnectError; 2]>),
}

/// Makes QUIC connections to gateways. Clones share its sockets.
#[derive(Clone)]
pub struct Dialer {
    sockets: Arc<dyn Sockets>,
    random: Random,
    /// By the address that each is bound to.
    endpoints: Arc<Mutex<BTreeMap<IpAddr, Arc<Endpoint>>>>,
}

impl Dialer {
    /// A dialer that opens each socket when it is first needed: on loopback for a gateway on
    /// loopback, so that local play opens no port to the network.
    pub fn bind(sockets: Arc<dyn Sockets>, random: &Random) -> Self {
        Self {
            sockets,
            random: random.fork(),
            endpoints: Arc::default(),
        }
    }

    /// Connects to `gateway`, which must have the key of one of the certificates that it names.
    /// If it names none, an authority that the system trusts must vouch for its host.
    pub async fn connect(&self, gateway: &Gateway) -> Result<(Connection, Inbox), ConnectError> {
        let unresolved = |cause| ConnectError::Address(gateway.address.clone(), cause);
        let addresses = tokio::net::lookup_host(gateway.address.as_str()).await;
        let attempts: Vec<_> = (addresses.map_err(unresolved)?.take(ADDRESSES_TRIED))
            .map(|address| Box::pin(self.handshake(address, gateway)))
            .collect();
        if attempts.is_empty() {
            return Err(unresolved(io::ErrorKind::NotFound.into()));
        }
        Ok(select_ok(attempts).await?.0)
    }

    async fn handshake(
        &self,
        address: SocketAddr,
        gateway: &Gateway,
    ) -> Result<(Connection, Inbox), ConnectError> {
        let endpoint = self.endpoint(address.ip()).map_err(ConnectError::Socket)?;
        let name = if gateway.certificate_hashes.is_empty() {
            trust::server_name(&gateway.address)
        } else {
            config::SERVER_NAME
        };
        let failed = |error: &dyn Display| ConnectError::Handshake(address, error.to_string());
        let peer = endpoint.connect(self.config(gateway), address, name);
        let peer = peer.map_err(|error| failed(&error))?;
        let halves = split_quic(peer.clone(), Side::Client);
        match peer.connected().await {
            Ok(()) => Ok(halves),
            Err(_) if peer.change(|state| state.ended()) == Some(Closed::refused()) => {
                Err(ConnectError::Refused(address))
            }
            Err(error) => Err(failed(&error)),
        }
    }

    fn endpoint(&self, target: IpAddr) -> io::Result<Arc<Endpoint>> {
        let local: IpAddr = match (target, target.is_loopback()) {
            (IpAddr::V4(_), true) => Ipv4Addr::LOCALHOST.into(),
            (IpAddr::V4(_), false) => Ipv4Addr::UNSPECIFIED.into(),
            (IpAddr::V6(_), true) => Ipv6Addr::LOCALHOST.into(),
            (IpAddr::V6(_), false) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let mut endpoints = self.endpoints.lock();
        if let Some(endpoint) = endpoints.get(&local) {
            return Ok(endpoint.clone());
        }
        let (socket, refusals) = self.sockets.bind_dialling((local, 0).into())?;
        let config = config::endpoint_config(&self.random, None);
        let endpoint = Arc::new(Endpoint::new(socket.into(), refusals, config, None));
        endpoints.insert(local, endpoint.clone());
        Ok(endpoint)
    }

    fn config(&self, gateway: &Gateway) -> ClientConfig {
        let mut tls = trust::client_config(&gateway.certificate_hashes);
        tls.alpn_protocols = vec![config::ALPN.to_vec()];
        tls.resumption = Resumption::disabled();
        let tls = QuicClientConfig::try_from(tls).expect("ring has QUIC's initial cipher suite");
        let random = self.random.clone();
        let mut client = ClientConfig::new(Arc::new(DelayedAcks(Arc::new(tls))));
        client
            .transport_config(config::client_transport())
            .initial_dst_cid_provider(Arc::new(move || ConnectionId::new(&random.bytes::<16>())));
        client
    }
}
