//! The routes that show, rename and move a character, whether or not it is in a world.

use evershard_protocol::{
    proto::{
        accounts::{MoveToSpawn, RenameCharacter, read_stored_account::Contents},
        store::{Player, character_changed::Result as Changed},
    },
    typed_name::{MAX_CHARACTER_NAME, Name},
};

use super::{
    handler::*,
    players::{self, NameKind, Named, Trace},
};
use crate::appmgr::stored::rows::{CharacterRow, SharedData};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_character))
        .routes(routes!(rename_character))
        .routes(routes!(move_character))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct CharacterQuery {
    /// A character's.
    name: String,
}

#[derive(Serialize, ToSchema)]
struct StoredCharacter {
    #[serde(flatten)]
    character: CharacterRow,
    #[serde(flatten)]
    shared: SharedData,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rename {
    /// A character's.
    name: String,
    new_name: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Move {
    /// A character's.
    name: String,
    /// A public map. By default, the start map.
    map: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Moved {
    name: String,
    /// At whose spawn it next enters.
    map: String,
}

/// Shows what is stored of a character and its account's storage and grants, decoded.
#[utoipa::path(get, path = "/character", params(CharacterQuery),
    responses((status = OK, body = [StoredCharacter])))]
async fn get_character(admin: Admin, query: Query<CharacterQuery>) -> Rows<StoredCharacter> {
    let Player {
        account, character, ..
    } = players::find(&admin, &named(query.0.name)).await?;
    let stored = admin.read_stored(account, Some(Contents::Character(character)));
    let stored = stored.await?.ok_or_else(gone)?;
    let own = stored.characters.iter().find(|it| it.id == character);
    rows([StoredCharacter {
        character: admin
            .decode_character(account, own.ok_or_else(gone)?)
            .await?,
        shared: admin.decode_shared(&stored).await?,
    }])
}

/// Renames a character. One that is in a world is kicked first.
#[utoipa::path(post, path = "/character/rename", request_body = Rename,
    responses((status = OK, body = [Trace])))]
async fn rename_character(admin: Admin, Body(rename): Body<Rename>) -> Rows<Trace> {
    let new = Name::parse(&rename.new_name, MAX_CHARACTER_NAME);
    let Name { key, shown: name } = new.map_err(|error| BadRequest(error.to_string()))?;
    let Player {
        account, character, ..
    } = players::find(&admin, &named(rename.name)).await?;
    let reason = format!("this character is now named {name}; log in again");
    let change = RenameCharacter {
        account,
        character,
        key,
        name,
    };
    match admin.change_offline(account, &reason, &change).await? {
        Changed::Done => players::trace(&admin, &named(change.name)).await,
        Changed::NameTaken => Err(Conflict(format!(
            "the name {:?} is taken, or looks like one that is",
            change.name
        ))),
        _ => Err(gone()),
    }
}

/// Has a character enter next at a map's spawn. One that is in a world is kicked first.
#[utoipa::path(post, path = "/character/move", request_body = Move,
    responses((status = OK, body = [Moved])))]
async fn move_character(admin: Admin, Body(Move { name, map }): Body<Move>) -> Rows<Moved> {
    admin.maps.update(&admin.spaces.leases().await);
    let map =
        match map {
            Some(map) => (admin.maps.get(&map))
                .ok_or_else(|| NotFound(format!("there is no map {map:?}")))?,
            None => (admin.maps.start())
                .ok_or_else(|| Unavailable("no space has a start map".into()))?,
        };
    if map.dungeon {
        return Err(BadRequest(format!(
            "{:?} is a dungeon; give a public map",
            map.name
        )));
    }
    let Player {
        account,
        character,
        name,
        ..
    } = players::find(&admin, &named(name)).await?;
    let change = MoveToSpawn {
        account,
        character,
        map: map.name,
    };
    let reason = "this character is being moved to a safe place; log in again";
    match admin.change_offline(account, reason, &change).await? {
        Changed::Done => rows([Moved {
            name,
            map: change.map,
        }]),
        _ => Err(gone()),
    }
}

fn named(name: String) -> Named {
    let kind = Some(NameKind::Character);
    Named { name, kind }
}

fn gone() -> ApiError {
    NotFound("the character has just been deleted".into())
}
