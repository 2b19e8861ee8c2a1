//! The routes that kick, ban and announce.

use std::time::Duration;

use evershard_protocol::{
    ids::AccountId,
    proto::{
        accounts::Disconnect,
        node::{Announce, Role},
        store::{EndLogins, ListBans, SetBan},
    },
};
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use tracing::info;

use super::{
    handler::*,
    nodes::Node,
    players::{self, NameKind, Named, Trace},
};

/// A reason travels in a close frame, which has to fit in one packet.
const MAX_REASON_BYTES: usize = 256;
const MAX_ANNOUNCEMENT_BYTES: usize = 1024;
/// For the gateway to clear the online flag. A dead gateway's flag is left to expire.
const OFFLINE_TIMEOUT: Duration = Duration::from_secs(1);
const ANNOUNCE_TIMEOUT: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(50);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(kick))
        .routes(routes!(ban))
        .routes(routes!(unban))
        .routes(routes!(list_bans))
        .routes(routes!(announce))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Sanction {
    /// A character's or an account's.
    name: String,
    kind: Option<NameKind>,
    /// One line of at most 256 bytes, shown to the player.
    reason: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Announcement {
    /// One line of at most 1,024 bytes.
    text: String,
}

#[derive(Serialize, ToSchema)]
struct Ban {
    account: String,
    /// The account's.
    name: String,
    reason: String,
}

/// Saves a player and closes the connection.
#[utoipa::path(post, path = "/kick", request_body = Sanction,
    responses((status = OK, body = [Trace])))]
async fn kick(admin: Admin, Body(Sanction { name, kind, reason }): Body<Sanction>) -> Rows<Trace> {
    let reason = checked_reason(reason)?.unwrap_or_else(|| "kicked by an operator".into());
    let named = Named { name, kind };
    let account = players::find_account(&admin, &named).await?;
    info!(account, reason, "kicking a player");
    disconnect(&admin, &named, account, &reason).await
}

/// Kicks, and refuses the account's logins.
#[utoipa::path(post, path = "/ban", request_body = Sanction,
    responses((status = OK, body = [Trace])))]
async fn ban(admin: Admin, Body(Sanction { name, kind, reason }): Body<Sanction>) -> Rows<Trace> {
    let reason = checked_reason(reason)?;
    let message = (reason.as_ref()).map_or("banned".into(), |why| format!("banned: {why}"));
    let named = Named { name, kind };
    let account = players::find_account(&admin, &named).await?;
    info!(account, reason, "banning an account");
    let reason = Some(reason.unwrap_or_default());
    admin.caller.call(&SetBan { account, reason }).await?;
    disconnect(&admin, &named, account, &message).await
}

/// Lifts a ban.
#[utoipa::path(post, path = "/unban", request_body = Named,
    responses((status = OK, body = [Trace])))]
async fn unban(admin: Admin, Body(named): Body<Named>) -> Rows<Trace> {
    let (account, reason) = (players::find_account(&admin, &named).await?, None);
    info!(account, "lifting a ban");
    admin.caller.call(&SetBan { account, reason }).await?;
    players::trace(&admin, &named).await
}

/// Lists the banned accounts, by id.
#[utoipa::path(get, path = "/bans", responses((status = OK, body = [Ban])))]
async fn list_bans(admin: Admin) -> Rows<Ban> {
    let bans = admin.caller.call(&ListBans {}).await?.bans;
    rows(bans.into_iter().map(|ban| Ban {
        account: ban.account.to_string(),
        name: ban.name,
        reason: ban.reason,
    }))
}

/// Shows a line to every connected player, and lists the games.
#[utoipa::path(post, path = "/announce", request_body = Announcement,
    responses((status = OK, body = [Node])))]
async fn announce(admin: Admin, Body(Announcement { text }): Body<Announcement>) -> Rows<Node> {
    if text.trim().is_empty() {
        return Err(BadRequest("an announcement cannot be empty".into()));
    }
    check_text("an announcement", &text, MAX_ANNOUNCEMENT_BYTES)?;
    let games = admin.node.directory.leases(Role::Game).await?;
    let caller = admin.caller.with_timeout(ANNOUNCE_TIMEOUT);
    let call = Announce { text };
    let answers = games.iter().map(|it| caller.call_at(&it.address, &call));
    let answers = games.iter().zip(join_all(answers).await);
    let missed = answers.filter_map(|(game, it)| Some(format!("{} ({})", game.node, it.err()?)));
    let missed = missed.collect::<Vec<_>>().join(", ");
    if !missed.is_empty() {
        let why = format!("every game has announced it but these: {missed}");
        return Err(BadGateway(why));
    }
    rows(games.into_iter().map(Node::from))
}

/// Ends the account's logins, and returns once no world holds it under one of them.
async fn disconnect(admin: &Admin, named: &Named, account: u64, reason: &str) -> Rows<Trace> {
    let login = admin.caller.call(&EndLogins { account }).await?.login;
    let request = Disconnect {
        account,
        login,
        reason: reason.to_owned(),
        by_player: false,
    };
    admin.disconnect(&request).await?;
    let offline = async {
        while let Ok(Some(presence)) = admin.node.directory.presence(AccountId(account)).await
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
