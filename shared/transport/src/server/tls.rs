//! TLS on a TCP port that takes plain connections too, as loopback and proxies make them.

use std::{io, net::IpAddr, sync::Arc};

use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::Identity;
use crate::config;

/// The first byte of a TLS handshake. No HTTP request starts with it.
const HANDSHAKE_RECORD: u8 = 22;

/// Answers with TLS 1.3 those who begin with it. Clones are cheap.
#[derive(Clone)]
pub struct TlsAcceptor(tokio_rustls::TlsAcceptor);

/// The other end of a TCP connection.
#[derive(Clone, Copy, Debug)]
pub struct TcpPeer {
    /// Where it comes from.
    pub address: IpAddr,
    /// Whether that is this machine, so that its bytes cross no network.
    pub is_local: bool,
    /// Whether it speaks TLS.
    pub is_encrypted: bool,
}

impl TcpPeer {
    /// That of a connection that has not begun TLS.
    pub fn of(stream: &TcpStream) -> io::Result<Self> {
        let address = stream.peer_addr()?.ip().to_canonical();
        Ok(Self {
            address,
            is_local: address.is_loopback() || address == stream.local_addr()?.ip().to_canonical(),
            is_encrypted: false,
        })
    }
}

impl TlsAcceptor {
    /// One that presents whatever `identity` holds at the time.
    pub fn new(identity: Arc<Identity>) -> Self {
        Self(Arc::new(server_config(identity)).into())
    }

    /// Waits for the first byte, and for the handshake if that begins one. It has no timeout.
    pub async fn accept(
        &self,
        stream: TcpStream,
    ) -> io::Result<(Either<Box<TlsStream<TcpStream>>, TcpStream>, TcpPeer)> {
        let (mut peer, mut first) = (TcpPeer::of(&stream)?, [0]);
        stream.peek(&mut first).await?;
        peer.is_encrypted = first == [HANDSHAKE_RECORD];
        let stream = match peer.is_encrypted {
            true => Either::Left(Box::new(self.0.accept(stream).await?)),
            false => Either::Right(stream),
        };
        Ok((stream, peer))
    }
}

pub(super) fn server_config(identity: Arc<Identity>) -> rustls::ServerConfig {
    let mut tls = rustls::ServerConfig::builder_with_provider(config::crypto_provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect("ring speaks TLS 1.3")
        .with_no_client_auth()
        .with_cert_resolver(identity);
    tls.send_tls13_tickets = 0;
    tls
}
