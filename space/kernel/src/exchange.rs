//! All that enters and leaves a world.

use std::collections::BTreeMap;

use evershard_protocol::proto::{
    actors::Question,
    placement::{Broadcast, KickPlayer},
    relay::{Batch, SessionEvent},
    store::{Commit, CommitAnswer, PluginRules},
};

use crate::{GatewayId, PluginPanic, Reply, Request, actor::Output, table_resource};

/// One item of a tick's inbox.
#[derive(Clone, Debug)]
pub enum Input {
    /// The wall clock, in milliseconds of Unix time. It comes first.
    Time(u64),
    /// From a client, or about one.
    Session(GatewayId, SessionEvent),
    /// Every session of this link has ended.
    GatewayLost(GatewayId),
    /// The answer to the commit in flight.
    Committed(CommitAnswer),
    /// The answer to the [`Request`] with this id.
    Reply(u64, Reply),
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
    /// From any world, on a topic that this one subscribes to.
    Broadcast(Broadcast),
    /// Commit soon, since the answer will bring something.
    Nudge,
    /// To an actor, with the id that its answer is to have.
    Question(u64, Question),
}

/// A tick's part in the best-effort messages between worlds.
#[derive(Default)]
pub struct Broadcasts {
    /// The topics that the world begins to subscribe to, or stops.
    pub subscriptions: BTreeMap<String, bool>,
    pub published: Vec<Broadcast>,
    /// Those that are for one world, each with the address of that world's space.
    pub addressed: Vec<(String, Broadcast)>,
}

table_resource!(Broadcasts);

/// What a tick produced.
#[derive(Default)]
pub struct Outbox {
    /// At most one for each gateway.
    pub batches: Vec<(GatewayId, Batch)>,
    /// To be sent, unchanged, until it is answered.
    pub commit: Option<Commit>,
    pub requests: Vec<Request>,
    pub broadcasts: Broadcasts,
    /// An actor's.
    pub output: Output,
    /// When an actor wants its next tick, if it has no input before then.
    pub next_tick: Option<u64>,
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
