use evershard_protocol::ids::WorldId;

/// The store did not do what was asked. If that was to commit, the outcome is unknown.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the store failed: {0}")]
pub struct StoreError(pub String);

/// What a store answers.
pub type Result<T> = std::result::Result<T, StoreError>;

/// Why a call about plugin rules or sources was refused.
#[allow(missing_docs, reason = "the messages say it")]
#[derive(Debug, thiserror::Error)]
pub enum RuleError {
    #[error("a plugin rule needs a name")]
    Unnamed,
    #[error("there is no open world {0}")]
    NoSuchWorld(WorldId),
    #[error("{0:?} has no version {1}")]
    NoSuchVersion(String, u32),
    #[error(transparent)]
    Store(#[from] StoreError),
}
