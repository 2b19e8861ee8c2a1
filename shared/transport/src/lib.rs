//! Connections between clients and gateways: over QUIC, and for those who cannot speak it raw,
//! over WebTransport or a WebSocket.
//!
//! A `Server` accepts, and a [`Dialer`] or a [`WebSocketUrl`] connects; all yield a
//! [`Connection`] to send on and an [`Inbox`] to receive from. Two things travel:
//!
//! - *Frames* are reliable, and ordered within their *lane*.
//! - *Datagrams* may be lost, and may overtake each other and frames.
//!
//! The UDP socket is handed in, so that tests run the real protocol over [`MemorySockets`].
//! What only a server needs is behind the feature `server`, which clients leave off.

mod backoff;
#[cfg(all(feature = "server", target_os = "linux"))]
mod batching_socket;
mod canonical;
mod clock;
mod closed;
mod config;
mod connection;
mod dialer;
#[cfg(target_os = "linux")]
mod dialling_socket;
pub mod http_client;
pub mod impairment;
mod inbox;
mod memory;
mod quic;
#[cfg(feature = "server")]
mod server;
mod sockets;
#[cfg(all(test, feature = "server"))]
mod tests;
mod trust;
mod websocket;

pub use backoff::Backoff;
pub use canonical::canonical;
pub use clock::Clock;
pub use closed::Closed;
pub use config::{crypto_provider, endpoint_config};
pub use connection::{Connection, Inbound, SendError, Sender, Source, Stats};
pub use dialer::{ConnectError, Dialer};
pub use inbox::Inbox;
pub use memory::MemorySockets;
pub use quic::take_frame;
#[cfg(feature = "server")]
pub use server::*;
pub use sockets::{Refusals, Socket, Sockets, SystemSockets};
pub use websocket::{BadWebSocketUrl, WebSocketUrl};

/// How many lanes there are in each direction. Lower lanes are sent first.
pub const LANES: u8 = 8;
/// The largest frame that a server takes, in bytes.
pub const MAX_FRAME_TO_SERVER: usize = 64 << 10;
/// The largest frame that a client takes, in bytes.
pub const MAX_FRAME_TO_CLIENT: usize = 4 << 20;
