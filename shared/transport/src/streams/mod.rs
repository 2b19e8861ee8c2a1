//! A connection on QUIC's own streams and datagrams, raw or within a WebTransport session.
//!
//! A lane is a unidirectional stream, opened at its first frame, on which each frame follows its
//! length: 4 bytes, big-endian.

mod lanes;
mod receiver;
mod sender;

use std::sync::Arc;

pub use receiver::{Receiver, take_frame};
pub use sender::Sender;

use super::{Connection, Inbox, connection, inbox, webtransport::Session};

pub fn establish(quic: quinn::Connection, session: Option<Arc<Session>>) -> (Connection, Inbox) {
    let sender = Arc::new(Sender::new(quic, session));
    let inbox = Inbox(inbox::Receiver::Streams(Receiver::new(sender.clone())));
    (Connection(connection::Sender::Streams(sender), None), inbox)
}
