//! Connections on QUIC's own streams and datagrams, raw or within a WebTransport session.
//!
//! A lane is a unidirectional stream, opened at its first frame, on which each frame follows its
//! length: 4 bytes, big-endian.
//!
//! This drives quinn-proto itself, because quinn's task and timer for each connection cost more
//! than the packets do. An [`Endpoint`] has one task that reads its socket, and one
//! [`transmitter`] for every 2,048 connections. A connection's `state` has no socket, and its
//! [`Peer`] shares it between those tasks and its owner.

mod ack_delay;
mod endpoint;
mod peer;
mod readers;
mod session;
mod state;
#[cfg(feature = "server")]
mod stream;
mod transmitter;
mod writers;

pub use ack_delay::DelayedAcks;
pub use endpoint::Endpoint;
pub use peer::Peer;
pub use readers::take_frame;
#[cfg(feature = "server")]
pub use {session::WebTransportSession, stream::Stream};

/// tokio's clock, which tests can pause.
fn now() -> std::time::Instant {
    tokio::time::Instant::now().into_std()
}
