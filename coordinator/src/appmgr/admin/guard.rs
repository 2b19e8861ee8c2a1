//! Keeps other sites' pages away from the console and the admin API, token or no token.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::{Admin, ApiError};

/// No page can set a header that starts with `Sec-`, so whoever sends this one is not a page,
/// and may use any host name.
pub const TOOL_HEADER: &str = "sec-evershard-tool";

const ANSWER_HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub async fn guard(State(admin): State<Arc<Admin>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let mut response = match check_host(headers, &admin.hosts).and(check_site(headers)) {
        Ok(()) => next.run(request).await,
        Err(why) => ApiError::new(StatusCode::FORBIDDEN, why).into_response(),
    };
    for (name, value) in ANSWER_HEADERS {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Against DNS rebinding, in which a page points its own name at this address. It cannot do
/// that with an IP address or `localhost`, and a browser always sends the header.
fn check_host(headers: &HeaderMap, known: &[String]) -> Result<(), &'static str> {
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
    Err("this server does not know that host name; if it is its own, list it in --admin-hosts")
}

/// Another site may link here, and do nothing else.
fn check_site(headers: &HeaderMap) -> Result<(), &'static str> {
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
    Err("requests from another site are refused; a proxy must pass the Host header on unchanged")
}
