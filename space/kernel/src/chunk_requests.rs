//! The chunks of terrain that one client waits for, and its allowance of them.

use bytes::Bytes;
use evershard_protocol::terrain::{Chunks, MAX_WANTED_CHUNKS};

/// Over time, a client gets no more than this. A sprint across a dense town takes a tenth of it.
const CHUNK_BYTES_PER_TICK: u64 = 8 << 10;
/// What it may get beyond that, such as on arrival.
const CHUNK_BURST_BYTES: u64 = 4 << 20;
/// A frame takes no further chunk once it has this much.
const FRAME_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct ChunkRequests {
    wanted: Vec<u32>,
    /// The tick by which its allowance will have made up for all that was sent, in bytes.
    paid_at: u64,
}

impl ChunkRequests {
    pub fn is_empty(&self) -> bool {
        self.wanted.is_empty()
    }

    pub fn replace(&mut self, mut wanted: Vec<u32>) {
        wanted.truncate(MAX_WANTED_CHUNKS);
        wanted.shrink_to_fit();
        self.wanted = wanted;
    }

    /// The fields of the frame for this tick. A chunk that does not exist is skipped.
    pub fn take<'a>(&mut self, chunks: &'a Chunks, tick: u64) -> Vec<&'a Bytes> {
        let now = tick * CHUNK_BYTES_PER_TICK;
        let (mut fields, mut size) = (Vec::new(), 0);
        while size < FRAME_BYTES
            && self.paid_at < now + CHUNK_BURST_BYTES
            && let Some(index) = self.wanted.pop()
        {
            if let Some(field) = chunks.encoded().get(index as usize) {
                size += field.len();
                self.paid_at = self.paid_at.max(now) + field.len() as u64;
                fields.push(field);
            }
        }
        fields
    }
}

#[cfg(test)]
mod tests {
    use evershard_protocol::terrain::Grid;

    use super::*;

    #[test]
    fn a_client_that_asks_without_end_gets_its_burst_and_then_its_allowance() {
        let chunks = Chunks::of(&Grid::from_fn(9, 9, |_, _| false).into()).unwrap();
        let mut requests = ChunkRequests::default();
        let sent = Vec::from_iter((0..100).map(|tick| {
            requests.replace([0, 7].repeat(5000));
            let fields = requests.take(&chunks, tick);
            fields.iter().map(|it| it.len() as u64).sum::<u64>()
        }));
        let allowed = CHUNK_BURST_BYTES + 99 * CHUNK_BYTES_PER_TICK;
        assert!(sent.iter().sum::<u64>().abs_diff(allowed) < 600);
        assert!(sent[0] < 300_000 && sent[99].abs_diff(CHUNK_BYTES_PER_TICK) < 600);
    }
}
