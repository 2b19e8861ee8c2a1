//! The admin API and the console. `docs/reference/admin.md` is their reference.
//!
//! A route is a function with a `#[utoipa::path]` and a line in its file's `routes`. Its entry in
//! `/admin/openapi.json` follows from that attribute, its doc comment and its types. A route that
//! changes something must not be a `GET`: the method decides what read-only operators may do, and
//! what goes in the audit log.

mod access;
mod accounts;
mod actors;
mod audit;
mod characters;
#[cfg(feature = "console")]
mod console;
mod dead_letters;
mod error;
mod grants;
mod handler;
mod inspection;
mod moderation;
mod moves;
mod nodes;
mod openapi;
mod operators;
mod players;
mod plugins;
mod recordings;
mod tables;
mod worlds;

use std::sync::{Arc, LazyLock};

use access::Access;
pub use access::TOOL_HEADER;
use audit::Audit;
use axum::{Router, middleware::from_fn_with_state};
use error::ApiError;
use handler::Admin;

use super::{Settings, placement::Placement, plugins::Plugins};

static API: LazyLock<Router<Admin>> = LazyLock::new(|| {
    let routes = nodes::routes()
        .merge(worlds::routes())
        .merge(moves::routes())
        .merge(actors::routes())
        .merge(dead_letters::routes())
        .merge(inspection::routes())
        .merge(players::routes())
        .merge(characters::routes())
        .merge(accounts::routes())
        .merge(operators::routes())
        .merge(audit::routes())
        .merge(moderation::routes())
        .merge(grants::routes())
        .merge(plugins::routes())
        .merge(tables::routes())
        .merge(recordings::routes());
    openapi::with_description(routes)
        .fallback(async || ApiError::NotFound("there is no such admin route".into()))
        .method_not_allowed_fallback(async || {
            ApiError::WrongMethod("this admin route does not take that method")
        })
});

pub fn routes(placement: Arc<Placement>, plugins: Arc<Plugins>, settings: &Settings) -> Router {
    let access = Arc::new(Access::new(&placement.node, settings));
    let guard = from_fn_with_state(access.clone(), access::guard);
    let audit = Arc::new(Audit::new(&placement.node));
    let api = (API.clone())
        .layer(from_fn_with_state(audit, audit::record))
        .layer(from_fn_with_state(access, access::authorize))
        .layer(guard.clone())
        .with_state(Admin { placement, plugins });
    let routes = Router::new().nest("/admin", api);
    #[cfg(feature = "console")]
    let routes = routes.merge(console::routes().route_layer(guard));
    routes
}
