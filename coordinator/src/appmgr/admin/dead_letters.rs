//! The routes for letters that were set aside, because their reader could not get past them.

use std::collections::BTreeMap;

use base64::prelude::*;
use evershard_protocol::proto::actors::{
    self, ListDeadLetters, ResolveDeadLetter, resolve_dead_letter,
};

use super::handler::*;

/// Each may have 16 KiB.
const LETTERS_A_PAGE: u32 = 100;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_dead_letters))
        .routes(routes!(resolve_dead_letter))
}

#[derive(Serialize, ToSchema)]
struct DeadLetter {
    id: String,
    /// Its message's full protobuf name.
    letter: String,
    /// An actor's address, or `character` and an id.
    to: String,
    /// The same. Null if the server sent it.
    from: Option<String>,
    /// In milliseconds of Unix time.
    sent_at: u64,
    /// Why it was set aside.
    problem: String,
    /// Its fields. Null if no space can read it.
    value: Option<BTreeMap<String, serde_json::Value>>,
    /// The encoded message, in base64.
    payload: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Page {
    /// The last id of the page before.
    #[param(value_type = Option<String>)]
    after: Option<u64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Resolution {
    /// `retry` puts it in its reader's mailbox again, `return` in its sender's, and `discard` nowhere.
    action: String,
}

/// Lists up to 100 of the letters that were set aside, by rising id.
#[utoipa::path(get, path = "/dead-letters", params(Page),
    responses((status = OK, body = [DeadLetter])))]
async fn list_dead_letters(admin: Admin, Query(page): Query<Page>) -> Rows<DeadLetter> {
    let call = ListDeadLetters {
        after: page.after.unwrap_or(0).min(i64::MAX as u64),
        limit: LETTERS_A_PAGE,
    };
    let letters = admin.caller.call(&call).await?.letters;
    describe_all(&admin, letters).await
}

/// Has a letter that was set aside tried again, sent back or discarded.
#[utoipa::path(post, path = "/dead-letters/{id}", params(("id" = String, Path)),
    request_body = Resolution, responses((status = OK, body = [DeadLetter])))]
async fn resolve_dead_letter(
    admin: Admin,
    Path(id): Path<String>,
    Body(Resolution { action }): Body<Resolution>,
) -> Rows<DeadLetter> {
    let (action, or_else) = match action.as_str() {
        "retry" => (
            resolve_dead_letter::Action::Retry,
            ", or its reader is gone",
        ),
        "return" => (resolve_dead_letter::Action::Return, ", or it has no sender"),
        "discard" => (resolve_dead_letter::Action::Discard, ""),
        _ => return Err(BadRequest("action is retry, return or discard".into())),
    };
    let (id, action) = (parse_id("a letter", &id)?, action.into());
    let resolved = admin.caller.call(&ResolveDeadLetter { id, action }).await?;
    if resolved.letters.is_empty() {
        return Err(NotFound(format!("letter {id} is not set aside{or_else}")));
    }
    describe_all(&admin, resolved.letters).await
}

/// They are listed also while no space runs to decode them.
async fn describe_all(admin: &Admin, letters: Vec<actors::DeadLetter>) -> Rows<DeadLetter> {
    let stored = Vec::from_iter(
        letters
            .iter()
            .map(|it| it.letter.clone().unwrap_or_default()),
    );
    let decoded = admin.decode_letters(&stored).await;
    let mut values = decoded.into_iter().flatten().map(|it| it.value);
    rows(
        letters
            .into_iter()
            .map(|it| describe(it, values.next().flatten())),
    )
}

fn describe(
    dead: actors::DeadLetter,
    value: Option<BTreeMap<String, serde_json::Value>>,
) -> DeadLetter {
    let letter = dead.letter.unwrap_or_default();
    let party = |actor, character| {
        optional_text(actor).or_else(|| optional_id(character).map(|id| format!("character {id}")))
    };
    DeadLetter {
        id: dead.id.to_string(),
        letter: letter.kind,
        to: party(letter.recipient_actor, letter.recipient).unwrap_or_default(),
        from: party(letter.correspondent_actor, letter.correspondent),
        sent_at: letter.sent_at,
        problem: dead.problem,
        value,
        payload: BASE64_STANDARD.encode(letter.payload),
    }
}
