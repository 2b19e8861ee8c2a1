//! What gameplay is told.

use std::fmt;

use crate::prelude::*;

/// Something has happened between a delegated entity and a character's client.
#[derive(Message, Clone, Debug, PartialEq, Eq)]
pub struct AuthorityChanged {
    /// The entity with the [`Delegation`](super::Delegation).
    pub entity: Entity,
    /// The character, which may have left.
    pub character: Entity,
    /// What happened.
    pub change: Change,
}

/// What an [`AuthorityChanged`] tells of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// The client has become the primary. The one before it has [`Lost`](Self::Lost) already.
    Granted,
    /// An offer to the client has come to nothing.
    NotGranted(Cause),
    /// A write was refused, for this reason. The client stays the primary, and is set back.
    Corrected(String),
    /// The client is no longer the primary.
    Lost(Cause),
}

/// Why a grant or an offer has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The game's check or one of Evershard's rules forbids it, for this reason.
    Refused(String),
    /// The client declined it, or gave it up.
    Released,
    /// The client did not answer, or did not write, in time.
    TimedOut,
    /// The character has no connection, or has left the world.
    Gone,
    /// It went to another client.
    Moved,
    /// The server took it back.
    Reclaimed,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Refused(reason) => reason,
            Self::Released => "the client let it go",
            Self::TimedOut => "the client was silent for too long",
            Self::Gone => "the character has no connection to this world",
            Self::Moved => "it went to another client",
            Self::Reclaimed => "the server took it back",
        })
    }
}
