//! The routes that list what the game is made of: its maps, and the plugins that can be added.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use evershard_shared::proto::{inspection::DescribeCatalog, store::ListScripts};
use serde::Serialize;

use super::{Admin, ApiError, listings::Listing};

#[derive(Serialize)]
pub struct MapRow {
    name: String,
    kind: String,
    capacity: u32,
}

#[derive(Serialize)]
pub struct CatalogRow {
    name: String,
    version: String,
    stored: bool,
    needs: Vec<String>,
}

pub async fn maps(State(admin): State<Arc<Admin>>) -> Listing<MapRow> {
    let rows = admin.placement.maps.iter().map(|map| MapRow {
        name: map.name.clone(),
        kind: map.kind.to_string(),
        capacity: map.capacity,
    });
    Ok(Json(rows.collect()))
}

/// The catalog of the space that would check a change, then the stored scripts.
pub async fn plugins(State(admin): State<Arc<Admin>>) -> Listing<CatalogRow> {
    let no_space = || ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "no space is running");
    let space = admin.placement.spaces.any_address().await;
    let (space, caller) = (space.ok_or_else(no_space)?, &admin.placement.caller);
    let mut compiled = caller.call_at(&space, &DescribeCatalog {}).await?.plugins;
    let scripts = caller.call(&ListScripts {}).await?.latest;
    // Adding a name that is both gives the stored script.
    compiled.retain(|plugin| !scripts.contains_key(&plugin.name));
    let compiled = compiled.into_iter().map(|plugin| CatalogRow {
        name: plugin.name,
        version: plugin.version,
        stored: false,
        needs: plugin.needs,
    });
    let stored = scripts.into_iter().map(|(name, version)| CatalogRow {
        name,
        version: version.to_string(),
        stored: true,
        needs: Vec::new(),
    });
    Ok(Json(compiled.chain(stored).collect()))
}
