use evershard_protocol::lockstep::Simulation;

use super::referee::{self, LoadReferee};

/// Gives a world a [`Lockstep`](super::Lockstep) match. A match keeps the input delay and the snapshot interval
/// that it was started with.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct LockstepPlugin {
    pub(super) input_delay: u32,
    pub(super) snapshot_every: u32,
    pub(super) snapshot_patience: u32,
    pub(super) referee: Option<LoadReferee>,
}

impl Default for LockstepPlugin {
    fn default() -> Self {
        Self::new()
    }
}

impl LockstepPlugin {
    /// The default settings, and no referee: the majority of the players is right.
    pub fn new() -> Self {
        Self {
            input_delay: 3,
            snapshot_every: 100,
            snapshot_patience: 12_000,
            referee: None,
        }
    }

    /// An input is for the frame this many after the newest that its player had. Those whose
    /// round trip is shorter all feel the same delay. The default is 3.
    ///
    /// # Panics
    ///
    /// Unless it is from 1 to 30.
    pub fn input_delay(mut self, frames: u32) -> Self {
        self.input_delay = within(1, 30, frames, "the input delay");
        self
    }

    /// How often a snapshot is taken. A shorter interval costs more writes and uploads, and
    /// shortens catching up and a desync. The default is 100.
    ///
    /// # Panics
    ///
    /// Unless it is from 10 to 600.
    pub fn snapshot_every(mut self, frames: u32) -> Self {
        self.snapshot_every = within(10, 600, frames, "the snapshot interval");
        self
    }

    /// Ends a match whose snapshot is overdue by this much, as it is without a referee while half
    /// of the players are away. The default is 12,000.
    ///
    /// # Panics
    ///
    /// Unless it is from 100 to 100,000.
    pub fn snapshot_patience(mut self, frames: u32) -> Self {
        self.snapshot_patience = within(100, 100_000, frames, "the snapshot timeout");
        self
    }

    /// Has the server run `S` too. Its hashes are then the right ones, it makes the snapshots,
    /// and gameplay can read its state.
    pub fn referee<S: Simulation + Send + Sync + 'static>(mut self) -> Self {
        self.referee = Some(referee::load::<S>);
        self
    }
}

#[track_caller]
fn within(least: u32, most: u32, frames: u32, what: &str) -> u32 {
    let fits = (least..=most).contains(&frames);
    assert!(
        fits,
        "{what} is from {least} to {most} frames, not {frames}"
    );
    frames
}
