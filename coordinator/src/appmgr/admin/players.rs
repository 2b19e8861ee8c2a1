//! The routes that look at players.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Query, State, rejection::QueryRejection},
    http::StatusCode,
};
use evershard_shared::{
    ids::{AccountId, CharacterId, NodeId, WorldId},
    names,
    proto::store::{FindPlayer, ListPlayers, Player},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::{Admin, ApiError, listings::Listing};

const LOOKUPS_AT_ONCE: usize = 64;

#[derive(Serialize)]
pub struct PlayerRow {
    name: String,
    account: AccountId,
    world: Option<WorldId>,
    game: Option<NodeId>,
    online: bool,
}

/// One account's path through the nodes.
#[derive(Serialize)]
pub struct Trace {
    #[serde(flatten)]
    player: PlayerRow,
    character: Option<CharacterId>,
    login: u64,
    map: Option<String>,
    space: Option<NodeId>,
    epoch: Option<u64>,
    destination: Option<WorldId>,
    ban: Option<String>,
}

/// Not a part of the path, where a player named `..` could not be reached.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    pub name: String,
}

pub async fn list(State(admin): State<Arc<Admin>>) -> Listing<PlayerRow> {
    let players = admin.placement.caller.call(&ListPlayers {}).await?.players;
    let rows = stream::iter(players).map(|player| row(&admin, player));
    Ok(Json(rows.buffered(LOOKUPS_AT_ONCE).try_collect().await?))
}

pub async fn one(
    State(admin): State<Arc<Admin>>,
    query: Result<Query<Named>, QueryRejection>,
) -> Listing<Trace> {
    trace(&admin, &query?.name).await
}

pub async fn trace(admin: &Admin, name: &str) -> Listing<Trace> {
    let player = find(admin, name).await?;
    let world = match WorldId::from_field(player.holder) {
        Some(holder) => admin.placement.row(holder).await?,
        None => None,
    };
    Ok(Json(vec![Trace {
        character: CharacterId::from_field(player.character),
        login: player.login,
        space: world.as_ref().map(|row| NodeId(row.space)),
        epoch: world.as_ref().map(|row| row.epoch),
        map: world.map(|row| row.map),
        destination: WorldId::from_field(player.destination),
        ban: player.ban.clone(),
        player: row(admin, player).await?,
    }]))
}

/// By a character's name, or else an account's.
pub async fn find(admin: &Admin, name: &str) -> Result<Player, ApiError> {
    let unknown = || {
        let why = format!("no character or account is named {name:?}");
        ApiError::new(StatusCode::NOT_FOUND, why)
    };
    // No name has one, and PostgreSQL would fail on a NUL.
    if name.trim().contains(char::is_control) {
        return Err(unknown());
    }
    let key = names::key(name);
    let mut found = admin.placement.caller.call(&FindPlayer { key }).await?;
    found.players.pop().ok_or_else(unknown)
}

async fn row(admin: &Admin, player: Player) -> Result<PlayerRow, ApiError> {
    let account = AccountId(player.account);
    let presence = admin.placement.node.directory.presence(account).await?;
    Ok(PlayerRow {
        name: player.name,
        account,
        world: WorldId::from_field(player.holder),
        game: presence.map(|presence| NodeId(presence.game)),
        online: presence.is_some(),
    })
}
