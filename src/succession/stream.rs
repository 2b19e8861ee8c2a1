//! Entries of any size over one connection. Each frame is a piece of an entry, and then a byte
//! that is 1 if more of it follows.

use std::time::Duration;

use bytes::Bytes;
use evershard_transport::{Closed, Connection};
use prost::Message;
use tokio::time::sleep;

use super::messages::Entry;

/// The largest copy of a store that a host sends.
pub const MAX_DUMP_BYTES: usize = 64 << 20;
/// The most that waits for one successor, and so the largest entry.
pub const MAX_BACKLOG_BYTES: usize = 128 << 20;
/// Small, so that a large entry on a slow link is not taken for silence.
const PIECE_BYTES: usize = 8 << 10;
/// Far below what the transport closes a connection for.
const UNSENT_BYTES: usize = 1 << 20;
const SEND_PAUSE: Duration = Duration::from_millis(5);

/// Sends an encoded entry, as fast as the peer reads. If the connection ends, its reader says so.
pub async fn send(connection: &Connection, entry: &[u8]) {
    let mut pieces = entry.chunks(PIECE_BYTES);
    while let Some(piece) = pieces.next() {
        let frame = [piece, &[u8::from(pieces.len() > 0)]].concat();
        if connection.send_frame(0, frame.into()).is_err() {
            return;
        }
        while connection.backlog() > UNSENT_BYTES {
            sleep(SEND_PAUSE).await;
        }
    }
}

/// Puts entries together again.
#[derive(Default)]
pub struct Assembler(Vec<u8>);

impl Assembler {
    /// Returns the entry that this frame completes.
    pub fn push(&mut self, frame: &[u8]) -> Result<Option<Entry>, Closed> {
        let malformed = || Closed::violation("the host has sent a malformed entry");
        let (more, piece) = frame.split_last().ok_or_else(malformed)?;
        self.0.extend(piece);
        if self.0.len() > MAX_BACKLOG_BYTES {
            return Err(malformed());
        }
        let whole = (*more == 0).then(|| Bytes::from(std::mem::take(&mut self.0)));
        (whole.map(Entry::decode).transpose()).map_err(|_| malformed())
    }
}
