//! The routes that look at players.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Query, State, rejection::QueryRejection},
    http::StatusCode,
};
use evershard_protocol::{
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
    playing: Option<String>,
}

/// Not a part of the path, where a player named `..` could not be reached.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    pub name: String,
    pub kind: Option<Kind>,
}

/// What a name is the name of.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Character,
    Account,
    /// The name is an account's id.
    Id,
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
    trace(&admin, &query?.0).await
}

pub async fn trace(admin: &Admin, named: &Named) -> Listing<Trace> {
    let player = find(admin, named).await?;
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
        playing: player.playing.clone(),
        player: row(admin, player).await?,
    }]))
}

/// Whom a name stands for: a character, or else an account.
pub async fn find(admin: &Admin, named: &Named) -> Result<Player, ApiError> {
    Ok(candidates(admin, named).await?.remove(0))
}

/// The same before something is done to an account, when a guess could hit the wrong person.
pub async fn find_account(admin: &Admin, named: &Named) -> Result<u64, ApiError> {
    match &candidates(admin, named).await?[..] {
        [player] => Ok(player.account),
        _ => {
            let why = format!(
                "{:?} is one person's character and another's account: \
                 choose with --kind character or --kind account (\"kind\" in JSON)",
                named.name
            );
            Err(ApiError::new(StatusCode::CONFLICT, why))
        }
    }
}

/// One player, or two if the name is ambiguous.
async fn candidates(admin: &Admin, Named { name, kind }: &Named) -> Result<Vec<Player>, ApiError> {
    let (key, mut find) = (names::key(name), FindPlayer::default());
    let what = match kind {
        None => {
            (find.key, find.account_key) = (key.clone(), Some(key));
            "no character or account is named"
        }
        Some(Kind::Character) => {
            find.key = key;
            "no character is named"
        }
        Some(Kind::Account) => {
            find.account_key = Some(key);
            "no account is named"
        }
        Some(Kind::Id) => {
            find.account = name.trim().parse().unwrap_or(0);
            "no account has the id"
        }
    };
    let players = admin.placement.caller.call(&find).await?.players;
    match players.is_empty() {
        true => Err(ApiError::new(
            StatusCode::NOT_FOUND,
            format!("{what} {name:?}"),
        )),
        false => Ok(players),
    }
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
