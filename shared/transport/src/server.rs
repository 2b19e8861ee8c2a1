use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use evershard_protocol::{Random, proto::login::Gateway};
use futures_util::{StreamExt, future::BoxFuture, stream::FuturesUnordered};
use quinn::{
    Connecting, Endpoint, Incoming, ServerConfig,
    crypto::rustls::{HandshakeData, QuicServerConfig},
};
use rustls::sign::CertifiedKey;
use tokio::{
    sync::Mutex,
    time::{Timeout, timeout},
};
use tracing::debug;

use super::{
    AddressLimits, Closed, Connection, Identity, Inbox, Origins, Slot, Slots, Sockets, TlsAcceptor,
    WebSocketListener, WebSocketUrl, certificate, config, streams, tls, trust, webtransport,
};
use crate::http_client::is_loopback;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// With this many handshakes under way, a client must first prove its address.
const HANDSHAKES_BEFORE_RETRY: usize = 64;
/// With this many, it is refused.
const MAX_HANDSHAKES: usize = 2048;

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
pub enum BindError {
    /// The address is taken, or is not this machine's.
    #[error("cannot listen on UDP {address}: {cause}")]
    Socket {
        /// What was asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The same, for the WebSocket.
    #[error("cannot listen on TCP {address}: {cause}")]
    Listener {
        /// What was asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The system gave no randomness for a key.
    #[error("cannot make a certificate: {0}")]
    Certificate(String),
}

pub(super) type Failure = Box<dyn std::error::Error + Send + Sync>;
pub(super) type Handshake = BoxFuture<'static, Result<(Connection, Inbox), Failure>>;

/// Takes clients' connections: raw QUIC and WebTransport on one UDP port, and WebSockets if it is
/// given a listener. They outlive it.
pub struct Server {
    endpoint: Endpoint,
    address: SocketAddr,
    identity: Arc<Identity>,
    origins: Origins,
    limits: Arc<AddressLimits>,
    handshaking: Slots,
    websocket: Option<Advertised>,
    /// What the WebSocket presents, if not `identity`.
    websocket_identity: Option<Arc<Identity>>,
    arrivals: Mutex<Arrivals>,
}

/// Where clients find the WebSocket.
enum Advertised {
    Url(WebSocketUrl),
    /// At the host that is advertised for QUIC.
    Port(u16),
}

#[derive(Default)]
struct Arrivals {
    handshakes: FuturesUnordered<Timeout<Handshake>>,
    websockets: Option<(WebSocketListener, TlsAcceptor)>,
}

impl Server {
    /// Listens at `address`, with a fresh self-signed certificate. To take browsers it also needs
    /// [`Self::allowing`], and a [`Renewal`](super::Renewal) or a certificate from an authority.
    pub fn bind(
        sockets: &dyn Sockets,
        address: SocketAddr,
        random: &Random,
    ) -> Result<Self, BindError> {
        let identity = certificate::generate(None)
            .map_err(|error| BindError::Certificate(error.to_string()))?;
        Self::bind_as(identity, sockets, address, random)
    }

    pub(super) fn bind_as(
        identity: CertifiedKey,
        sockets: &dyn Sockets,
        address: SocketAddr,
        random: &Random,
    ) -> Result<Self, BindError> {
        let identity = Identity::new(identity.into());
        let failed = |cause| BindError::Socket { address, cause };
        let config = Some(server_config(identity.clone()));
        let endpoint = config::endpoint(sockets, address, config, random).map_err(failed)?;
        Ok(Self {
            address: endpoint.local_addr().map_err(failed)?,
            endpoint,
            identity,
            origins: Origins::new([]),
            limits: Arc::default(),
            handshaking: Slots::default(),
            websocket: None,
            websocket_identity: None,
            arrivals: Mutex::default(),
        })
    }

    /// Takes connections from the pages of `origins`. By default it takes none from any page.
    pub fn allowing(mut self, origins: Origins) -> Self {
        self.origins = origins;
        self
    }

    /// Replaces the default limits on an address. It keeps to the one on handshakes itself, and
    /// leaves the one on connections to its owner, who can tell a client why it is refused.
    pub fn limiting(mut self, limits: AddressLimits) -> Self {
        self.limits = Arc::new(limits);
        self
    }

    /// Its limits on an address.
    pub fn limits(&self) -> &AddressLimits {
        &self.limits
    }

    /// Takes WebSockets too. Clients are sent to `url`, which is a proxy's, or else straight to
    /// the listener, over TLS unless that is on loopback. It presents `identity`, or else what
    /// QUIC does.
    pub fn with_websocket(
        mut self,
        listener: WebSocketListener,
        url: Option<WebSocketUrl>,
        identity: Option<Arc<Identity>>,
    ) -> Self {
        let port = listener.local_address().port();
        self.websocket = Some(url.map_or(Advertised::Port(port), Advertised::Url));
        let tls = TlsAcceptor::new(identity.clone().unwrap_or_else(|| self.identity()));
        self.arrivals.get_mut().websockets = Some((listener, tls));
        self.websocket_identity = identity;
        self
    }

    /// Where it listens, with the port that was picked.
    pub fn local_address(&self) -> SocketAddr {
        self.address
    }

    /// SHA-256 of each certificate that it may present, or none if an authority signed them.
    pub fn certificate_hashes(&self) -> Vec<Bytes> {
        let mut hashes = self.identity.pins();
        if let Some(identity) = self
            .websocket_identity
            .as_ref()
            .filter(|_| !hashes.is_empty())
        {
            hashes.extend(identity.hashes());
        }
        hashes
    }

    /// For changing its certificate.
    pub fn identity(&self) -> Arc<Identity> {
        self.identity.clone()
    }

    /// What a client needs to connect. The address is `advertise`, a host with or without a port,
    /// else the one that it listens on, else, if it listens on all of them, loopback.
    pub fn gateway(&self, advertise: Option<&str>) -> Gateway {
        let port = self.address.port();
        let address = match (advertise, self.address) {
            (Some(host), _) if host.parse::<std::net::Ipv6Addr>().is_ok() => {
                format!("[{host}]:{port}")
            }
            (Some(address), _) if address.contains(':') && !address.ends_with(']') => {
                address.to_owned()
            }
            (Some(host), _) => format!("{host}:{port}"),
            (None, address) if !address.ip().is_unspecified() => address.to_string(),
            (None, SocketAddr::V4(_)) => format!("127.0.0.1:{port}"),
            (None, SocketAddr::V6(_)) => format!("[::1]:{port}"),
        };
        let scheme = match is_loopback(trust::server_name(&address)) {
            true => "ws",
            false => "wss",
        };
        let websocket = match &self.websocket {
            None => String::new(),
            Some(Advertised::Url(url)) => url.to_string(),
            // Whatever forwards the one port is taken to forward the other.
            Some(Advertised::Port(own)) if *own == port => format!("{scheme}://{address}/"),
            Some(Advertised::Port(own)) => {
                let host = address.rsplit_once(':').unwrap_or_default().0;
                format!("{scheme}://{host}:{own}/")
            }
        };
        Gateway {
            address,
            websocket,
            certificate_hashes: self.certificate_hashes(),
        }
    }

    /// The next client to finish its handshake, or `None` after [`Self::close`]. Cancel-safe.
    pub async fn accept(&self) -> Option<(Connection, Inbox)> {
        let Arrivals {
            handshakes,
            websockets,
        } = &mut *self.arrivals.lock().await;
        loop {
            tokio::select! {
                biased;
                Some(handshake) = handshakes.next() => match handshake {
                    Ok(Ok(accepted)) => return Some(accepted),
                    Ok(Err(error)) => debug!(?error, "a handshake failed"),
                    Err(_) => debug!("a handshake took too long"),
                },
                incoming = self.endpoint.accept() => {
                    let Some(incoming) = incoming else { break };
                    if let Some(handshake) = self.admit(incoming, handshakes.len()) {
                        handshakes.push(timeout(HANDSHAKE_TIMEOUT, handshake));
                    }
                }
                Some(accepted) = async {
                    let (listener, tls) = websockets.as_mut()?;
                    Some(listener.accept(tls, &self.origins, &self.limits).await)
                } => {
                    return Some(accepted);
                }
            }
        }
        *websockets = None;
        None
    }

    /// Takes no more connections, and cuts those on its UDP port. Only a raw one hears why, so
    /// finish each first.
    pub fn close(&self, closed: Closed) {
        let message = closed.message.as_bytes();
        self.endpoint.close(closed.code(), message);
    }

    /// Waits until every connection on its UDP port has ended, and its peer has had time to hear of it.
    pub async fn wait_idle(&self) {
        self.endpoint.wait_idle().await;
    }

    fn admit(&self, incoming: Incoming, handshakes: usize) -> Option<Handshake> {
        // Not the connection's address, which a client can later change to one that it lacks.
        let source = self.limits.source(incoming.remote_address().ip());
        let slot = if incoming.remote_address_validated() {
            self.handshaking.take(source, self.limits.handshakes).ok()
        } else if handshakes < HANDSHAKES_BEFORE_RETRY {
            // Its address may be forged, and must not use up the slots of whoever has it.
            Some(Slot::default())
        } else {
            // An address that is not validated can always be asked to retry.
            let _ = incoming.retry();
            return None;
        };
        let Some(slot) = slot.filter(|_| handshakes < MAX_HANDSHAKES) else {
            incoming.refuse();
            return None;
        };
        let handshake = shake_hands(incoming.accept().ok()?, self.origins.clone());
        Some(Box::pin(async move {
            let _slot = slot;
            let (connection, inbox) = handshake.await?;
            Ok((connection.coming_from(source), inbox))
        }))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.endpoint.set_server_config(None);
    }
}

async fn shake_hands(
    connecting: Connecting,
    origins: Origins,
) -> Result<(Connection, Inbox), Failure> {
    let quic = connecting.await?;
    let agreed = quic.handshake_data();
    let protocol = agreed.and_then(|agreed| agreed.downcast::<HandshakeData>().ok()?.protocol);
    let session = match protocol.as_deref() {
        Some(webtransport::ALPN) => Some(Box::pin(webtransport::accept(&quic, &origins)).await?),
        _ => None,
    };
    Ok(streams::establish(quic, session))
}

fn server_config(identity: Arc<Identity>) -> ServerConfig {
    let mut tls = tls::server_config(identity);
    tls.alpn_protocols = vec![config::ALPN.to_vec(), webtransport::ALPN.to_vec()];
    let tls = QuicServerConfig::try_from(tls).expect("ring has QUIC's initial cipher suite");
    let mut server = ServerConfig::with_crypto(Arc::new(tls));
    server
        .transport_config(config::server_transport())
        .max_incoming(MAX_HANDSHAKES)
        .incoming_buffer_size(16 << 10)
        .incoming_buffer_size_total(8 << 20);
    server
}
