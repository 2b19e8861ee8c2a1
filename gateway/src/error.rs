use evershard_cluster::link::LinkError;

use crate::login::ServiceError;

/// Why a gateway did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// argon2 does not take the configured cost.
    #[error("the password hashing cost is invalid: {0}")]
    PasswordCost(argon2::Error),
    /// The studio's accounts service cannot be used.
    #[error("--accounts-url: {0}")]
    Accounts(#[from] ServiceError),
    /// Other nodes could not call it.
    #[error(transparent)]
    Link(#[from] LinkError),
}
