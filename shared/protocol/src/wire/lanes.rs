use std::collections::VecDeque;

use prost::Message;

use super::{LANES, WireError};
use crate::proto::world::FromWorld;

/// More than an honest world can have outstanding.
pub(super) const MAX_HELD_BYTES: usize = 64 << 20;

/// Frames overtake each other across lanes. This holds each until what it follows has come.
#[derive(Default)]
pub(super) struct FrameReorderer {
    view: u32,
    applied: [u64; LANES],
    held: [VecDeque<FromWorld>; LANES],
    held_bytes: usize,
}

impl FrameReorderer {
    /// The view of the last `Entered` that was handed out.
    pub fn view(&self) -> u32 {
        self.view
    }

    /// How many of this view's frames each lane has handed out.
    pub fn applied(&self) -> &[u64; LANES] {
        &self.applied
    }

    pub fn push(&mut self, frame: FromWorld) -> Result<(), WireError> {
        self.held_bytes += frame.encoded_len();
        if self.held_bytes > MAX_HELD_BYTES {
            return Err(WireError("too many frames wait for others".into()));
        }
        let lane = self.held.get_mut(frame.lane as usize);
        lane.ok_or_else(|| WireError(format!("there is no lane {}", frame.lane)))?
            .push_back(frame);
        Ok(())
    }

    pub fn next_ready(&mut self) -> Option<FromWorld> {
        loop {
            // Other lanes first, so that they finish with a view before lane 0 replaces it.
            let lane = (0..LANES).rev().find(|&lane| {
                self.held[lane]
                    .front()
                    .is_some_and(|frame| !self.must_wait(frame))
            })?;
            let frame = self.held[lane].pop_front()?;
            self.held_bytes -= frame.encoded_len();
            if frame.view > self.view {
                (self.view, self.applied) = (frame.view, [0; LANES]);
            }
            if frame.view == self.view {
                self.applied[lane] += 1;
                return Some(frame);
            }
        }
    }

    fn must_wait(&self, frame: &FromWorld) -> bool {
        match frame.view.cmp(&self.view) {
            std::cmp::Ordering::Less => false,
            std::cmp::Ordering::Equal => frame
                .after
                .iter()
                .zip(&self.applied)
                .any(|(needed, applied)| needed > applied),
            std::cmp::Ordering::Greater => frame.entered.is_none(),
        }
    }
}
