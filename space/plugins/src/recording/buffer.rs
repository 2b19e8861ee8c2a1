//! A recording's bytes, in memory. A tick thread writes them while I/O threads read.

use bytes::Bytes;
use evershard_protocol::proto::{
    recording::{Recording, frame},
    store::WorldRow,
};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::format::{self, MAX_FRAME_BYTES, MAX_FRAME_MESSAGES};

/// In pages, so that growing copies nothing and a reader holds the lock for one page only.
const PAGE_BYTES: usize = 256 << 10;
const MAX_REASON_BYTES: usize = 400;
/// Kept free for the last frame.
const END_BYTES: u64 = MAX_REASON_BYTES as u64 + 16;

pub(super) struct Buffer {
    content: Mutex<Content>,
    settled: CancellationToken,
}

struct Content {
    status: Recording,
    pages: Vec<Vec<u8>>,
}

impl Buffer {
    pub fn new(world: u64, max_bytes: u64) -> Self {
        let status = Recording {
            world,
            max_bytes,
            ..Recording::default()
        };
        Self {
            content: Mutex::new(Content {
                status,
                pages: Vec::new(),
            }),
            settled: CancellationToken::new(),
        }
    }

    /// Its `bytes` always end with a whole frame.
    pub fn status(&self) -> Recording {
        self.content.lock().status.clone()
    }

    pub fn has_ended(&self) -> bool {
        self.content.lock().status.ended.is_some()
    }

    /// Completes once it has a tick, or has ended without one.
    pub async fn settled(&self) {
        self.settled.cancelled().await;
    }

    /// Some of the bytes from `offset` on, and none at the end.
    pub fn read(&self, offset: u64) -> Bytes {
        let offset = usize::try_from(offset).unwrap_or(usize::MAX);
        let content = self.content.lock();
        let page = content.pages.get(offset / PAGE_BYTES);
        let rest = page.and_then(|page| page.get(offset % PAGE_BYTES..));
        Bytes::copy_from_slice(rest.unwrap_or_default())
    }

    /// The first reason stays.
    pub fn end(&self, why: &str) {
        let why = &why[..why.floor_char_boundary(MAX_REASON_BYTES)];
        let mut content = self.content.lock();
        if content.status.ended.is_none() {
            content.status.ended = Some(why.to_owned());
            content.append(&format::encode(frame::Kind::End(why.to_owned())).unwrap_or_default());
        }
        self.settled.cancel();
    }

    pub(super) fn begin(&self, row: &WorldRow) {
        let mut content = self.content.lock();
        (content.status.epoch, content.status.map) = (row.epoch, row.map.clone());
        content.append(&format::header());
    }

    /// Adds a frame, or ends if that does not fit.
    pub(super) fn write(&self, frame: frame::Kind) {
        let is_tick = matches!(frame, frame::Kind::Tick(_));
        let Some(bytes) = format::encode(frame) else {
            return self.end(&format!(
                "one entity or one inbox has over {MAX_FRAME_BYTES} bytes or {MAX_FRAME_MESSAGES} messages"
            ));
        };
        let mut content = self.content.lock();
        let limit = content.status.max_bytes;
        if content.status.bytes + bytes.len() as u64 + END_BYTES > limit {
            drop(content);
            self.end(&format!("it reached its limit of {limit} bytes"));
        } else if content.status.ended.is_none() {
            content.append(&bytes);
            if is_tick {
                content.status.ticks += 1;
                self.settled.cancel();
            }
        }
    }
}

impl Content {
    fn append(&mut self, mut bytes: &[u8]) {
        self.status.bytes += bytes.len() as u64;
        while !bytes.is_empty() {
            match self.pages.last_mut().filter(|page| page.len() < PAGE_BYTES) {
                Some(page) => {
                    let (now, later) = bytes.split_at(bytes.len().min(PAGE_BYTES - page.len()));
                    page.extend_from_slice(now);
                    bytes = later;
                }
                None => self.pages.push(Vec::with_capacity(PAGE_BYTES)),
            }
        }
    }
}
