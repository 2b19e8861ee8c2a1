//! The route that sends a letter from outside the game.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use evershard_protocol::{
    names,
    proto::{
        placement::EncodeLetter,
        store::{GrantLetter, letter_granted::Result as Granted},
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tracing::info;

use super::{Admin, ApiError, body::JsonBody, listings::Listing, moderation::check_text};

const MAX_TEXT_BYTES: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    key: String,
    name: String,
    letter: String,
    value: Option<Map<String, Value>>,
}

#[derive(Serialize)]
pub struct GrantRow {
    key: String,
    name: String,
    letter: String,
    repeated: bool,
}

pub async fn grant(
    State(admin): State<Arc<Admin>>,
    JsonBody(Grant {
        key,
        name,
        letter,
        value,
    }): JsonBody<Grant>,
) -> Listing<GrantRow> {
    if key.is_empty() {
        return Err(ApiError::bad_request("a key cannot be empty"));
    }
    check_text("a key", &key, MAX_TEXT_BYTES)?;
    check_text("a name", &name, MAX_TEXT_BYTES)?;
    let no_space = || ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "no space is running");
    let space = admin.placement.spaces.any_address(None).await;
    let (space, caller) = (space.ok_or_else(no_space)?, &admin.placement.caller);
    let encode = EncodeLetter {
        kind: letter,
        json: value.map_or_else(String::new, |value| Value::Object(value).to_string()),
    };
    let encoded = caller.call_at(&space, &encode).await?;
    if let Some(why) = encoded.refusal {
        return Err(ApiError::bad_request(why));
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
            return Err(ApiError::new(StatusCode::CONFLICT, why));
        }
        Granted::NoSuchCharacter => {
            let why = format!("no character is named {name:?}");
            return Err(ApiError::new(StatusCode::NOT_FOUND, why));
        }
        Granted::Unspecified => {
            let why = "dbmgr gave an answer that this build does not know";
            return Err(ApiError::new(StatusCode::BAD_GATEWAY, why));
        }
    };
    info!(grant.key, name, grant.kind, repeated, "granted a letter");
    Ok(Json(vec![GrantRow {
        key: grant.key,
        name,
        letter: grant.kind,
        repeated,
    }]))
}
