//! What the checkers are shown.

use evershard_client::Event;
use evershard_kernel::Ticked;
use evershard_protocol::{
    ids::{CharacterId, WorldId},
    proto::store::{Commit, CommitAnswer, WorldLoaded},
};

use crate::sim::{Machine, Saved};

/// Something that has just happened.
#[derive(Clone, Copy)]
pub enum Observation<'a> {
    /// A transaction landed. This is what the store held before it.
    Stored(&'a Saved),
    /// dbmgr answered a commit, which was sent when the store held this.
    Answered(&'a Commit, &'a CommitAnswer, &'a Saved),
    /// dbmgr answered a load.
    Loaded(&'a WorldLoaded),
    /// The plugins of a world have run, on this space.
    Ticked(Machine, &'a Ticked<'a>),
    /// A character's client, whose view is of this world, has an event.
    Heard(CharacterId, Option<WorldId>, &'a Event),
    /// A client is shown a world as the character with this id, which had this name when chosen.
    Entered(CharacterId, &'a str),
    /// This dbmgr has written a character or a world to a store that is not the cluster's.
    UsedOtherStore(Machine),
}
