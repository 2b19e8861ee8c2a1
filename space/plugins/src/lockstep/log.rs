//! The sealed frames since a little before the snapshot.

use std::collections::VecDeque;

use evershard_protocol::lockstep::{digest, proto::Frame};
use prost::Message;

/// The most frames that are repeated to a client. The log keeps as many before its snapshot.
pub(super) const WINDOW: u64 = 40;

pub(super) struct Log {
    /// The frame before the first, and its history.
    base: (u64, u64),
    /// Each with its history: a digest of it and of all before it. By that, a server that has
    /// taken over can tell whether a client's frames are its own, with nothing saved for it.
    frames: VecDeque<(Frame, u64)>,
    bytes: usize,
}

/// What a message takes as one of a repeated field, at most.
pub(super) fn size_in_list(message: &impl Message) -> usize {
    message.encoded_len() + 3
}

impl Log {
    pub fn after(frame: u64, history: u64) -> Self {
        Self {
            base: (frame, history),
            frames: VecDeque::new(),
            bytes: 0,
        }
    }

    pub fn base(&self) -> (u64, u64) {
        self.base
    }

    pub fn newest(&self) -> u64 {
        self.base.0 + self.frames.len() as u64
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_closed(&self) -> bool {
        (self.frames.back()).is_some_and(|(frame, _)| frame.end.is_some())
    }

    pub fn get(&self, number: u64) -> Option<&Frame> {
        self.entry(number).map(|(frame, _)| frame)
    }

    /// Never 0, which a client sends when it has none.
    pub fn history(&self, number: u64) -> Option<u64> {
        let base = (number == self.base.0).then_some(self.base.1);
        base.or_else(|| Some(self.entry(number)?.1))
    }

    /// The frames after one that the log has a history of.
    pub fn since(&self, number: u64) -> impl Iterator<Item = &Frame> {
        let known = (number - self.base.0) as usize;
        self.frames.range(known..).map(|(frame, _)| frame)
    }

    pub fn push(&mut self, frame: Frame) {
        let before = self.frames.back().map_or(self.base.1, |entry| entry.1);
        let history = digest(&[&before.to_le_bytes()[..], &frame.encode_to_vec()].concat());
        self.bytes += size_in_list(&frame);
        self.frames.push_back((frame, history.max(1)));
    }

    /// Forgets what no client needs once there is a snapshot of this frame.
    pub fn cut(&mut self, snapshot: u64) {
        while self.base.0 + WINDOW < snapshot
            && let Some((frame, history)) = self.frames.pop_front()
        {
            self.bytes -= size_in_list(&frame);
            self.base = (self.base.0 + 1, history);
        }
    }

    fn entry(&self, number: u64) -> Option<&(Frame, u64)> {
        let index = number.checked_sub(self.base.0 + 1)?;
        self.frames.get(usize::try_from(index).ok()?)
    }
}
