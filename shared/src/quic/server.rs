use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, stream::FuturesUnordered};
use quinn::{Connecting, Endpoint, Incoming, ServerConfig, crypto::rustls::QuicServerConfig};
use rustls::sign::CertifiedKey;
use tokio::{
    sync::Mutex,
    time::{Timeout, timeout},
};
use tracing::debug;

use super::{Closed, Connection, Identity, Inbox, Sockets, certificate, config};
use crate::{node::Random, proto::login::Gateway};

const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(10);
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
    /// The system gave no randomness for a key.
    #[error("cannot make a certificate: {0}")]
    Certificate(String),
}

/// A port that takes clients' connections. They outlive it.
pub struct Server {
    endpoint: Endpoint,
    address: SocketAddr,
    identity: Arc<Identity>,
    handshakes: Mutex<FuturesUnordered<Timeout<Connecting>>>,
}

impl Server {
    /// Listens at `address`, with a fresh self-signed certificate.
    pub fn bind(
        sockets: &dyn Sockets,
        address: SocketAddr,
        random: &Random,
    ) -> Result<Self, BindError> {
        let identity =
            certificate::generate().map_err(|error| BindError::Certificate(error.to_string()))?;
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
            handshakes: Mutex::default(),
        })
    }

    /// Where it listens, with the port that was picked.
    pub fn local_address(&self) -> SocketAddr {
        self.address
    }

    /// SHA-256 of each certificate that it may present.
    pub fn certificate_hashes(&self) -> Vec<Bytes> {
        self.identity.hashes()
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
        Gateway {
            address,
            certificate_hashes: self.certificate_hashes(),
        }
    }

    /// The next client to finish its handshake, or `None` after [`Self::close`]. Cancel-safe.
    pub async fn accept(&self) -> Option<(Connection, Inbox)> {
        let mut handshakes = self.handshakes.lock().await;
        loop {
            tokio::select! {
                biased;
                Some(handshake) = handshakes.next() => match handshake {
                    Ok(Ok(quic)) => return Some(Connection::established(quic)),
                    Ok(Err(error)) => debug!(?error, "a handshake failed"),
                    Err(_) => debug!("a handshake took too long"),
                },
                incoming = self.endpoint.accept() => {
                    if let Some(handshake) = admit(incoming?, handshakes.len()) {
                        handshakes.push(timeout(HANDSHAKE_PATIENCE, handshake));
                    }
                }
            }
        }
    }

    /// Closes every connection at once, and takes no more.
    pub fn close(&self, closed: Closed) {
        let message = closed.message.as_bytes();
        self.endpoint.close(closed.code(), message);
    }

    /// Waits until every connection has ended, and its peer has had time to hear of it.
    pub async fn wait_idle(&self) {
        self.endpoint.wait_idle().await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.endpoint.set_server_config(None);
    }
}

fn admit(incoming: Incoming, handshakes: usize) -> Option<Connecting> {
    if handshakes >= HANDSHAKES_BEFORE_RETRY && !incoming.remote_address_validated() {
        // An address that is not validated can always be asked to retry.
        let _ = incoming.retry();
        None
    } else if handshakes >= MAX_HANDSHAKES {
        incoming.refuse();
        None
    } else {
        incoming.accept().ok()
    }
}

fn server_config(identity: Arc<Identity>) -> ServerConfig {
    let mut tls = rustls::ServerConfig::builder_with_provider(config::crypto_provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect("ring speaks TLS 1.3")
        .with_no_client_auth()
        .with_cert_resolver(identity);
    tls.alpn_protocols = vec![config::ALPN.to_vec()];
    tls.send_tls13_tickets = 0;
    let tls = QuicServerConfig::try_from(tls).expect("ring has QUIC's initial cipher suite");
    let mut server = ServerConfig::with_crypto(Arc::new(tls));
    server
        .transport_config(config::server_transport())
        .max_incoming(MAX_HANDSHAKES)
        .incoming_buffer_size(16 << 10)
        .incoming_buffer_size_total(8 << 20);
    server
}
