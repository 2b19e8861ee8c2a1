//! Takes an account out of its world, so that what is stored of it can be changed or erased.

use std::{sync::Arc, time::Duration};

use evershard_cluster::calls::CallError;
use evershard_protocol::{
    calls::Call,
    ids::WorldId,
    proto::{
        accounts::{DeleteAccount, Disconnect},
        placement::KickPlayer,
        store::{CharacterChanged, EndLogins, FindPlayer, character_changed::Result as Changed},
    },
};
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, info};

use super::placement::Placement;

const KICK_TIMEOUT: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(50);
const SLOWEST_POLL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum EvictError {
    #[error("the account's logins are ended, but its world has not let the character go")]
    StillHeld,
    #[error("dbmgr gave an answer that this build does not know")]
    UnknownAnswer,
    #[error(transparent)]
    Call(#[from] CallError),
}

impl Placement {
    /// Returns once no world holds the account under that login or an earlier one.
    pub async fn disconnect(self: &Arc<Self>, request: &Disconnect) -> Result<(), EvictError> {
        in_time(self.kick(request)).await.map(drop)
    }

    /// Ends the account's logins, and returns once it has been in no world. Whatever enters after
    /// that is read from the store anew.
    pub async fn evict(self: &Arc<Self>, account: u64, reason: &str) -> Result<(), EvictError> {
        in_time(self.until_released(account, reason)).await
    }

    /// Makes a change that the store refuses while a world holds the character, and evicts the
    /// account if need be. The result is never `Held`.
    pub async fn change_offline(
        self: &Arc<Self>,
        account: u64,
        reason: &str,
        change: &impl Call<Reply = CharacterChanged>,
    ) -> Result<Changed, EvictError> {
        in_time(async {
            loop {
                match self.caller.call(change).await?.result() {
                    Changed::Held => self.until_released(account, reason).await?,
                    Changed::Unspecified => return Err(EvictError::UnknownAnswer),
                    result => return Ok(result),
                }
            }
        })
        .await
    }

    /// Returns false if the account was gone already.
    pub async fn erase(self: &Arc<Self>, account: u64) -> Result<bool, EvictError> {
        let (reason, delete) = ("the account is being erased", DeleteAccount { account });
        let result = self.change_offline(account, reason, &delete).await?;
        info!(account, "erased an account");
        Ok(result == Changed::Done)
    }

    /// A newer login can take the character over before it has left, and is then ended in turn.
    async fn until_released(
        self: &Arc<Self>,
        account: u64,
        reason: &str,
    ) -> Result<(), EvictError> {
        loop {
            let request = Disconnect {
                account,
                login: self.caller.call(&EndLogins { account }).await?.login,
                reason: reason.to_owned(),
                by_player: false,
            };
            if self.kick(&request).await? {
                return Ok(());
            }
        }
    }

    /// True once no world holds the account, and false once a later login has it.
    async fn kick(self: &Arc<Self>, request: &Disconnect) -> Result<bool, EvictError> {
        let find = FindPlayer {
            account: request.account,
            ..FindPlayer::default()
        };
        // The kick is repeated, because the world may move, or still await the answer to its claim.
        let started = Instant::now();
        loop {
            let player = self
                .caller
                .call(&find)
                .await?
                .players
                .pop()
                .unwrap_or_default();
            if player.holder == 0 || player.login > request.login {
                return Ok(player.holder == 0);
            }
            let kick = KickPlayer {
                world: player.holder,
                account: request.account,
                login: request.login,
                reason: request.reason.clone(),
                by_player: request.by_player,
            };
            if let Ok(route) = self.located(WorldId(player.holder)).await
                && let Err(error) = self.caller.call_at(&route.address, &kick).await
            {
                debug!(%error, "a kick did not reach its world");
            }
            // A veto can keep the character for minutes.
            sleep((started.elapsed() / 4).clamp(POLL, SLOWEST_POLL)).await;
        }
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, EvictError>>) -> Result<T, EvictError> {
    (timeout(KICK_TIMEOUT, work).await).map_err(|_| EvictError::StillHeld)?
}
