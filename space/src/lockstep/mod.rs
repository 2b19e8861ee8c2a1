//! The lockstep plugin, which relays operations to a simulation that every client runs.
//!
//! Each tick, `receive` reads the clients' reports and has their hashes counted (`tally`).
//! After gameplay, `seal` makes a frame of the inputs that are due and appends it to the `log`,
//! and `feed` sends each client the frames that it lacks. The log is cut at each snapshot, which
//! the `referee` makes, or else a client (`upload`).

mod control;
mod feed;
mod log;
mod member;
mod receive;
mod referee;
mod saved;
mod seal;
mod tally;
mod upload;

use bevy_app::{App, Last, Plugin};
use bevy_ecs::prelude::*;
pub use control::{Lockstep, LockstepError};
use evershard_protocol::{
    ids::CharacterId,
    lockstep::{EndCause, Simulation, proto::*},
};

use self::referee::LoadReferee;
use crate::{Phase, ReplicationAppExt, RpcRules};

const CHANNEL: u8 = 5;

/// Gives a world a [`Lockstep`] match. A match keeps the input delay and the snapshot interval
/// that it was started with.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct LockstepPlugin {
    input_delay: u32,
    snapshot_every: u32,
    snapshot_patience: u32,
    referee: Option<LoadReferee>,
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

impl Plugin for LockstepPlugin {
    fn build(&self, app: &mut App) {
        let reports = RpcRules::<LockstepReport>::new().unreliable();
        app.insert_resource(Lockstep::new(*self))
            .add_message::<Desync>()
            .add_message::<MatchEnded>()
            .accept_with(RpcRules::<LockstepFollow>::new().channel(CHANNEL))
            .accept_with(RpcRules::<LockstepSnapshotPart>::new().channel(CHANNEL))
            .accept_with(reports.rate(1000.0, 1000))
            .send_with(RpcRules::<LockstepFrames>::new().unreliable())
            .send_with(RpcRules::<LockstepBacklog>::new().channel(CHANNEL))
            .send_with(RpcRules::<LockstepSync>::new().channel(CHANNEL))
            .send_with(RpcRules::<LockstepResync>::new().channel(CHANNEL))
            .send_with(RpcRules::<LockstepSnapshotWanted>::new().channel(CHANNEL))
            .send_with(RpcRules::<LockstepDesync>::new().channel(CHANNEL))
            .add_systems(
                Phase::Receive,
                (
                    saved::take_up.run_if(run_once),
                    receive::follow_members,
                    receive::read_reports,
                    receive::count_hashes,
                    upload::gather,
                )
                    .chain(),
            )
            .add_systems(Last, (seal::seal, feed::send).chain());
        saved::add(app);
    }
}

/// Clients' states have come apart. Every client that follows the match is told the same.
#[derive(Message, Clone, Debug, PartialEq, Eq)]
pub struct Desync {
    /// The first frame after which their hashes differ.
    pub frame: u64,
    /// Those whose hash is not the agreed one; or, with none agreed, all who gave one.
    pub odd: Vec<CharacterId>,
    /// Whether the referee or a majority is against them, in which case they are resynced at the
    /// next snapshot. Otherwise the match ends.
    pub outvoted: bool,
}

/// A match's last frame has been sealed.
#[derive(Message, Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatchEnded {
    /// That frame.
    pub frame: u64,
    /// Why it is the last.
    pub cause: EndCause,
}
