//! The admin API. `docs/admin.md` is its reference.

mod body;
mod changes;
mod deploys;
mod error;
mod listings;
mod moderation;
mod players;
mod recordings;
mod scope;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header::AUTHORIZATION},
    middleware::{Next, from_fn_with_state},
    response::Response,
    routing::{delete, get, post, put},
};
use error::ApiError;
use ring::hmac;
use tracing::Instrument;

use super::{placement::Placement, plugins::Plugins};

pub struct Admin {
    placement: Arc<Placement>,
    plugins: Arc<Plugins>,
    /// Tokens are compared by their tags, in a time that tells nothing of content or length.
    key: hmac::Key,
    token: Option<hmac::Tag>,
}

impl Admin {
    pub fn new(placement: Arc<Placement>, plugins: Arc<Plugins>, token: Option<&str>) -> Self {
        let key = placement.node.secret.key("admin token");
        let token = token.filter(|token| !token.is_empty());
        Self {
            token: token.map(|token| hmac::sign(&key, token.as_bytes())),
            key,
            placement,
            plugins,
        }
    }
}

pub fn routes(admin: Arc<Admin>) -> Router {
    let routes = Router::new()
        .route("/nodes", get(listings::nodes))
        .route("/worlds", get(listings::worlds))
        .route("/worlds/{id}/migrate", post(deploys::migrate))
        .route("/nodes/{id}/drain", post(deploys::drain))
        .route("/players", get(players::list))
        .route("/player", get(players::one))
        .route("/kick", post(moderation::kick))
        .route("/ban", post(moderation::ban))
        .route("/unban", post(moderation::unban))
        .route("/announce", post(moderation::announce))
        .route("/plugins", get(listings::plugins))
        .route("/plugins/{name}", put(changes::add).delete(changes::remove))
        .route("/scripts/{name}", get(listings::scripts))
        .route("/worlds/{id}/record", post(recordings::start))
        .route("/recordings", get(recordings::list))
        .route("/recordings/{id}", delete(recordings::discard))
        .route("/recordings/{id}/stop", post(recordings::stop))
        .route("/recordings/{id}/file", get(recordings::file))
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such admin route"))
        .method_not_allowed_fallback(async || {
            let why = "this admin route does not take that method";
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, why)
        })
        .layer(from_fn_with_state(admin.clone(), authorize))
        .with_state(admin);
    Router::new().nest("/admin", routes)
}

async fn authorize(
    State(admin): State<Arc<Admin>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let Some(token) = &admin.token else {
        let why = "the admin API is off, because no admin token is configured";
        return Err(ApiError::new(StatusCode::FORBIDDEN, why));
    };
    let header = request.headers().get(AUTHORIZATION);
    let parts = header.and_then(|header| header.as_bytes().split_at_checked("Bearer ".len()));
    let accepted = parts.is_some_and(|(scheme, presented)| {
        scheme.eq_ignore_ascii_case(b"Bearer ")
            && hmac::verify(&admin.key, presented, token.as_ref()).is_ok()
    });
    if !accepted {
        let why = "the admin token is missing or wrong";
        return Err(ApiError::new(StatusCode::UNAUTHORIZED, why));
    }
    let span = admin.placement.node.span().clone();
    Ok(next.run(request).instrument(span).await)
}
