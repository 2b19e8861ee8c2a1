//! Entries of any size over one connection. Each frame is a piece of an entry, deflated, and then a
//! byte that is 1 if more of it follows.
//!
//! All pieces are one deflate stream, since a commit mostly repeats the names and ids of the last.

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

/// The host's end of one connection.
pub struct Sender(DeflateEncoder<Vec<u8>>);

impl Sender {
    pub fn new() -> Self {
        Self(DeflateEncoder::new(Vec::new(), Compression::default()))
    }

    /// Sends an encoded entry, as fast as the peer reads. If the connection ends, its reader says so.
    pub async fn send(&mut self, connection: &Connection, entry: &[u8]) {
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

    fn frames(&mut self, entry: &[u8]) -> impl Iterator<Item = Bytes> {
        let mut pieces = entry.chunks(PIECE_BYTES);
        std::iter::from_fn(move || {
            let written = self.0.write_all(pieces.next()?);
            (written.and_then(|()| self.0.flush())).expect("it writes to memory");
            let mut frame = take(self.0.get_mut());
            frame.push(u8::from(pieces.len() > 0));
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
        let (more, piece) = parts.ok_or_else(malformed)?;
        let inflated = self.0.write_all(piece).and_then(|()| self.0.flush());
        if inflated.is_err() || self.0.get_ref().len() > MAX_BACKLOG_BYTES {
            return Err(malformed());
        }
        let whole = (*more == 0).then(|| Bytes::from(take(self.0.get_mut())));
        (whole.map(Entry::decode).transpose()).map_err(|_| malformed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::succession::messages::Snapshot;

    fn entry_of(dump: &Bytes) -> Vec<u8> {
        let snapshot = Snapshot {
            dump: dump.clone(),
            ..Snapshot::default()
        };
        let entry = Entry {
            snapshot: Some(snapshot),
            ..Entry::default()
        };
        entry.encode_to_vec()
    }

    #[test]
    fn each_entry_is_whole_with_its_last_frame_and_a_repeat_is_small() {
        let (mut sender, mut assembler) = (Sender::new(), Assembler::new());
        let mut send = |dump: &Bytes| {
            let frames = Vec::from_iter(sender.frames(&entry_of(dump)));
            let mut entries = Vec::from_iter(frames.iter().map(|it| assembler.push(it).unwrap()));
            let last = entries.pop().unwrap().unwrap();
            assert!(last.snapshot.unwrap().dump == dump && entries.iter().all(Option::is_none));
            frames.iter().map(Bytes::len).sum::<usize>()
        };
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = |bytes| Bytes::from_iter((0..bytes).map(|_| random.u8(..)));
        for bytes in [0, 1, PIECE_BYTES - 8, PIECE_BYTES, 100_000] {
            send(&noise(bytes));
            send(&vec![7; bytes].into());
        }
        let commit = noise(1000);
        assert!(send(&commit) > 1000 && send(&commit) < 100);
    }

    #[test]
    fn a_malformed_frame_is_refused() {
        let too_long = [0; MAX_FRAME_BYTES + 1];
        for frame in [&[][..], &[0xff, 0xff, 0], &too_long] {
            assert!(Assembler::new().push(frame).is_err());
        }
    }
}
