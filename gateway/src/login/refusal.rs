//! The replies that say no.

use std::fmt::Display;

use evershard_protocol::proto::login::{Refusal, Refused};
use tracing::warn;

pub fn refuse(reason: Refusal, message: impl Display) -> Refused {
    let (reason, message) = (reason.into(), message.to_string());
    Refused { reason, message }
}

/// For a reason that always has the same message.
pub fn refused(reason: Refusal) -> Refused {
    use Refusal::*;
    let message = match reason {
        AccountTaken => "that account name is taken, or looks like one that is",
        AccountsUnavailable => "accounts cannot be checked just now; try again",
        BadResetCode => "that code is unknown, spent or expired",
        CharacterInWorld => "that character is still in a world",
        CharacterNameTaken => "that character name is taken, or looks like one that is",
        NoGuests => "this server takes no guests",
        NoPassword => "this account has no password that the game can change",
        NoRegistration => "accounts are not made in the game",
        NoSuchCharacter => "the account has no such character",
        NotAGuest => "this account is not a guest's",
        SignedOut => "the account has a new password, or was erased; sign in again",
        WrongCredentials => "the account name or the password is wrong",
        _ => "the server cannot do that just now; try again",
    };
    refuse(reason, message)
}

/// The cause goes to the log: it may name what clients need not know.
pub fn try_again(cause: impl Display) -> Refused {
    warn!(%cause, "a request could not be served");
    refused(Refusal::TryAgain)
}

pub fn banned(reason: &str) -> Refused {
    match reason {
        "" => refuse(Refusal::Banned, "this account is banned"),
        _ => refuse(Refusal::Banned, format!("this account is banned: {reason}")),
    }
}
