//! The directory: short-lived facts that nodes share. Every entry expires, and its owner
//! renews it, so an emptied directory refills by itself. Nothing in it is the truth.

#[cfg(test)]
mod contract;
mod memory;
#[cfg(feature = "redis")]
mod redis;

use std::time::Duration;

use async_trait::async_trait;
use evershard_protocol::{
    ids::{AccountId, WorldId},
    proto::node::{Grant, Lease, Presence, Role, Route},
};
pub use memory::MemoryDirectory;

#[cfg(feature = "redis")]
pub use self::redis::{RedisDirectory, RedisUrlError};

/// The directory did not do what was asked, or did not say so.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}: {}", self.summary(), self.detail())]
pub enum DirectoryError {
    /// No answer came. The operation may or may not have happened.
    Unavailable(String),
    /// It has no room for a write.
    Full(String),
    /// It answered with an error, as for a wrong password or a forbidden command.
    Refused(String),
}

impl DirectoryError {
    /// The kind of fault, without addresses, for an answer that anyone may read.
    pub fn summary(&self) -> &'static str {
        match self {
            Self::Unavailable(_) => "the directory is unavailable",
            Self::Full(_) => "Redis is out of memory (maxmemory)",
            Self::Refused(_) => "Redis refuses this node's password or commands",
        }
    }

    fn detail(&self) -> &str {
        let (Self::Unavailable(detail) | Self::Full(detail) | Self::Refused(detail)) = self;
        detail
    }
}

/// The result of a directory operation.
pub type Result<T> = std::result::Result<T, DirectoryError>;

/// Where nodes find each other, and what they leave for each other.
#[async_trait]
pub trait Directory: Send + Sync {
    /// Adds or renews a node's lease.
    async fn put_lease(&self, lease: Lease, lifetime: Duration) -> Result<()>;
    /// The live nodes of a role, by id. A lease may go before it expires, if its process has ended.
    async fn leases(&self, role: Role) -> Result<Vec<Lease>>;
    /// The leases that were written without the cluster secret. Anyone may have forged them.
    async fn unsigned_leases(&self, _role: Role) -> Result<Vec<Lease>> {
        Ok(Vec::new())
    }

    /// Stores what a login token stands for.
    async fn put_token(&self, token: &[u8], grant: Grant, lifetime: Duration) -> Result<()>;
    /// Redeems a token: of all who try, at most one gets the grant.
    async fn take_token(&self, token: &[u8]) -> Result<Option<Grant>>;

    /// Sets or renews an online flag, unless it holds a higher login and attempt.
    async fn put_presence(
        &self,
        account: AccountId,
        presence: Presence,
        lifetime: Duration,
    ) -> Result<()>;
    /// Clears an online flag if it still equals `presence`.
    async fn clear_presence(&self, account: AccountId, presence: Presence) -> Result<()>;
    /// An account's online flag.
    async fn presence(&self, account: AccountId) -> Result<Option<Presence>>;

    /// Sets or renews a world's route, unless it holds a higher epoch.
    async fn put_route(&self, route: Route, lifetime: Duration) -> Result<()>;
    /// Where a world was last said to run.
    async fn route(&self, world: WorldId) -> Result<Option<Route>>;
}
