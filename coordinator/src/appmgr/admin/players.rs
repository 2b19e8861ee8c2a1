//! The routes that look at players.

use evershard_protocol::{
    ids::{AccountId, WorldId},
    names::{self, EXTERNAL_PREFIX},
    proto::store::{self, FindPlayer, ListPlayers},
};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::handler::*;

const LOOKUPS_AT_ONCE: usize = 64;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_players))
        .routes(routes!(find_player))
}

#[derive(Serialize, ToSchema)]
struct Player {
    name: String,
    account: String,
    /// The world that holds the character.
    world: Option<String>,
    /// The game gateway that has the connection.
    game: Option<String>,
    online: bool,
}

/// One account's path through the nodes.
#[derive(Serialize, ToSchema)]
pub struct Trace {
    #[serde(flatten)]
    player: Player,
    character: Option<String>,
    /// The highest login number that has entered a world or been ended.
    login: u64,
    map: Option<String>,
    space: Option<String>,
    epoch: Option<u64>,
    /// The world that a teleport leads to.
    destination: Option<String>,
    /// The reason, which may be empty. Null if it is not banned.
    ban: Option<String>,
    /// The account's character that is in a world.
    playing: Option<String>,
}

// This is never a part of the path, where a player named `..` could not be reached.
#[derive(Deserialize, IntoParams, ToSchema)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Named {
    /// A character's, or else an account's.
    pub name: String,
    #[param(inline)]
    pub kind: Option<NameKind>,
}

/// What the name is of, or that it is an account's id or its `external_id`. A change needs it if the
/// name is one person's character and another's account.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum NameKind {
    Character,
    Account,
    Id,
    External,
}

impl Named {
    /// What the store finds it by: a key, or an id in decimal.
    pub fn key(&self) -> String {
        match self.kind {
            Some(NameKind::Id) => self.name.trim().to_owned(),
            Some(NameKind::External) => format!("{EXTERNAL_PREFIX}{}", self.name),
            _ => names::key(&self.name),
        }
    }
}

/// Lists the characters that are in a world.
#[utoipa::path(get, path = "/players", responses((status = OK, body = [Player])))]
async fn list_players(admin: Admin) -> Rows<Player> {
    let players = admin.caller.call(&ListPlayers {}).await?.players;
    let rows = stream::iter(players).map(|player| row(&admin, player));
    Ok(Json(rows.buffered(LOOKUPS_AT_ONCE).try_collect().await?))
}

/// Shows where one account is.
#[utoipa::path(get, path = "/player", params(Named), responses((status = OK, body = [Trace])))]
async fn find_player(admin: Admin, Query(named): Query<Named>) -> Rows<Trace> {
    trace(&admin, &named).await
}

pub async fn trace(admin: &Admin, named: &Named) -> Rows<Trace> {
    let player = find(admin, named).await?;
    let world = match WorldId::from_field(player.holder) {
        Some(holder) => admin.row(holder).await?,
        None => None,
    };
    rows([Trace {
        character: optional_id(player.character),
        login: player.login,
        space: world.as_ref().map(|row| row.space.to_string()),
        epoch: world.as_ref().map(|row| row.epoch),
        map: world.map(|row| row.map),
        destination: optional_id(player.destination),
        ban: player.ban.clone(),
        playing: player.playing.clone(),
        player: row(admin, player).await?,
    }])
}

/// Whom a name stands for: a character, or else an account.
pub async fn find(admin: &Admin, named: &Named) -> Result<store::Player, ApiError> {
    Ok(candidates(admin, named).await?.remove(0))
}

/// The account to act on. An ambiguous name is refused, since a guess could hit the wrong person.
pub async fn find_account(admin: &Admin, named: &Named) -> Result<u64, ApiError> {
    match &candidates(admin, named).await?[..] {
        [player] => Ok(player.account),
        _ => {
            let why = format!(
                "{:?} is one person's character and another's account: \
                 choose with --kind character or --kind account (\"kind\" in JSON)",
                named.name
            );
            Err(Conflict(why))
        }
    }
}

/// One player, or two if the name is ambiguous.
async fn candidates(admin: &Admin, named: &Named) -> Result<Vec<store::Player>, ApiError> {
    let Named { name, kind } = named;
    let (key, mut find) = (named.key(), FindPlayer::default());
    let what = match kind {
        None => {
            (find.key, find.account_key) = (key.clone(), Some(key));
            "no character or account is named"
        }
        Some(NameKind::Character) => {
            find.key = key;
            "no character is named"
        }
        Some(NameKind::Account) => {
            find.account_key = Some(key);
            "no account is named"
        }
        Some(NameKind::Id) => {
            find.account = key.parse().unwrap_or(0);
            "no account has the id"
        }
        Some(NameKind::External) => {
            find.account_key = Some(key);
            "no account has the external id"
        }
    };
    let players = admin.caller.call(&find).await?.players;
    match players.is_empty() {
        true => Err(NotFound(format!("{what} {name:?}"))),
        false => Ok(players),
    }
}

async fn row(admin: &Admin, player: store::Player) -> Result<Player, ApiError> {
    let account = AccountId(player.account);
    let presence = admin.node.directory.presence(account).await?;
    Ok(Player {
        name: player.name,
        account: account.to_string(),
        world: optional_id(player.holder),
        game: presence.map(|presence| presence.game.to_string()),
        online: presence.is_some(),
    })
}
