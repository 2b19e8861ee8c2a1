//! The server's own run of the simulation.

use std::any::Any;

use evershard_kernel::Rejection;
use evershard_protocol::lockstep::{Outcome, Simulation, proto::Frame, run_frame};

/// A [`Simulation`] with its type erased.
pub(super) trait Referee: Any + Send + Sync {
    fn run(&mut self, number: u64, frame: &Frame, snapshot_every: u32) -> Outcome;
}

impl<S: Simulation + Send + Sync + 'static> Referee for S {
    fn run(&mut self, number: u64, frame: &Frame, snapshot_every: u32) -> Outcome {
        run_frame(self, number, frame, snapshot_every)
    }
}

pub(super) type LoadReferee = fn(&[u8]) -> Result<Box<dyn Referee>, Rejection>;

pub(super) fn load<S: Simulation + Send + Sync + 'static>(
    state: &[u8],
) -> Result<Box<dyn Referee>, Rejection> {
    Ok(Box::new(S::load(state)?))
}
