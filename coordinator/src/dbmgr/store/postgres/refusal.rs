//! Why a server cannot be used, and whether that may pass.

use std::{fmt::Display, io::ErrorKind};

use super::server::Server;
use crate::dbmgr::store::{OpenError, damage};

const UNVERIFIED: &str = "a server on another machine must prove its name by TLS; for a private \
                          authority, add sslrootcert=PATH to the URL";

pub struct Refusal {
    server: String,
    reason: String,
    may_pass: bool,
}

impl Refusal {
    pub fn passing(server: &Server, reason: impl Display) -> Self {
        Self {
            may_pass: true,
            ..Self::lasting(server, reason)
        }
    }

    pub fn lasting(server: &Server, reason: impl Display) -> Self {
        Self {
            server: server.to_string(),
            reason: reason.to_string(),
            may_pass: false,
        }
    }

    pub fn of_error(server: &Server, error: sqlx::Error) -> Self {
        let may_pass = match &error {
            sqlx::Error::Tls(_) => return Self::lasting(server, format!("{error} ({UNVERIFIED})")),
            sqlx::Error::Io(cause) => match cause.kind() {
                // The certificate was refused.
                ErrorKind::InvalidData => {
                    return Self::lasting(server, format!("{error} ({UNVERIFIED})"));
                }
                ErrorKind::PermissionDenied => false,
                // A socket appears when its server starts. A certificate's file does not.
                ErrorKind::NotFound => server.is_socket(),
                _ => true,
            },
            sqlx::Error::Database(error) => {
                // By SQLSTATE: the connection failed; the server lacks resources, or is starting
                // or stopping; it is read-only; a lock or an idle transaction timed out.
                let passing = ["08", "53", "57", "25006", "25P03", "55P03"];
                // PgBouncer gives 08P01 for everything.
                let slips = ["authentication failed", "no such", "unsupported startup"];
                let code = error.code().unwrap_or_default();
                passing.iter().any(|class| code.starts_with(class))
                    && !slips.iter().any(|slip| error.message().contains(slip))
            }
            _ => false,
        };
        Self {
            may_pass,
            ..Self::lasting(server, damage::explain(&error))
        }
    }

    /// Both, as one. Waiting is of use if either server may come round.
    pub fn and(self, other: Self) -> Self {
        Self {
            reason: format!("{}; {}: {}", self.reason, other.server, other.reason),
            may_pass: self.may_pass || other.may_pass,
            server: self.server,
        }
    }
}

impl From<Refusal> for OpenError {
    fn from(refusal: Refusal) -> Self {
        let (store, reason) = (refusal.server, refusal.reason);
        match refusal.may_pass {
            true => Self::Unreachable { store, reason },
            false => Self::Unusable { store, reason },
        }
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.server, self.reason)
    }
}
