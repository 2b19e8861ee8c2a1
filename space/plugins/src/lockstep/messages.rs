use evershard_protocol::lockstep::EndCause;

use crate::prelude::*;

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
