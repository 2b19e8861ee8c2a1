//! QUIC between clients and gateways.
//!
//! A [`Server`] accepts and a [`Dialer`] connects; both yield a [`Connection`] to send on and an
//! [`Inbox`] to receive from. Two things travel:
//!
//! - *Frames* are reliable, and ordered within their *lane*. A lane is a unidirectional stream,
//!   opened at its first frame, on which each frame follows its length: 4 bytes, big-endian.
//! - *Datagrams* may be lost, and may overtake each other and frames.
//!
//! The socket is handed in, so that tests run the real protocol over [`MemorySockets`].

mod certificate;
mod closed;
pub(crate) mod config;
mod connection;
mod dialer;
mod identity;
mod inbox;
mod lanes;
mod memory;
mod pinning;
mod server;
mod sockets;
#[cfg(test)]
mod tests;

pub use closed::Closed;
pub use connection::{Connection, SendError, Stats};
pub use dialer::{ConnectError, Dialer};
pub use identity::{Certificate, CertificateError, Identity};
pub use inbox::{Inbound, Inbox};
pub use memory::MemorySockets;
pub use server::{BindError, Server};
pub use sockets::{Sockets, SystemSockets};

/// How many lanes there are in each direction. Lower lanes are sent first.
pub const LANES: u8 = 8;
/// The largest frame that a server takes, in bytes.
pub const MAX_FRAME_TO_SERVER: usize = 64 << 10;
/// The largest frame that a client takes, in bytes.
pub const MAX_FRAME_TO_CLIENT: usize = 4 << 20;
