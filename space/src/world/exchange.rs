//! All that enters and leaves a world.

use bytes::Bytes;
use evershard_protocol::{
    ids::{CharacterId, WorldId},
    proto::{
        placement::{Broadcast, ChangePlugin, FindSeat, FindWorld, KickPlayer},
        relay::{Batch, SessionEvent},
        store::{Commit, CommitAnswer, PluginRules},
    },
};

use crate::{
    basics::{jobs::Job, questions::Question},
    plugin_host::PluginPanic,
};

/// One relay link from a game gateway. A gateway that dials again gets a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GatewayId(pub u64);

/// One item of a tick's inbox.
#[derive(Clone, Debug)]
pub enum Input {
    /// From a client, or about one.
    Session(GatewayId, SessionEvent),
    /// Every session of this link has ended.
    GatewayLost(GatewayId),
    /// The answer to the commit in flight.
    Committed(CommitAnswer),
    /// The answer to [`Request::FindWorld`].
    WorldFound(CharacterId, Result<WorldId, String>),
    /// The answer to [`Request::ChangePlugin`].
    PluginChanged(String, Result<(), String>),
    /// The answer to [`Request::Job`] or [`Request::Question`].
    JobDone(u64, Result<Bytes, String>),
    /// The plugins to run from now on.
    Rules(PluginRules),
    /// Stop, after a last commit, if nobody is here or on the way.
    StopIfEmpty,
    /// Save and release everyone, then stop.
    ShutDown,
    /// Stop after a last commit that keeps everyone held, for another space to go on from.
    HandOver,
    /// An operator sends a player away.
    Kick(KickPlayer),
    /// From any world, on a channel that this one listens to.
    Broadcast(Broadcast),
}

/// Outside work that a world wants done.
pub enum Request {
    /// Find a teleport's destination.
    FindWorld(CharacterId, Quest),
    /// Add or remove a plugin, as the admin API would.
    ChangePlugin(ChangePlugin),
    /// Run a plugin's async job.
    Job(Job),
    /// Read the store, for the job with this id.
    Question(u64, Question),
    /// Start passing on a channel. It gets no answer.
    Listen(String),
    /// Stop passing on a channel. It gets no answer.
    StopListening(String),
    /// Tell every world that listens. It gets no answer.
    Broadcast(Broadcast),
}

/// What a teleport looks for.
pub enum Quest {
    /// A world of a map.
    World(FindWorld),
    /// A seat in a match. A new match's code is left for whoever has real randomness to fill in.
    Seat(FindSeat),
}

/// What a tick produced.
#[derive(Default)]
pub struct Outbox {
    /// At most one for each gateway.
    pub batches: Vec<(GatewayId, Batch)>,
    /// To be sent, unchanged, until it is answered.
    pub commit: Option<Commit>,
    /// Most are answered in a later inbox.
    pub requests: Vec<Request>,
    /// The world has stopped as asked, with everything saved.
    pub stopped: bool,
}

/// Why a world cannot go on. It has to be dropped, since its state is not to be saved.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Halt {
    /// The tick may be half-written.
    #[error(transparent)]
    Panicked(#[from] PluginPanic),
    /// The world was loaded again elsewhere, or closed.
    #[error("the store has a newer epoch")]
    Superseded,
    /// The store has lost a commit, or has one that this world never sent.
    #[error("the store expected another commit")]
    SeqGap,
}
