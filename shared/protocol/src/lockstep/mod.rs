//! What the lockstep plugin and its clients agree on, and the client's side of it.
//!
//! The messages are ordinary RPCs. An [`Inbox`] picks them out of a client's events, and a
//! [`Follower`] runs the frames and writes the answers. Neither does I/O, so the real client and
//! the test world share them.

mod follower;
mod inbox;
mod outbox;
mod playback;
mod simulation;

pub use follower::{Follower, InputRefused};
pub use inbox::Inbox;
pub use playback::Step;
pub use proto::{EndCause, ResyncCause};
pub use simulation::{Operation, Outcome, Simulation, digest, is_checkpoint, run_frame};

/// The largest input, and the most data that a player joins with.
pub const MAX_INPUT_BYTES: usize = 512;
/// How many of a player's inputs may wait for their frames.
pub const MAX_WAITING_INPUTS: usize = 64;
/// The largest saved state.
pub const MAX_SNAPSHOT_BYTES: usize = 1 << 20;
/// The size of every part of a snapshot but the last.
pub const SNAPSHOT_PART_BYTES: usize = 32 << 10;
/// The hashes of this many of the newest frames are compared.
pub const COMPARED_FRAMES: u64 = 1200;

/// The messages of `proto/lockstep.proto`, which documents them.
#[allow(missing_docs)]
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/evershard.lockstep.rs"));

    macro_rules! describe {
        ($($message:ident),*) => {$(
            impl crate::proto::Described for $message {
                const DESCRIPTORS: &'static [u8] = include_bytes!(concat!(env!("OUT_DIR"), "/lockstep.bin"));
            }
        )*};
    }
    describe!(
        LockstepFollow,
        LockstepResync,
        LockstepSync,
        LockstepFrames,
        LockstepBacklog,
        LockstepReport,
        LockstepSnapshotWanted,
        LockstepSnapshotPart,
        LockstepDesync
    );
}
