//! The audit log. It wraps every route, and notes each request whose method may change something:
//! before the route runs, and again with its status. It notes no header and no answer, which is
//! where tokens and reset codes are.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    Extension,
    body::{self, Bytes},
    extract::{self, Request, State},
    http::Uri,
    middleware::Next,
    response::Response,
};
use evershard_cluster::{calls::Caller, node::Node};
use evershard_protocol::proto::operators::{AuditEntry, Operator, ReadAudit, WriteAudit};
use futures_util::{StreamExt, stream};
use heck::ToSnakeCase;
use serde_json::{Map, Value, json};
use tokio::{
    sync::{Semaphore, oneshot},
    time::{sleep, timeout},
};
use tracing::info;

use super::handler::*;

const MAX_ENTRIES: u32 = 200;
/// Longer text is noted by its size.
const MAX_TEXT_BYTES: usize = 1024;
/// A field whose name has one of these words is not noted. A script's source may hold a key.
const SECRET_WORDS: [&str; 5] = ["code", "password", "secret", "source", "token"];
/// How long a request waits for its entry. An announcement or a drain has to work while the store
/// is away, so the entry then waits in memory.
const WRITE_WAIT: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const MAX_UNWRITTEN: usize = 1024;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(read_audit))
}

pub struct Audit {
    node: Node,
    store: Caller,
    unwritten: Arc<Semaphore>,
}

impl Audit {
    pub fn new(node: &Node) -> Self {
        Self {
            node: node.clone(),
            store: Caller::new(node),
            unwritten: Arc::new(Semaphore::new(MAX_UNWRITTEN)),
        }
    }
}

pub async fn record(
    State(audit): State<Arc<Audit>>,
    Extension(operator): Extension<Operator>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    if request.method().is_safe() {
        return Ok(next.run(request).await);
    }
    let (head, body) = request.into_parts();
    let (start, body) = peek(body).await;
    let permit = audit.unwritten.clone().try_acquire_owned();
    let why = "too many changes wait to be written to the audit log";
    let permit = permit.map_err(|_| Unavailable(why.into()))?;
    let path = String::from_iter(head.uri.path().chars().take(MAX_TEXT_BYTES));
    let mut entry = AuditEntry {
        at: audit.node.clock.unix_time().as_millis() as u64,
        operator: operator.name,
        action: format!("{} {path}", head.method),
        details: details(&head.uri, &start).to_string(),
        ..AuditEntry::default()
    };
    info!(
        entry.operator,
        entry.action, "an operator asks for a change"
    );

    let (store, id) = (audit.store.clone(), audit.node.random.below(1 << 63));
    let [(begun, is_begun), (finished, is_finished)] = [(); 2].map(|()| oneshot::channel::<()>());
    let (answered, status) = oneshot::channel::<u16>();
    // In a task of its own, which goes on if the operator hangs up.
    audit.node.spawn(async move {
        write(&store, id, &entry).await;
        drop(begun);
        if let Ok(status) = status.await {
            entry.status = status.into();
            write(&store, id, &entry).await;
        }
        drop((finished, permit));
    });
    let store_answers = timeout(WRITE_WAIT, is_begun).await.is_ok();
    let response = next.run(Request::from_parts(head, body)).await;
    let _ = answered.send(response.status().as_u16());
    if store_answers {
        let _ = timeout(WRITE_WAIT, is_finished).await;
    }
    Ok(response)
}

async fn write(store: &Caller, request: u64, entry: &AuditEntry) {
    let entry = Some(entry.clone());
    let write = WriteAudit { request, entry };
    while store.call(&write).await.is_err() {
        sleep(RETRY_PAUSE).await;
    }
}

/// Reads a body until it is known to be large, and gives it back whole.
async fn peek(body: body::Body) -> (Vec<u8>, body::Body) {
    let (mut rest, mut read, mut start) = (body.into_data_stream().fuse(), Vec::new(), Vec::new());
    while start.len() <= MAX_BODY_BYTES
        && let Some(chunk) = rest.next().await
    {
        let has_failed = chunk.is_err();
        start.extend_from_slice(chunk.as_ref().unwrap_or(&Bytes::new()));
        read.push(chunk);
        if has_failed {
            break;
        }
    }
    (
        start,
        body::Body::from_stream(stream::iter(read).chain(rest)),
    )
}

/// The query's parameters and the body's fields, in one object.
fn details(uri: &Uri, body: &[u8]) -> Value {
    let query = extract::Query::<BTreeMap<String, String>>::try_from_uri(uri);
    let mut details = json!(query.unwrap_or_default().0);
    match serde_json::from_slice::<Map<_, _>>(body) {
        _ if body.is_empty() => {}
        _ if body.len() > MAX_BODY_BYTES => {
            details["body"] = format!("(over {MAX_BODY_BYTES} bytes)").into()
        }
        Ok(fields) => fields
            .into_iter()
            .for_each(|(name, value)| details[name] = value),
        Err(_) => details["body"] = format!("({} bytes)", body.len()).into(),
    }
    redact(&mut details);
    details
}

fn redact(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_TEXT_BYTES || text.contains('\n') => {
            *text = format!("({} bytes)", text.len());
        }
        Value::Array(items) => items.iter_mut().for_each(redact),
        Value::Object(fields) => {
            for (name, field) in fields {
                let words = name.to_snake_case();
                match words.split('_').any(|word| SECRET_WORDS.contains(&word)) {
                    true => *field = "(hidden)".into(),
                    false => redact(field),
                }
            }
        }
        _ => {}
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct AuditPage {
    /// The last id of the page before.
    before: Option<String>,
    /// The most rows: from 1 to 200, which is the default.
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct AuditRow {
    id: String,
    /// In milliseconds of Unix time.
    asked_at: u64,
    operator: String,
    /// The method, and the path below `/admin`.
    action: String,
    /// The query's parameters and the body's fields.
    details: BTreeMap<String, Value>,
    /// Of the answer. Null while there is none, and if the request was cut short.
    status: Option<u32>,
}

/// Lists a page of the requests to change something, newest first.
#[utoipa::path(get, path = "/audit", params(AuditPage), responses((status = OK, body = [AuditRow])))]
async fn read_audit(admin: Admin, Query(page): Query<AuditPage>) -> Rows<AuditRow> {
    let limit = page.limit.unwrap_or(MAX_ENTRIES);
    if !(1..=MAX_ENTRIES).contains(&limit) {
        return Err(BadRequest(format!("limit is from 1 to {MAX_ENTRIES}")));
    }
    let before = page
        .before
        .map_or(Ok(0), |id| parse_id("an entry's", &id))?;
    let entries = admin
        .caller
        .call(&ReadAudit { before, limit })
        .await?
        .entries;
    rows(entries.into_iter().map(|entry| AuditRow {
        id: entry.id.to_string(),
        asked_at: entry.at,
        operator: entry.operator,
        action: entry.action,
        details: serde_json::from_str(&entry.details).unwrap_or_default(),
        status: (entry.status != 0).then_some(entry.status),
    }))
}
