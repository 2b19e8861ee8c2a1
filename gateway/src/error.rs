use evershard_cluster::link::LinkError;
use evershard_transport::http_client::HttpClientError;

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
    /// The identity provider's keys cannot be fetched from that URL.
    #[error("--jwt-keys-url cannot be used: {0}")]
    IdentityKeys(HttpClientError),
    /// Only some of the identity provider's settings are given.
    #[error("give all of --jwt-keys-url, --jwt-issuer and --jwt-audience, or none")]
    IdentitySettings,
    /// Other nodes could not call it.
    #[error(transparent)]
    Link(#[from] LinkError),
}
