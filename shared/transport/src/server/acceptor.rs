use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use evershard_protocol::{Random, proto::login::Gateway};
use futures_util::{StreamExt, future::BoxFuture, stream::FuturesUnordered};
use quinn_proto::{
    Incoming, ServerConfig, Side,
    crypto::rustls::{HandshakeData, QuicServerConfig},
};
use tokio::{
    sync::Mutex,
    time::{Timeout, timeout},
};
use tracing::debug;

use super::{
    AddressLimits, BindError, Certificate, Identity, Origins, Slot, Slots, TlsAcceptor,
    WebSocketListener,
    error::HandshakeError,
    host_port::{Host, HostPort, host_of},
    tls, webtransport,
};
use crate::{
    Closed, Connection, Inbox, Sockets, WebSocketUrl, config,
    http_client::is_loopback,
    inbox::split_quic,
    quic::{Endpoint, Peer},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// With this many handshakes under way, a client must first prove its address.
const HANDSHAKES_BEFORE_RETRY: usize = 64;
/// With this many, it is refused.
const MAX_HANDSHAKES: usize = 2048;

type Handshake = BoxFuture<'static, Result<(Connection, Inbox), HandshakeError>>;

/// Takes clients' connections: raw QUIC and WebTransport on one UDP port, and WebSockets if it is
/// given a listener. They outlive it.
pub struct Server {
    endpoint: Endpoint,
    address: SocketAddr,
    /// What clients are told to dial.
    public: (Host, u16),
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
        Self::bind_resetting(sockets, address, random, None)
    }

    /// As [`Self::bind`]. It resets the connections of an earlier server that had the same key.
    pub fn bind_resetting(
        sockets: &dyn Sockets,
        address: SocketAddr,
        random: &Random,
        reset_key: Option<ring::hmac::Key>,
    ) -> Result<Self, BindError> {
        let identity = Identity::new(Certificate::generate(None)?);
        let failed = |cause| BindError::Udp(address, cause);
        let socket = sockets.bind_server(address).map_err(failed)?;
        let address = socket.udp.local_addr().map_err(failed)?;
        let server = Some(server_config(identity.clone()));
        let config = config::endpoint_config(random, reset_key);
        let endpoint = Endpoint::new(
            socket,
            futures_util::stream::pending().boxed(),
            config,
            server,
        );
        let host = match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Host::Ipv4(Ipv4Addr::LOCALHOST),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Host::Ipv6(Ipv6Addr::LOCALHOST),
            own => host_of(own),
        };
        Ok(Self {
            address,
            public: (host, address.port()),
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

    /// Tells clients to dial this address. By default they dial the one
    /// that it listens on, or loopback if it listens on all of them.
    pub fn advertise(&mut self, HostPort { host, port }: HostPort) {
        self.public = (host, port.unwrap_or(self.address.port()));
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

    /// For changing its certificate.
    pub fn identity(&self) -> Arc<Identity> {
        self.identity.clone()
    }

    /// What a client needs to connect.
    pub fn gateway(&self) -> Gateway {
        let (host, port) = (self.public.0.to_string(), self.public.1);
        let scheme = if is_loopback(&host) { "ws" } else { "wss" };
        let websocket = match self.websocket {
            None => String::new(),
            Some(Advertised::Url(ref url)) => url.to_string(),
            // If TCP and UDP share a port number, they are assumed to be forwarded alike.
            Some(Advertised::Port(own)) if own == self.address.port() => {
                format!("{scheme}://{host}:{port}/")
            }
            Some(Advertised::Port(own)) => format!("{scheme}://{host}:{own}/"),
        };
        let mut certificate_hashes = self.identity.pins();
        if let Some(identity) = &self.websocket_identity
            && !certificate_hashes.is_empty()
        {
            certificate_hashes.extend(identity.hashes());
        }
        Gateway {
            address: format!("{host}:{port}"),
            websocket,
            certificate_hashes,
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
                incoming = self.endpoint.next_incoming() => {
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
        self.endpoint.close(&closed);
    }

    /// Waits until every connection on its UDP port has ended, and its peer has had time to hear of it.
    pub async fn wait_idle(&self) {
        self.endpoint.wait_idle().await;
    }

    fn admit(&self, incoming: Incoming, handshakes: usize) -> Option<Handshake> {
        // Taken now, since a client can later migrate to an address that is not its own.
        let source = self.limits.source(incoming.remote_address().ip());
        let slot = if incoming.remote_address_validated() {
            self.handshaking.take(source, self.limits.handshakes).ok()
        } else if handshakes < HANDSHAKES_BEFORE_RETRY {
            // Its address may be forged, and must not use up the slots of whoever has it.
            Some(Slot::default())
        } else {
            self.endpoint.retry(incoming);
            return None;
        };
        let Some(slot) = slot.filter(|_| handshakes < MAX_HANDSHAKES) else {
            self.endpoint.refuse(incoming);
            return None;
        };
        let (peer, origins) = (self.endpoint.accept(incoming)?, self.origins.clone());
        let (mut connection, inbox) = split_quic(peer.clone(), Side::Server);
        connection.source = source;
        Some(Box::pin(async move {
            let _slot = slot;
            shake_hands(peer, origins).await?;
            Ok((connection, inbox))
        }))
    }
}

async fn shake_hands(peer: Arc<Peer>, origins: Origins) -> Result<(), HandshakeError> {
    peer.connected().await?;
    let agreed = peer.change(|state| state.quic.crypto_session().handshake_data());
    let protocol = agreed.and_then(|agreed| agreed.downcast::<HandshakeData>().ok()?.protocol);
    match protocol.as_deref() {
        Some(webtransport::ALPN) => Box::pin(webtransport::accept(&peer, &origins)).await,
        _ => Ok(()),
    }
}

fn server_config(identity: Arc<Identity>) -> ServerConfig {
    let mut tls = tls::server_config(identity);
    tls.alpn_protocols = vec![config::ALPN.to_vec(), webtransport::ALPN.to_vec()];
    let tls = QuicServerConfig::try_from(tls).expect("ring has QUIC's initial cipher suite");
    let mut transport = config::transport();
    transport
        // For WebTransport's request.
        .max_concurrent_bidi_streams(1_u32.into())
        .stream_receive_window((64_u32 << 10).into())
        .receive_window((256_u32 << 10).into())
        .datagram_receive_buffer_size(Some(64 << 10))
        // Longer than the client's, so that as a rule only one end pings.
        .keep_alive_interval(Some(Duration::from_secs(2)));
    let mut server = ServerConfig::with_crypto(Arc::new(tls));
    server
        .transport_config(Arc::new(transport))
        .max_incoming(MAX_HANDSHAKES)
        .incoming_buffer_size(16 << 10)
        .incoming_buffer_size_total(8 << 20);
    server
}
