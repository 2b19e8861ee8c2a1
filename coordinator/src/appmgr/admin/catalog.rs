//! The routes that list what the game is made of: its maps, and the plugins that can be added.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use evershard_protocol::proto::{inspection::DescribeCatalog, store::ListScripts};
use serde::Serialize;

use super::{Admin, ApiError, listings::Listing};

#[derive(Serialize)]
pub struct MapRow {
    name: String,
    kind: &'static str,
    capacity: u32,
    problem: Option<String>,
}

#[derive(Serialize)]
pub struct CatalogRow {
    name: String,
    version: String,
    stored: bool,
    needs: Vec<String>,
}

pub async fn maps(State(admin): State<Arc<Admin>>) -> Listing<MapRow> {
    let placement = &admin.placement;
    placement.maps.update(&placement.spaces.leases().await);
    let rows = placement.maps.all().into_iter().map(|map| MapRow {
        problem: placement.broken.problem(&map.name),
        name: map.name,
        kind: if map.dungeon { "dungeon" } else { "public" },
        capacity: map.capacity,
    });
    Ok(Json(rows.collect()))
}

/// The catalog of the space that would check a change, then the stored scripts.
pub async fn plugins(State(admin): State<Arc<Admin>>) -> Listing<CatalogRow> {
    let no_space = || ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "no space is running");
    let space = admin.placement.spaces.any_address(None).await;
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
