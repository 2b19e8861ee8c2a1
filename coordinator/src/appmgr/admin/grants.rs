//! The route that sends a letter from outside the game.

use std::collections::BTreeMap;

use evershard_protocol::{
    names,
    proto::{
        placement::EncodeLetter,
        store::{GrantLetter, letter_granted::Result as Granted},
    },
};
use serde_json::{Value, json};
use tracing::info;

use super::handler::*;

const MAX_TEXT_BYTES: usize = 256;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(grant))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Grant {
    /// Such as an order's number: one line of at most 256 bytes.
    key: String,
    /// A character's.
    name: String,
    /// The name of a message that a plugin accepts as a letter.
    letter: String,
    /// Its fields. Required if it has any.
    value: Option<BTreeMap<String, Value>>,
}

#[derive(Serialize, ToSchema)]
struct SentGrant {
    key: String,
    name: String,
    /// The message's full name.
    letter: String,
    /// An earlier request had sent it.
    repeated: bool,
}

/// Sends a character a letter, once for each key. Repeat it until it is answered.
#[utoipa::path(post, path = "/grant", request_body = Grant,
    responses((status = OK, body = [SentGrant])))]
async fn grant(admin: Admin, Body(request): Body<Grant>) -> Rows<SentGrant> {
    let (key, name) = (request.key, request.name);
    if key.is_empty() {
        return Err(BadRequest("a key cannot be empty".into()));
    }
    check_text("a key", &key, MAX_TEXT_BYTES)?;
    check_text("a name", &name, MAX_TEXT_BYTES)?;
    let (space, caller) = (admin.any_space().await?, &admin.caller);
    let encode = EncodeLetter {
        kind: request.letter,
        json: (request.value).map_or_else(String::new, |fields| json!(fields).to_string()),
    };
    let encoded = caller.call_at(&space, &encode).await?;
    if let Some(why) = encoded.refusal {
        return Err(BadRequest(why));
    }
    let grant = GrantLetter {
        key,
        recipient: names::key(&name),
        kind: encoded.kind,
        payload: encoded.payload,
    };
    let repeated = match caller.call(&grant).await?.result() {
        Granted::Sent => false,
        Granted::SentBefore => true,
        Granted::KeyTaken => {
            let why = format!("the key {:?} was used for another letter", grant.key);
            return Err(Conflict(why));
        }
        Granted::NoSuchCharacter => {
            return Err(NotFound(format!("no character is named {name:?}")));
        }
        Granted::Unspecified => {
            let why = "dbmgr gave an answer that this build does not know";
            return Err(BadGateway(why.into()));
        }
    };
    info!(grant.key, name, grant.kind, repeated, "granted a letter");
    rows([SentGrant {
        key: grant.key,
        name,
        letter: grant.kind,
        repeated,
    }])
}
