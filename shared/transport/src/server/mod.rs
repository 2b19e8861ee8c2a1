//! Accepting clients: the ports, the certificate, and the limits on addresses and origins.

mod acceptor;
mod addresses;
pub(crate) mod certificate;
mod error;
pub mod host_port;
mod identity;
mod log_limiter;
mod origins;
mod renewal;
mod tls;
mod websocket;
pub(crate) mod webtransport;

pub use acceptor::Server;
pub use addresses::{AddressLimits, AddressRange, BadAddressRange, Slot, Slots};
pub use error::{BindError, CertificateError};
pub use identity::{Certificate, Identity};
pub use log_limiter::LogLimiter;
pub use origins::{BadOrigin, Origin, Origins};
pub use renewal::Renewal;
pub use tls::{TcpPeer, TlsAcceptor};
pub use websocket::{WebSocketListener, upgrade};
