use std::fmt::Display;

use evershard_protocol::proto::login::{Refusal, Refused};
use tracing::warn;

pub fn refuse(reason: Refusal, message: impl Into<String>) -> Refused {
    Refused {
        reason: reason.into(),
        message: message.into(),
    }
}

/// The cause goes to the log: it may name what clients need not know.
pub fn try_again(cause: impl Display) -> Refused {
    warn!(%cause, "a request could not be served");
    refuse(
        Refusal::TryAgain,
        "the server cannot do that just now; try again",
    )
}

pub fn banned(reason: &str) -> Refused {
    let message = match reason {
        "" => "this account is banned".into(),
        reason => format!("this account is banned: {reason}"),
    };
    refuse(Refusal::Banned, message)
}
