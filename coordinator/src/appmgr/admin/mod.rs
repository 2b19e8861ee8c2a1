//! The admin API and the console. `docs/reference/admin.md` and `openapi.json` are their reference.

mod body;
mod catalog;
mod changes;
mod choices;
#[cfg(feature = "console")]
mod console;
mod deploys;
mod error;
mod grants;
mod guard;
mod inspection;
mod listings;
mod moderation;
mod players;
mod recordings;
mod scope;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    handler::Handler,
    http::{
        Method, StatusCode,
        header::{AUTHORIZATION, CONTENT_TYPE},
    },
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::{MethodFilter, MethodRouter, on},
};
use error::ApiError;
pub use guard::TOOL_HEADER;
use ring::hmac;
use tracing::Instrument;

use super::{Settings, placement::Placement, plugins::Plugins};

pub struct Admin {
    placement: Arc<Placement>,
    plugins: Arc<Plugins>,
    /// Tokens are compared by their tags, in a time that tells nothing of content or length.
    key: hmac::Key,
    token: Option<hmac::Tag>,
    hosts: Vec<String>,
}

impl Admin {
    pub fn new(placement: Arc<Placement>, plugins: Arc<Plugins>, settings: &Settings) -> Self {
        let key = placement.node.secret.key("admin token");
        let token = settings.admin_token.as_deref();
        let token = token.filter(|token| !token.is_empty());
        Self {
            token: token.map(|token| hmac::sign(&key, token.as_bytes())),
            hosts: settings.admin_hosts.clone(),
            key,
            placement,
            plugins,
        }
    }
}

type Operation = (Method, &'static str, MethodRouter<Arc<Admin>>);

/// Every route under `/admin`. A test holds `openapi.json` to this list.
pub fn operations() -> Vec<Operation> {
    vec![
        operation("GET /openapi.json", describe),
        operation("GET /nodes", listings::nodes),
        operation("POST /nodes/{id}/drain", deploys::drain),
        operation("GET /maps", catalog::maps),
        operation("GET /worlds", listings::worlds),
        operation("POST /worlds/{id}/migrate", deploys::migrate),
        operation("GET /worlds/{id}/map", inspection::layout),
        operation("GET /worlds/{id}/entities", inspection::entities),
        operation("GET /worlds/{id}/entities/{entity}", inspection::entity),
        operation("GET /players", players::list),
        operation("GET /player", players::one),
        operation("POST /kick", moderation::kick),
        operation("GET /bans", moderation::bans),
        operation("POST /ban", moderation::ban),
        operation("POST /unban", moderation::unban),
        operation("POST /announce", moderation::announce),
        operation("POST /grant", grants::grant),
        operation("GET /catalog", catalog::plugins),
        operation("GET /plugins", listings::plugins),
        operation("PUT /plugins/{name}", changes::add),
        operation("DELETE /plugins/{name}", changes::remove),
        operation("GET /choices", choices::list),
        operation("GET /scripts/{name}", choices::scripts),
        operation("POST /worlds/{id}/record", recordings::start),
        operation("GET /recordings", recordings::list),
        operation("DELETE /recordings/{id}", recordings::discard),
        operation("POST /recordings/{id}/stop", recordings::stop),
        operation("GET /recordings/{id}/file", recordings::file),
    ]
}

fn operation<T: 'static>(line: &'static str, handler: impl Handler<T, Arc<Admin>>) -> Operation {
    let (method, path) = line.split_once(' ').expect("a method and a path");
    let method: Method = method.parse().expect("a method");
    let filter = MethodFilter::try_from(method.clone()).expect("a standard method");
    (method, path, on(filter, handler))
}

pub fn routes(admin: Arc<Admin>) -> Router {
    let guard = from_fn_with_state(admin.clone(), guard::guard);
    let api = (operations().into_iter())
        .fold(Router::new(), |api, (_, path, answer)| {
            api.route(path, answer)
        })
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such admin route"))
        .method_not_allowed_fallback(async || {
            let why = "this admin route does not take that method";
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, why)
        })
        .layer(from_fn_with_state(admin.clone(), authorize))
        .layer(guard.clone())
        .with_state(admin);
    let routes = Router::new().nest("/admin", api);
    #[cfg(feature = "console")]
    let routes = routes.merge(console::routes().route_layer(guard));
    routes
}

async fn describe() -> impl IntoResponse {
    let description = include_str!("openapi.json");
    ([(CONTENT_TYPE, "application/json")], description)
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
