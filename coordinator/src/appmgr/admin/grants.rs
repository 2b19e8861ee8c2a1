//! The routes that send a letter from outside the game, and say which there are.

use std::collections::BTreeMap;

use evershard_protocol::{
    names,
    proto::{
        accounts::DescribeLetters,
        placement::EncodeLetter,
        store::{GrantLetter, letter_granted::Result as Granted},
    },
};
use serde_json::{Value, json};
use tracing::info;

use super::handler::*;

const MAX_TEXT_BYTES: usize = 256;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_letters))
        .routes(routes!(grant))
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

#[derive(Serialize, ToSchema)]
struct LetterSchema {
    /// The message's full name.
    letter: String,
    fields: Vec<FieldSchema>,
}

#[derive(Serialize, ToSchema)]
struct FieldSchema {
    name: String,
    /// A scalar type as .proto files spell it, or `enum`, `message` or `map`.
    r#type: String,
    repeated: bool,
    /// An enum's names.
    values: Vec<String>,
}

/// Lists the letters that a grant can send, with their fields.
#[utoipa::path(get, path = "/letters", responses((status = OK, body = [LetterSchema])))]
async fn list_letters(admin: Admin) -> Rows<LetterSchema> {
    let space = admin.any_space().await?;
    let schemas = admin.caller.call_at(&space, &DescribeLetters {}).await?;
    rows(schemas.letters.into_iter().map(|letter| {
        let fields = letter.fields.into_iter().map(|field| FieldSchema {
            name: field.name,
            r#type: field.r#type,
            repeated: field.repeated,
            values: field.values,
        });
        LetterSchema {
            letter: letter.kind,
            fields: fields.collect(),
        }
    }))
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
