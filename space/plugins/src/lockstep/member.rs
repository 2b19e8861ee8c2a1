//! What the server knows of a client that has asked for frames. None of it is saved.

use std::collections::VecDeque;

use evershard_protocol::lockstep::{
    MAX_INPUT_BYTES, MAX_WAITING_INPUTS,
    proto::{Input, LockstepFollow, LockstepReport, LockstepSnapshotWanted},
};

use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Feed {
    None,
    /// Its `LockstepSync` is owed.
    Asked(LockstepFollow),
    /// It has been told that there is no match, and is answered again once there is.
    Waiting(LockstepFollow),
    /// `delivered` is the newest frame that it has acknowledged or was sent reliably.
    Live {
        id: u64,
        delivered: u64,
    },
    /// Its `LockstepResync` is owed.
    Stale,
}

pub(super) struct Member {
    pub entity: Entity,
    pub feed: Feed,
    /// The tick from which it may be sent another `LockstepSync`.
    pub next_sync: u64,
    /// Those that are in no frame yet, with their numbers.
    pub inputs: VecDeque<(u64, Input)>,
    pub inputs_taken: u64,
    /// How many bytes of inputs it has had in frames of late.
    pub input_debt: usize,
    pub hashes_taken: u64,
    /// The frame at which it was the odd one out. Its hashes mean nothing until it is resynced.
    pub diverged: Option<u64>,
}

impl Member {
    pub fn new(entity: Entity) -> Self {
        Self {
            entity,
            feed: Feed::None,
            next_sync: 0,
            inputs: VecDeque::new(),
            inputs_taken: 0,
            input_debt: 0,
            hashes_taken: 0,
            diverged: None,
        }
    }

    pub fn live_feed(&self) -> Option<u64> {
        match self.feed {
            Feed::Live { id, .. } => Some(id),
            _ => None,
        }
    }

    pub fn leave_match(&mut self) {
        let feed = self.live_feed().map_or(self.feed, |_| Feed::Stale);
        *self = Self {
            feed,
            next_sync: self.next_sync,
            ..Self::new(self.entity)
        };
    }

    /// Inputs are acknowledged only once they are sealed, so a client still has those that wait.
    pub fn inputs_sealed(&self) -> u64 {
        let waiting = self.inputs.front();
        waiting.map_or(self.inputs_taken, |(number, _)| number - 1)
    }

    /// Queues the inputs that are new. `latest` is the last frame that one can truly be for.
    pub fn take_inputs(&mut self, report: &LockstepReport, latest: u64) {
        for (number, input) in (report.first_input..u64::MAX).zip(&report.inputs) {
            if number <= self.inputs_taken || self.inputs.len() >= MAX_WAITING_INPUTS {
                continue;
            }
            self.inputs_taken = number;
            if input.data.len() <= MAX_INPUT_BYTES {
                let (frame, data) = (input.frame.min(latest), input.data.clone());
                self.inputs.push_back((number, Input { frame, data }));
            }
        }
    }
}

/// Whose turn it is to send a snapshot.
#[derive(Default)]
pub(super) struct Uploads {
    pub last_asked: Option<CharacterId>,
    pub under_way: Option<Upload>,
}

pub(super) struct Upload {
    pub from: CharacterId,
    pub wanted: LockstepSnapshotWanted,
    pub hash: u64,
    pub state: Vec<u8>,
    pub deadline: u64,
}
