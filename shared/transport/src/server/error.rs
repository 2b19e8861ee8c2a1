use std::{io, net::SocketAddr};

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
pub enum BindError {
    /// The address is taken, or is not this machine's.
    #[error("cannot listen on UDP {0}: {1}")]
    Udp(SocketAddr, io::Error),
    /// The same, for the WebSocket.
    #[error("cannot listen on TCP {0}: {1}")]
    Tcp(SocketAddr, io::Error),
    /// Its self-signed certificate could not be made.
    #[error(transparent)]
    Certificate(#[from] CertificateError),
}

/// Why there is no certificate and key. It quotes neither.
#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    /// No `CERTIFICATE` section could be read.
    #[error("the certificate is not in PEM")]
    Chain,
    /// No private key section could be read.
    #[error("the key is not an unencrypted private key in PEM")]
    Key,
    /// The key is another certificate's, or of an unknown kind.
    #[error("the key does not suit the certificate: {0}")]
    Unsuited(#[from] rustls::Error),
    /// A host's name cannot be in a certificate, or the system gave no randomness for a key.
    #[error("cannot make a certificate: {0}")]
    Generate(#[from] rcgen::Error),
}

/// Why one client's handshake failed. It is only logged.
pub type HandshakeError = Box<dyn std::error::Error + Send + Sync>;
