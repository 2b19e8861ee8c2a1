use std::fmt;

use quinn::{ConnectionError, VarInt};

use crate::proto::game::CloseReason;

/// Why a connection ended. It travels in QUIC's close frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Closed {
    /// For programs.
    pub reason: CloseReason,
    /// For people. It may come from the peer, and is cut to fit one packet.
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

    pub(super) fn code(&self) -> VarInt {
        VarInt::from_u32(self.reason as u32)
    }

    pub(super) fn from_error(error: &ConnectionError) -> Self {
        match error {
            ConnectionError::ApplicationClosed(close) => {
                let code = i32::try_from(close.error_code.into_inner()).unwrap_or_default();
                let reason = CloseReason::try_from(code).unwrap_or_default();
                Self::new(reason, String::from_utf8_lossy(&close.reason))
            }
            ConnectionError::LocallyClosed => {
                Self::new(CloseReason::ShuttingDown, "this end is shutting down")
            }
            ConnectionError::TimedOut => Self::new(CloseReason::Lost, "the peer fell silent"),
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
