//! Entries of any size over one connection. Each frame is a piece of an entry, and then a byte of flags.
//!
//! The pieces of all transactions are one deflate stream, since a commit mostly repeats the names and
//! ids of the last. Other entries stay out of it, so that no frame's size depends on a key or a secret.

use std::{io::Write, mem::take, time::Duration};

use bytes::Bytes;
use evershard_transport::{Closed, Connection};
use flate2::{
    Compression,
    write::{DeflateDecoder, DeflateEncoder},
};
use prost::Message;
use tokio::{task::yield_now, time::sleep};

use super::messages::Entry;

/// The largest copy of a store that a host sends.
pub const MAX_DUMP_BYTES: usize = 64 << 20;
/// The most that waits for one successor, and so the largest entry.
pub const MAX_BACKLOG_BYTES: usize = 128 << 20;
/// Small, so that a large entry on a slow link is not taken for silence.
const PIECE_BYTES: usize = 8 << 10;
/// No piece deflates to more. This bounds what one frame inflates to.
const MAX_FRAME_BYTES: usize = 2 * PIECE_BYTES;
/// Far below what the transport closes a connection for.
const UNSENT_BYTES: usize = 1 << 20;
const SEND_PAUSE: Duration = Duration::from_millis(5);

/// More of the entry follows.
const MORE: u8 = 1;
const DEFLATED: u8 = 2;

/// An entry, encoded once for all successors.
#[derive(Clone)]
pub struct EncodedEntry {
    pub bytes: Bytes,
    is_transaction: bool,
}

impl From<Entry> for EncodedEntry {
    fn from(entry: Entry) -> Self {
        Self {
            bytes: entry.encode_to_vec().into(),
            is_transaction: !entry.log.is_empty(),
        }
    }
}

/// The host's end of one connection.
pub struct Sender(DeflateEncoder<Vec<u8>>);

impl Sender {
    pub fn new() -> Self {
        Self(DeflateEncoder::new(Vec::new(), Compression::default()))
    }

    /// Sends an entry, as fast as the peer reads. If the connection ends, its reader says so.
    pub async fn send(&mut self, connection: &Connection, entry: &EncodedEntry) {
        for frame in self.frames(entry) {
            if connection.send_frame(0, frame).is_err() {
                return;
            }
            // A large entry takes long to deflate.
            yield_now().await;
            while connection.backlog() > UNSENT_BYTES {
                sleep(SEND_PAUSE).await;
            }
        }
    }

    fn frames(&mut self, entry: &EncodedEntry) -> impl Iterator<Item = Bytes> {
        let mut pieces = entry.bytes.chunks(PIECE_BYTES);
        std::iter::from_fn(move || {
            let (piece, more) = (pieces.next()?, if pieces.len() > 0 { MORE } else { 0 });
            if !entry.is_transaction {
                return Some([piece, &[more]].concat().into());
            }
            let deflated = self.0.write_all(piece).and_then(|()| self.0.flush());
            deflated.expect("it writes to memory");
            let mut frame = take(self.0.get_mut());
            frame.push(more | DEFLATED);
            Some(frame.into())
        })
    }
}

/// The successor's end, which puts entries together again.
pub struct Assembler(DeflateDecoder<Vec<u8>>);

impl Assembler {
    pub fn new() -> Self {
        Self(DeflateDecoder::new(Vec::new()))
    }

    /// Returns the entry that this frame completes.
    pub fn push(&mut self, frame: &[u8]) -> Result<Option<Entry>, Closed> {
        let malformed = || Closed::violation("the host has sent a malformed entry");
        let parts = frame
            .split_last()
            .filter(|_| frame.len() <= MAX_FRAME_BYTES);
        let (flags, piece) = parts.ok_or_else(malformed)?;
        let added = match flags & DEFLATED {
            0 => self.0.get_mut().write_all(piece),
            _ => self.0.write_all(piece).and_then(|()| self.0.flush()),
        };
        if added.is_err() || self.0.get_ref().len() > MAX_BACKLOG_BYTES {
            return Err(malformed());
        }
        let whole = (flags & MORE == 0).then(|| Bytes::from(take(self.0.get_mut())));
        (whole.map(Entry::decode).transpose()).map_err(|_| malformed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::succession::messages::Snapshot;

    #[test]
    fn each_entry_is_whole_with_its_last_frame_and_only_a_transaction_shrinks() {
        let (mut sender, mut assembler) = (Sender::new(), Assembler::new());
        let mut send = |dump: &Bytes, is_transaction: bool| {
            let snapshot = Snapshot {
                dump: dump.clone(),
                ..Snapshot::default()
            };
            let entry = Entry {
                snapshot: Some(snapshot),
                log: Vec::from_iter(is_transaction.then(Default::default)),
                ..Entry::default()
            };
            let frames = Vec::from_iter(sender.frames(&entry.into()));
            let mut entries = Vec::from_iter(frames.iter().map(|it| assembler.push(it).unwrap()));
            let last = entries.pop().unwrap().unwrap();
            assert!(last.snapshot.unwrap().dump == dump && entries.iter().all(Option::is_none));
            frames.iter().map(Bytes::len).sum::<usize>()
        };
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = |bytes| Bytes::from_iter((0..bytes).map(|_| random.u8(..)));
        for bytes in [0, 1, PIECE_BYTES - 8, PIECE_BYTES, 100_000] {
            for is_transaction in [false, true] {
                send(&noise(bytes), is_transaction);
                send(&vec![7; bytes].into(), is_transaction);
            }
        }
        let repeated = noise(1000);
        let is_small = [true, false, true].map(|it| send(&repeated, it) < 100);
        assert_eq!(is_small, [false, false, true]);
    }

    #[test]
    fn a_malformed_frame_is_refused() {
        let too_long = [0; MAX_FRAME_BYTES + 1];
        for frame in [&[][..], &[0xff, 0xff, DEFLATED], &too_long] {
            assert!(Assembler::new().push(frame).is_err());
        }
    }
}
