//! What a successor that is elected hands to the host that it starts.

use std::sync::Arc;

use evershard_transport::Clock;

use super::messages::{Peer, SharedSettings};

/// What a host starts from.
pub struct Takeover<S> {
    pub store: Arc<S>,
    pub shared: SharedSettings,
    /// The game's time of day.
    pub clock: Clock,
    pub(super) term: u64,
    pub(super) position: u64,
    /// The other successors that are about to follow it, by rank.
    pub(super) awaited: Vec<Peer>,
    /// The peers that did not answer.
    pub(super) silent: Vec<Peer>,
}

impl<S> Takeover<S> {
    /// That of a game's first host.
    pub fn first(store: Arc<S>, shared: SharedSettings, clock: Clock) -> Self {
        Self {
            store,
            shared,
            clock,
            term: 1,
            position: 0,
            awaited: Vec::new(),
            silent: Vec::new(),
        }
    }
}
