//! A client's inputs and hashes, which it repeats until the server has acknowledged them.

use std::collections::VecDeque;

use prost::Message;

use super::{
    COMPARED_FRAMES, MAX_WAITING_INPUTS,
    proto::{Input, LockstepFrames, LockstepReport},
};

/// These two and a report's other fields fit an unreliable call.
const REPORTED_INPUT_BYTES: usize = 600;
const REPORTED_HASHES: usize = 40;

#[derive(Default)]
pub(super) struct Outbox {
    /// The number of the input before the first of `inputs`.
    inputs_sealed: u64,
    inputs: VecDeque<Input>,
    /// Each with its frame, and without gaps. Those that were taken stay, since a server that
    /// takes over needs them again.
    hashes: VecDeque<(u64, u64)>,
    hashes_taken: u64,
}

impl Outbox {
    pub fn is_full(&self) -> bool {
        self.inputs.len() >= MAX_WAITING_INPUTS
    }

    pub fn add_input(&mut self, input: Input) {
        self.inputs.push_back(input);
    }

    pub fn add_hash(&mut self, frame: u64, hash: u64) {
        if self.hashes.len() as u64 >= COMPARED_FRAMES {
            self.hashes.pop_front();
        }
        self.hashes.push_back((frame, hash));
    }

    /// Their numbers stay used, since the server may have some of them.
    pub fn drop_inputs(&mut self) {
        let dropped = std::mem::take(&mut self.inputs).len() as u64;
        self.inputs_sealed = self.inputs_sealed.saturating_add(dropped);
    }

    pub fn drop_hashes(&mut self) {
        self.hashes.clear();
    }

    pub fn acknowledge(&mut self, by: &LockstepFrames) {
        let sealed = by.inputs_sealed.saturating_sub(self.inputs_sealed);
        (self.inputs).drain(..sealed.min(self.inputs.len() as u64) as usize);
        self.inputs_sealed += sealed;
        self.hashes_taken = by.hashes_taken;
    }

    pub fn report(&self, feed: u64, received: u64) -> LockstepReport {
        let mut bytes = 0;
        let inputs = self.inputs.iter().take_while(|input| {
            bytes += input.encoded_len() + 3;
            bytes <= REPORTED_INPUT_BYTES
        });
        let taken = (self.hashes).partition_point(|&(frame, _)| frame <= self.hashes_taken);
        let hashes = self.hashes.range(taken..).take(REPORTED_HASHES);
        LockstepReport {
            feed,
            received,
            first_input: self.inputs_sealed.saturating_add(1),
            inputs: inputs.cloned().collect(),
            first_hash: self.hashes.get(taken).map_or(0, |&(frame, _)| frame),
            hashes: hashes.map(|&(_, hash)| hash).collect(),
        }
    }
}
