//! The events of a client that its follower has yet to read.

use std::collections::VecDeque;

use bytes::Bytes;
use prost::Name;

use super::proto::{
    LockstepBacklog, LockstepDesync, LockstepFollow, LockstepFrames, LockstepResync,
    LockstepSnapshotWanted, LockstepSync,
};
use crate::wire::{CallOutcome, Event};

/// Past either, the follower has not been run for long, and starts anew from where it was.
const MAX_MESSAGES: usize = 4096;
const MAX_BYTES: usize = 8 << 20;

pub(super) enum Incoming {
    /// The feed is over, and what it sent may no longer hold.
    Interrupted,
    /// The world would not be followed, for this reason.
    Refused(String),
    Sync(LockstepSync),
    Frames(LockstepFrames),
    SnapshotWanted(LockstepSnapshotWanted),
    Desync(LockstepDesync),
}

/// Keeps lockstep's messages apart from a client's other events, which an application may read
/// or leave as it likes. It does nothing until it is opened.
#[derive(Default)]
pub struct Inbox {
    is_open: bool,
    /// It outlasts a follower, so that the next one does not take that one's messages.
    last_feed: u64,
    messages: VecDeque<Incoming>,
    bytes: usize,
}

impl Inbox {
    /// Opens or closes it. Returns whether it was open.
    pub fn set_open(&mut self, open: bool) -> bool {
        if !open {
            (self.messages, self.bytes) = Default::default();
        }
        std::mem::replace(&mut self.is_open, open)
    }

    /// Shows it an event. Returns whether that is lockstep's alone.
    pub fn offer(&mut self, event: &Event) -> bool {
        if !self.is_open && self.last_feed == 0 {
            return false;
        }
        let is_own = |name: &str| {
            let package = name.rsplit_once('.').map(|(package, _)| package);
            package == Some(LockstepFollow::PACKAGE)
        };
        match event {
            Event::Entered { .. } => {
                self.push(Incoming::Interrupted, 0);
                false
            }
            Event::Rpc { name, payload, .. } if is_own(name) => {
                if let Some(message) = decode(name, payload) {
                    self.push(message, payload.len());
                }
                true
            }
            Event::Outcome { name, outcome, .. } if is_own(name) => {
                if let CallOutcome::Refused(reason) = outcome
                    && name.ends_with(LockstepFollow::NAME)
                {
                    self.push(Incoming::Refused(reason.clone()), reason.len());
                }
                true
            }
            _ => false,
        }
    }

    pub(super) fn take(&mut self) -> VecDeque<Incoming> {
        self.bytes = 0;
        std::mem::take(&mut self.messages)
    }

    pub(super) fn new_feed(&mut self) -> u64 {
        self.last_feed += 1;
        self.last_feed
    }

    fn push(&mut self, message: Incoming, bytes: usize) {
        if !self.is_open {
            return;
        }
        self.messages.push_back(message);
        self.bytes += bytes;
        if self.messages.len() > MAX_MESSAGES || self.bytes > MAX_BYTES {
            (self.messages, self.bytes) = ([Incoming::Interrupted].into(), 0);
        }
    }
}

fn decode(name: &str, payload: &Bytes) -> Option<Incoming> {
    fn read<M: prost::Message + Default>(payload: &Bytes) -> Option<M> {
        M::decode(payload.clone()).ok()
    }
    Some(match crate::wire::short_name(name) {
        LockstepFrames::NAME => Incoming::Frames(read(payload)?),
        LockstepBacklog::NAME => Incoming::Frames(read::<LockstepBacklog>(payload)?.frames?),
        LockstepSync::NAME => Incoming::Sync(read(payload)?),
        LockstepResync::NAME => Incoming::Interrupted,
        LockstepSnapshotWanted::NAME => Incoming::SnapshotWanted(read(payload)?),
        LockstepDesync::NAME => Incoming::Desync(read(payload)?),
        _ => return None,
    })
}
