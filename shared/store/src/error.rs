/// The store did not do what was asked. If that was to commit, the outcome is unknown.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the store failed: {0}")]
pub struct StoreError(pub String);

/// What a store answers.
pub type Result<T> = std::result::Result<T, StoreError>;
