//! The routes that add and remove plugins.

use std::sync::Arc;

use axum::{
    Json,
    body::{Body, to_bytes},
    extract::{Path, State, rejection::PathRejection},
    http::StatusCode,
};
use serde::Deserialize;

use super::{Admin, ApiError, listings::PluginRow, scope::Scoped};
use crate::appmgr::plugins::{Action, Change, MAX_SCRIPT_BYTES};

/// Room for the largest script even if JSON escapes every byte of it.
const MAX_BODY_BYTES: usize = 6 * MAX_SCRIPT_BYTES + 1024;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Addition {
    source: Option<String>,
    version: Option<u32>,
}

pub async fn add(
    State(admin): State<Arc<Admin>>,
    name: Result<Path<String>, PathRejection>,
    scoped: Scoped,
    body: Body,
) -> Result<Json<Vec<PluginRow>>, ApiError> {
    let body = to_bytes(body, MAX_BODY_BYTES).await.map_err(|_| {
        let why = format!(
            "the body is cut short or too long: a script may have {MAX_SCRIPT_BYTES} bytes"
        );
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, why)
    })?;
    let addition = match body.trim_ascii() {
        [] => Addition::default(),
        json => serde_json::from_slice(json)
            .map_err(|error| ApiError::bad_request(format!("the body is not valid: {error}")))?,
    };
    let action = match (addition.source, addition.version) {
        (None, None) => Action::Add,
        (Some(source), None) => Action::Load(source),
        (None, Some(version)) => Action::RollBack(version),
        (Some(_), Some(_)) => {
            return Err(ApiError::bad_request(
                "give a source or a version, not both",
            ));
        }
    };
    change(&admin, name?.0, scoped, action).await
}

pub async fn remove(
    State(admin): State<Arc<Admin>>,
    name: Result<Path<String>, PathRejection>,
    scoped: Scoped,
) -> Result<Json<Vec<PluginRow>>, ApiError> {
    change(&admin, name?.0, scoped, Action::Remove).await
}

async fn change(
    admin: &Admin,
    name: String,
    Scoped { scope, force }: Scoped,
    action: Action,
) -> Result<Json<Vec<PluginRow>>, ApiError> {
    let change = Change {
        scope,
        name,
        action,
        force,
    };
    let applied = admin.plugins.change(change).await?.into_iter();
    let rows = applied.map(|(world, plugin)| PluginRow::new(world, plugin));
    Ok(Json(rows.collect()))
}
