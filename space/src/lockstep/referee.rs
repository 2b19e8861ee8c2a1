//! The server's own run of the simulation.

use std::any::Any;

use evershard_protocol::lockstep::{
    EndCause, MAX_SNAPSHOT_BYTES, Outcome, Simulation,
    proto::{Frame, Snapshot},
    run_frame,
};
use tracing::error;

use super::control::Match;

/// A [`Simulation`] with its type erased.
pub(super) trait Referee: Any + Send + Sync {
    fn run(&mut self, number: u64, frame: &Frame, snapshot_every: u32) -> Outcome;
}

impl<S: Simulation + Send + Sync + 'static> Referee for S {
    fn run(&mut self, number: u64, frame: &Frame, snapshot_every: u32) -> Outcome {
        run_frame(self, number, frame, snapshot_every)
    }
}

pub(super) type LoadReferee = fn(&[u8]) -> Result<Box<dyn Referee>, String>;

pub(super) fn load<S: Simulation + Send + Sync + 'static>(
    state: &[u8],
) -> Result<Box<dyn Referee>, String> {
    Ok(Box::new(S::load(state)?))
}

impl Match {
    /// Has the referee, if there is one, run a frame of the log.
    pub fn run_referee(&mut self, number: u64, snapshot: &mut Snapshot) {
        let (Some(referee), Some(frame)) = (&mut self.referee, self.log.get(number)) else {
            return;
        };
        let Outcome { hash, saved } = referee.run(number, frame, self.snapshot_every);
        self.tally.agree(number, hash);
        match saved {
            Some(state) if state.len() > MAX_SNAPSHOT_BYTES => {
                let bytes = state.len();
                error!(bytes, "a match ends, since its state is over 1 MiB");
                self.end(EndCause::RefereeFailed);
            }
            Some(state) => *snapshot = self.snapshot_at(number, state),
            None => {}
        }
    }

    /// Brings a referee from the snapshot to the newest frame.
    pub fn restore_referee(&mut self, load: LoadReferee, snapshot: &mut Snapshot) {
        match load(&snapshot.state) {
            Ok(referee) => self.referee = Some(referee),
            Err(why) => {
                error!(why, "a match ends, since the referee cannot load it");
                self.end(EndCause::RefereeFailed);
            }
        }
        for number in snapshot.frame + 1..=self.log.newest() {
            self.run_referee(number, snapshot);
        }
    }
}
