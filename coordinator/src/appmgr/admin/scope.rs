use axum::{
    extract::{FromRequestParts, Query},
    http::request::Parts,
};
use evershard_protocol::proto::store::Scope;
use serde::Deserialize;

use super::ApiError;
use crate::appmgr::plugins::PluginError;

/// The query of the plugin routes.
pub struct Scoped {
    pub scope: Scope,
    pub force: bool,
}

/// Unknown fields are refused: a misspelt `world` would otherwise mean everywhere.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Fields {
    world: String,
    map: String,
    force: bool,
}

impl<S: Sync> FromRequestParts<S> for Scoped {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let Query(Fields { world, map, force }) = Query::try_from_uri(&parts.uri)?;
        let scope = parse_scope(&world, map)?;
        Ok(Self { scope, force })
    }
}

pub fn parse_scope(world: &str, map: String) -> Result<Scope, ApiError> {
    let world = match world.parse() {
        Ok(0) => return Err(PluginError::NoSuchWorld(0).into()),
        Ok(id) => id,
        Err(_) if world.is_empty() => 0,
        Err(_) => {
            return Err(ApiError::bad_request(format!(
                "{world:?} is not a world id"
            )));
        }
    };
    Ok(Scope { world, map })
}
