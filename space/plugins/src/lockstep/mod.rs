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
mod messages;
mod receive;
mod referee;
mod saved;
mod seal;
mod settings;
mod tally;
#[cfg(feature = "testing")]
mod testing;
mod upload;

pub use control::{Lockstep, LockstepError};
use evershard_protocol::lockstep::proto::*;
pub use messages::{Desync, MatchEnded};
pub use settings::LockstepPlugin;

use crate::prelude::*;

const CHANNEL: u8 = 5;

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
                    saved::resume.run_if(run_once),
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
