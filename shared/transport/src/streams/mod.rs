//! A connection on QUIC's own streams and datagrams, raw or within a WebTransport session.
//!
//! A lane is a unidirectional stream, opened at its first frame, on which each frame follows its
//! length: 4 bytes, big-endian.

mod lanes;
mod receiver;
mod sender;
mod session;

pub use receiver::{QuicReceiver, take_frame};
pub use sender::QuicSender;
pub use session::WebTransportSession;
