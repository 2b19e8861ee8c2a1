//! A client's copy of one match: its state, and the frames that it has yet to run.

use std::collections::VecDeque;

use bytes::Bytes;
use prost::Message;

use super::{
    EndCause, MAX_SNAPSHOT_BYTES, ResyncCause, Simulation,
    proto::{Frame, Snapshot},
    run_frame,
};
use crate::ids::CharacterId;

/// More than the longest log takes.
const MAX_READY_BYTES: usize = 16 << 20;
/// The server asks for the newest that most players have reached.
const KEPT_CHECKPOINTS: usize = 8;

/// What a follower has just done or learned. Its state already reflects it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum Step {
    /// It ran a frame, after which the state has this hash.
    Ran { frame: u64, hash: u64 },
    /// The state was replaced by the one after this frame. Whatever was made of the old state,
    /// such as sprites and sounds, no longer holds.
    Resynced { frame: u64, cause: ResyncCause },
    /// Hashes first differ after this frame. If the `odd` ones are `outvoted`, they are resynced
    /// at the next snapshot. Otherwise nobody is known to be right, and the match ends.
    Desync {
        frame: u64,
        odd: Vec<CharacterId>,
        outvoted: bool,
    },
    /// That was the match's last frame. Another match may follow.
    Ended { frame: u64, cause: EndCause },
    /// There is no match to follow just now, and so no state.
    NoMatch { reason: String },
    /// [`Simulation::load`] refused the snapshot, so there is no state.
    Failed { reason: String },
}

pub(super) struct Playback<S> {
    pub state: Option<S>,
    /// The frame that `state` comes after.
    pub frame: u64,
    /// The newest frame that has arrived.
    pub received: u64,
    snapshot_every: u32,
    /// It is loaded by a step, so that the state changes only when the application is told.
    snapshot: Option<(Snapshot, ResyncCause)>,
    ready: VecDeque<Frame>,
    ready_bytes: usize,
    end: Option<i32>,
    checkpoints: VecDeque<(u64, Bytes)>,
}

impl<S> Default for Playback<S> {
    fn default() -> Self {
        Self {
            state: None,
            frame: 0,
            received: 0,
            snapshot_every: 0,
            snapshot: None,
            ready: VecDeque::new(),
            ready_bytes: 0,
            end: None,
            checkpoints: VecDeque::new(),
        }
    }
}

impl<S: Simulation> Playback<S> {
    pub fn restart(&mut self, snapshot: Snapshot, cause: ResyncCause, snapshot_every: u32) {
        *self = Self {
            state: self.state.take(),
            frame: self.frame,
            received: snapshot.frame,
            snapshot_every,
            snapshot: Some((snapshot, cause)),
            ..Self::default()
        };
    }

    /// Takes the frame after `received`.
    pub fn push(&mut self, frame: Frame) {
        self.received += 1;
        self.ready_bytes += weight(&frame);
        self.ready.push_back(frame);
    }

    pub fn ready(&self) -> usize {
        self.ready.len()
    }

    pub fn is_overfull(&self) -> bool {
        self.ready_bytes > MAX_READY_BYTES
    }

    pub fn checkpoint(&self, frame: u64) -> Option<Bytes> {
        let found = self.checkpoints.iter().find(|(at, _)| *at == frame);
        found.map(|(_, state)| state.clone())
    }

    pub fn step(&mut self) -> Option<Step> {
        if let Some((snapshot, cause)) = self.snapshot.take() {
            return Some(match S::load(&snapshot.state) {
                Ok(state) => {
                    let frame = snapshot.frame;
                    (self.state, self.frame, self.end) = (Some(state), frame, snapshot.end);
                    Step::Resynced { frame, cause }
                }
                Err(reason) => Step::Failed { reason },
            });
        }
        if let Some(end) = self.end.take() {
            let (frame, cause) = (self.frame, end.try_into().unwrap_or_default());
            return Some(Step::Ended { frame, cause });
        }
        let (state, next) = (self.state.as_mut()?, self.ready.pop_front()?);
        self.ready_bytes -= weight(&next);
        (self.frame, self.end) = (self.frame + 1, next.end);
        let outcome = run_frame(state, self.frame, &next, self.snapshot_every);
        if let Some(saved) = outcome.saved.filter(|it| it.len() <= MAX_SNAPSHOT_BYTES) {
            if self.checkpoints.len() == KEPT_CHECKPOINTS {
                self.checkpoints.pop_front();
            }
            self.checkpoints.push_back((self.frame, saved.into()));
        }
        let (frame, hash) = (self.frame, outcome.hash);
        Some(Step::Ran { frame, hash })
    }
}

fn weight(frame: &Frame) -> usize {
    size_of::<Frame>() + frame.encoded_len()
}
