//! Who may use the console and the admin API: no other site's page, and for the API only a request
//! with an operator's token. A read-only operator may use no method that changes something.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use evershard_cluster::{calls::Caller, node::Node};
use evershard_protocol::{
    accounts::secret_hash,
    proto::operators::{ListOperators, Operator},
};
use ring::hmac;
use tracing::{Instrument, Span};

use super::error::ApiError::{self, Forbidden, WrongToken};
use crate::appmgr::Settings;

/// No page can set a header that starts with `Sec-`, so whoever sends this one is not a page,
/// and may use any host name.
pub const TOOL_HEADER: &str = "sec-evershard-tool";

/// The operator that the configured token stands for. It needs no store.
pub const ADMIN: &str = "admin";
/// What a named token starts with, so that other text is refused without asking the store.
pub const TOKEN_PREFIX: &str = "evop_";

const ANSWER_HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub struct Access {
    /// Tokens are compared by their tags, in a time that tells nothing of content or length.
    key: hmac::Key,
    token: Option<hmac::Tag>,
    hosts: Vec<String>,
    span: Span,
    store: Caller,
}

impl Access {
    pub fn new(node: &Node, settings: &Settings) -> Self {
        let key = node.secret.key("admin token");
        let token = settings.admin_token.as_ref().filter(|it| !it.is_empty());
        Self {
            token: token.map(|token| hmac::sign(&key, token.as_bytes())),
            hosts: settings.admin_hosts.clone(),
            span: node.span().clone(),
            store: Caller::new(node),
            key,
        }
    }

    /// Whose token a request has. A named one is looked up each time, so that removing it counts at once.
    async fn identify(&self, headers: &HeaderMap) -> Result<Operator, ApiError> {
        let Some(own) = &self.token else {
            let why = "the admin API is off, because no admin token is configured";
            return Err(Forbidden(why));
        };
        let wrong = || WrongToken("the admin token is missing or wrong");
        let header = headers.get(header::AUTHORIZATION);
        let parts = header.and_then(|header| header.as_bytes().split_at_checked("Bearer ".len()));
        let parts = parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "));
        let (_, token) = parts.ok_or_else(wrong)?;
        if hmac::verify(&self.key, token, own.as_ref()).is_ok() {
            return Ok(Operator {
                name: ADMIN.into(),
                ..Operator::default()
            });
        }
        if !token.starts_with(TOKEN_PREFIX.as_bytes()) {
            return Err(wrong());
        }
        let token_hash = Some(secret_hash(token));
        let mut found = self.store.call(&ListOperators { token_hash }).await?;
        found.operators.pop().ok_or_else(wrong)
    }
}

/// Gives the request its [`Operator`], as an extension.
pub async fn authorize(
    State(access): State<Arc<Access>>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let operator = access.identify(request.headers()).await?;
    if operator.read_only && !request.method().is_safe() {
        return Err(Forbidden("this operator's token is read-only"));
    }
    request.extensions_mut().insert(operator);
    Ok(next.run(request).instrument(access.span.clone()).await)
}

/// Refuses other sites' pages, with or without the token.
pub async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let mut response = match check_host(headers, &access.hosts).and(check_site(headers)) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in ANSWER_HEADERS {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Stops DNS rebinding, in which a page points its own name at this address. It cannot do
/// that with an IP address or `localhost`, and a browser always sends the header.
fn check_host(headers: &HeaderMap, known: &[String]) -> Result<(), ApiError> {
    let Some(host) = headers.get(header::HOST) else {
        return Ok(());
    };
    let is_ours = |authority: Authority| {
        let name = authority.host();
        let mut known = known.iter().map(String::as_str).chain(["localhost"]);
        !authority.as_str().contains('@')
            && (name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || known.any(|known| known.eq_ignore_ascii_case(name)))
    };
    if headers.contains_key(TOOL_HEADER) || Authority::try_from(host.as_bytes()).is_ok_and(is_ours)
    {
        return Ok(());
    }
    let why =
        "this server does not know that host name; if it is its own, list it in --admin-hosts";
    Err(Forbidden(why))
}

/// Another site may link here, and do nothing else.
fn check_site(headers: &HeaderMap) -> Result<(), ApiError> {
    let text = |name| (headers.get(name)).map(|value| value.to_str().unwrap_or_default());
    let is_own = |origin: &str| {
        let authority = (origin.strip_prefix("http://")).or(origin.strip_prefix("https://"));
        (authority.zip(text("host"))).is_some_and(|(from, to)| from.eq_ignore_ascii_case(to))
    };
    let is_link =
        text("sec-fetch-mode") == Some("navigate") && text("sec-fetch-dest") == Some("document");
    let is_foreign = !matches!(text("sec-fetch-site"), None | Some("same-origin" | "none"));
    if text("origin").is_none_or(is_own) && (is_link || !is_foreign) {
        return Ok(());
    }
    let why =
        "requests from another site are refused; a proxy must pass the Host header on unchanged";
    Err(Forbidden(why))
}
