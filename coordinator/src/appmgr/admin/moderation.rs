//! The routes that kick, ban and announce.

use std::{sync::Arc, time::Duration};

use axum::{Json, extract::State, http::StatusCode};
use evershard_protocol::{
    ids::{AccountId, WorldId},
    proto::{
        node::{Announce, Role},
        placement::KickPlayer,
        store::{EndLogins, ListBans, SetBan},
    },
};
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};
use tracing::{debug, info};

use super::{
    Admin, ApiError,
    body::JsonBody,
    listings::{Listing, NodeRow},
    players::{self, Kind, Named, Trace},
};

/// A reason travels in a close frame, which has to fit in one packet.
const MAX_REASON_BYTES: usize = 256;
const MAX_ANNOUNCEMENT_BYTES: usize = 1024;
const KICK_TIMEOUT: Duration = Duration::from_secs(15);
/// For the gateway to clear the online flag. A dead gateway's flag is left to expire.
const OFFLINE_TIMEOUT: Duration = Duration::from_secs(1);
const ANNOUNCE_TIMEOUT: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sanction {
    name: String,
    kind: Option<Kind>,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Announcement {
    text: String,
}

#[derive(Serialize)]
pub struct BanRow {
    account: AccountId,
    name: String,
    reason: String,
}

pub async fn kick(
    State(admin): State<Arc<Admin>>,
    JsonBody(Sanction { name, kind, reason }): JsonBody<Sanction>,
) -> Listing<Trace> {
    let reason = checked_reason(reason)?.unwrap_or_else(|| "kicked by an operator".into());
    let named = Named { name, kind };
    let account = players::find_account(&admin, &named).await?;
    info!(account, reason, "kicking a player");
    send_away(&admin, &named, account, &reason).await
}

pub async fn ban(
    State(admin): State<Arc<Admin>>,
    JsonBody(Sanction { name, kind, reason }): JsonBody<Sanction>,
) -> Listing<Trace> {
    let reason = checked_reason(reason)?;
    let farewell = (reason.as_ref()).map_or("banned".into(), |why| format!("banned: {why}"));
    let named = Named { name, kind };
    let account = players::find_account(&admin, &named).await?;
    info!(account, reason, "banning an account");
    let reason = Some(reason.unwrap_or_default());
    (admin.placement.caller.call(&SetBan { account, reason })).await?;
    send_away(&admin, &named, account, &farewell).await
}

pub async fn unban(
    State(admin): State<Arc<Admin>>,
    JsonBody(named): JsonBody<Named>,
) -> Listing<Trace> {
    let (account, reason) = (players::find_account(&admin, &named).await?, None);
    info!(account, "lifting a ban");
    (admin.placement.caller.call(&SetBan { account, reason })).await?;
    players::trace(&admin, &named).await
}

pub async fn bans(State(admin): State<Arc<Admin>>) -> Listing<BanRow> {
    let bans = admin.placement.caller.call(&ListBans {}).await?.bans;
    let rows = bans.into_iter().map(|ban| BanRow {
        account: AccountId(ban.account),
        name: ban.name,
        reason: ban.reason,
    });
    Ok(Json(rows.collect()))
}

pub async fn announce(
    State(admin): State<Arc<Admin>>,
    JsonBody(Announcement { text }): JsonBody<Announcement>,
) -> Listing<NodeRow> {
    if text.trim().is_empty() {
        return Err(ApiError::bad_request("an announcement cannot be empty"));
    }
    check_text("an announcement", &text, MAX_ANNOUNCEMENT_BYTES)?;
    let games = admin.placement.node.directory.leases(Role::Game).await?;
    let caller = admin.placement.caller.with_timeout(ANNOUNCE_TIMEOUT);
    let call = Announce { text };
    let answers = join_all(
        games
            .iter()
            .map(|game| caller.call_at(&game.address, &call)),
    )
    .await;
    let missed = games.iter().zip(answers);
    let missed =
        missed.filter_map(|(game, answer)| Some(format!("{} ({})", game.node, answer.err()?)));
    let missed = missed.collect::<Vec<_>>().join(", ");
    if !missed.is_empty() {
        let why = format!("every game has announced it but these: {missed}");
        return Err(ApiError::new(StatusCode::BAD_GATEWAY, why));
    }
    Ok(Json(games.into_iter().map(NodeRow::from).collect()))
}

/// Ends the account's logins, and returns once no world holds it under one of them.
async fn send_away(admin: &Admin, named: &Named, account: u64, reason: &str) -> Listing<Trace> {
    let placement = &admin.placement;
    let login = placement.caller.call(&EndLogins { account }).await?.login;
    let by_id = Named {
        name: account.to_string(),
        kind: Some(Kind::Id),
    };
    let released = async {
        // Again and again, because the world may move, or still await the answer to its claim.
        loop {
            let player = players::find(admin, &by_id).await?;
            if player.holder == 0 || player.login > login {
                return Ok::<_, ApiError>(());
            }
            let kick = KickPlayer {
                world: player.holder,
                account,
                login,
                reason: reason.to_owned(),
            };
            if let Ok(route) = placement.located(WorldId(player.holder)).await
                && let Err(error) = placement.caller.call_at(&route.address, &kick).await
            {
                debug!(%error, "a kick did not reach its world");
            }
            sleep(POLL).await;
        }
    };
    timeout(KICK_TIMEOUT, released).await.map_err(|_| {
        let why = "the account's logins are ended, but its world has not let the character go";
        ApiError::new(StatusCode::BAD_GATEWAY, why)
    })??;
    let offline = async {
        while let Ok(Some(presence)) = placement.node.directory.presence(AccountId(account)).await
            && presence.login <= login
        {
            sleep(POLL).await;
        }
    };
    let _ = timeout(OFFLINE_TIMEOUT, offline).await;
    players::trace(admin, named).await
}

fn checked_reason(reason: Option<String>) -> Result<Option<String>, ApiError> {
    let reason = reason.filter(|reason| !reason.is_empty());
    if let Some(reason) = &reason {
        check_text("a reason", reason, MAX_REASON_BYTES)?;
    }
    Ok(reason)
}

pub fn check_text(what: &str, text: &str, max_bytes: usize) -> Result<(), ApiError> {
    if text.len() > max_bytes || text.contains(char::is_control) {
        let why = format!("{what} is one line of at most {max_bytes} bytes");
        return Err(ApiError::bad_request(why));
    }
    Ok(())
}
