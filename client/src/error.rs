use crate::{CallRefused, CloseReason, Closed, ConnectError, Refusal};

/// No server named a gateway. The text has each one's failure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no gateway was found: {0}")]
pub struct DiscoveryError(#[doc(hidden)] pub String);

/// A server's URL cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{url:?} cannot be used as a server's URL, such as http://127.0.0.1:7450: {cause}")]
pub struct UrlError {
    pub(crate) url: String,
    pub(crate) cause: String,
}

/// Why a step on the way into a world failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoginError {
    /// No login gateway was found.
    #[error(transparent)]
    Discovery(#[from] DiscoveryError),
    /// A gateway could not be reached.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// The login gateway said no.
    #[error("{message}")]
    Refused {
        /// For programs.
        reason: Refusal,
        /// For people.
        message: String,
    },
    /// A gateway's connection ended.
    #[error(transparent)]
    Closed(#[from] Closed),
    /// What was to be sent is more than any gateway takes.
    #[error("{0} bytes are too many for a gateway")]
    TooLarge(usize),
}

impl LoginError {
    /// The reason, if this is a refusal.
    pub fn refusal(&self) -> Option<Refusal> {
        match self {
            Self::Refused { reason, .. } => Some(*reason),
            _ => None,
        }
    }

    /// The reason, if a connection ended.
    pub fn close_reason(&self) -> Option<CloseReason> {
        match self {
            Self::Closed(closed) => Some(closed.reason),
            _ => None,
        }
    }
}

/// Why [`Client::request`](crate::Client::request) has no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    /// The call was not applied, for this reason.
    #[error("{0}")]
    Refused(String),
    /// The world or the connection was lost before the answer came. The call ran at most once.
    #[error("the world went before it answered")]
    Unknown,
    /// The call was applied, but the game did not reply.
    #[error("the game did not reply")]
    NoReply,
    /// The reply is not of the type that was asked for.
    #[error("{0}")]
    WrongType(String),
}

/// Why [`Client::enter`](crate::Client::enter) did not lead to the map.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EnterError {
    /// The world said no, for this reason.
    #[error("{0}")]
    Refused(String),
    /// The character is in this map, and not in the world that was asked for.
    #[error("the map was full or gone, and the character is in {0}")]
    Elsewhere(String),
    /// A later `enter` took this one's place.
    #[error("another map was asked for meanwhile")]
    Superseded,
    /// The connection has ended.
    #[error(transparent)]
    Closed(#[from] Closed),
}

/// Why [`Client::log_out`](crate::Client::log_out) did not end in a logout.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LogOutError {
    /// The game said no, for this reason. The character plays on.
    #[error("cannot log out: {0}")]
    Vetoed(String),
    /// The connection has ended in another way.
    #[error(transparent)]
    Closed(#[from] Closed),
}

impl From<CallRefused> for RequestError {
    fn from(refused: CallRefused) -> Self {
        Self::Refused(refused.0)
    }
}

impl From<CallRefused> for EnterError {
    fn from(refused: CallRefused) -> Self {
        Self::Refused(refused.0)
    }
}
