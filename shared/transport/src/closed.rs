use std::fmt;

use evershard_protocol::proto::game::CloseReason;
use quinn::{ConnectionError, VarInt};

/// Why a connection ended. It travels with the close.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Closed {
    /// For programs.
    pub reason: CloseReason,
    /// For people. It may come from the peer, and is cut to fit the transport's close.
    pub message: String,
}

impl Closed {
    /// A reason with its message.
    pub fn new(reason: CloseReason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
        }
    }

    /// The peer has broken the protocol.
    pub fn violation(message: impl Into<String>) -> Self {
        Self::new(CloseReason::ProtocolViolation, message)
    }

    pub(super) fn code(&self) -> VarInt {
        VarInt::from_u32(self.reason as u32)
    }

    /// What a peer sent. A code that this version does not know is unspecified.
    pub(super) fn from_code(code: u64, message: impl Into<String>) -> Self {
        let code = i32::try_from(code).unwrap_or_default();
        Self::new(CloseReason::try_from(code).unwrap_or_default(), message)
    }

    /// As much of the message as fits in `bytes`.
    pub(super) fn message_within(&self, bytes: usize) -> &str {
        &self.message[..self.message.floor_char_boundary(bytes)]
    }

    pub(super) fn silent() -> Self {
        Self::new(CloseReason::Lost, "the peer fell silent")
    }

    pub(super) fn refused() -> Self {
        Self::new(CloseReason::Lost, "the peer's port has closed")
    }

    pub(super) fn stalled() -> Self {
        Self::new(CloseReason::TooSlow, "nothing was read for ten seconds")
    }

    pub(super) fn overflowed() -> Self {
        Self::new(CloseReason::TooSlow, "too much is waiting to be read")
    }

    pub(super) fn oversize(limit: usize) -> Self {
        Self::violation(format!("a frame is over the limit of {limit} bytes"))
    }

    pub(super) fn from_error(error: &ConnectionError) -> Self {
        match error {
            ConnectionError::ApplicationClosed(close) => {
                let message = String::from_utf8_lossy(&close.reason);
                Self::from_code(close.error_code.into_inner(), message)
            }
            ConnectionError::LocallyClosed => {
                Self::new(CloseReason::ShuttingDown, "this end is shutting down")
            }
            ConnectionError::TimedOut => Self::silent(),
            other => Self::new(CloseReason::Lost, other.to_string()),
        }
    }
}

impl fmt::Display for Closed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message.as_str() {
            "" => write!(f, "the connection was closed ({:?})", self.reason),
            message => f.write_str(message),
        }
    }
}

impl std::error::Error for Closed {}
