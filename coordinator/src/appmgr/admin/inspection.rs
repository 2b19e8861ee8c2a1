//! The routes that look into one world. None of them loads a world that is not running.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Json,
    extract::{
        Path, Query, State,
        rejection::{PathRejection, QueryRejection},
    },
    http::StatusCode,
};
use base64::prelude::*;
use evershard_protocol::{
    ids::{NetId, NodeId, WorldId},
    proto::{
        inspection::{DescribeMap, InspectEntity, ListEntities},
        store::WorldRow,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Admin, ApiError, deploys::parse_id, listings::Listing};

/// A page is gathered between two ticks of its world.
const MAX_ENTITIES: u32 = 2000;

#[derive(Serialize)]
pub struct LayoutRow {
    map: String,
    grid: Option<Grid>,
    portals: Vec<Portal>,
}

#[derive(Serialize)]
struct Grid {
    width: u32,
    height: u32,
    blocked: String,
}

#[derive(Serialize)]
struct Portal {
    x: f32,
    z: f32,
    width: f32,
    height: f32,
    dest_map: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Page {
    after: Option<u64>,
    limit: Option<u32>,
}

#[derive(Serialize)]
pub struct EntityRow {
    id: NetId,
    name: Option<String>,
    character: bool,
    x: Option<f32>,
    z: Option<f32>,
    yaw: Option<f32>,
    components: Vec<String>,
}

#[derive(Serialize)]
pub struct ComponentsRow {
    id: NetId,
    components: BTreeMap<String, Value>,
    omitted: Vec<String>,
}

pub async fn layout(
    State(admin): State<Arc<Admin>>,
    world: Result<Path<String>, PathRejection>,
) -> Listing<LayoutRow> {
    let (row, space) = host_of(&admin, &world?.0).await?;
    let call = DescribeMap { map: row.map };
    let layout = admin.placement.caller.call_at(&space, &call).await?;
    let portals = layout.portals.into_iter().map(|portal| Portal {
        x: portal.x,
        z: portal.z,
        width: portal.width,
        height: portal.height,
        dest_map: portal.dest_map,
    });
    Ok(Json(vec![LayoutRow {
        map: call.map,
        grid: layout.grid.map(|grid| Grid {
            width: grid.width,
            height: grid.height,
            blocked: BASE64_STANDARD.encode(grid.blocked),
        }),
        portals: portals.collect(),
    }]))
}

pub async fn entities(
    State(admin): State<Arc<Admin>>,
    world: Result<Path<String>, PathRejection>,
    page: Result<Query<Page>, QueryRejection>,
) -> Listing<EntityRow> {
    let Query(Page { after, limit }) = page?;
    let limit = limit.unwrap_or(MAX_ENTITIES);
    if !(1..=MAX_ENTITIES).contains(&limit) {
        let why = format!("limit is from 1 to {MAX_ENTITIES}");
        return Err(ApiError::bad_request(why));
    }
    let (row, space) = host_of(&admin, &world?.0).await?;
    let call = ListEntities {
        world: row.id,
        after: after.unwrap_or(0),
        limit,
    };
    let listing = admin.placement.caller.call_at(&space, &call).await?;
    let rows = listing.entities.into_iter().map(|entity| EntityRow {
        id: NetId(entity.id),
        name: entity.name,
        character: entity.character,
        x: entity.x,
        z: entity.z,
        yaw: entity.yaw,
        components: (listing.shapes.get(entity.shape as usize))
            .map_or_else(Vec::new, |shape| shape.names.clone()),
    });
    Ok(Json(rows.collect()))
}

pub async fn entity(
    State(admin): State<Arc<Admin>>,
    ids: Result<Path<(String, String)>, PathRejection>,
) -> Listing<ComponentsRow> {
    let Path((world, entity)) = ids?;
    let entity = parse_id("an entity", &entity)?;
    let (row, space) = host_of(&admin, &world).await?;
    let world = row.id;
    let call = InspectEntity { world, entity };
    let answer = admin.placement.caller.call_at(&space, &call).await?;
    if !answer.found {
        let why = format!("world {world} has no entity {entity}");
        return Err(ApiError::new(StatusCode::NOT_FOUND, why));
    }
    let components = (answer.json.into_iter())
        .map(|(name, json)| (name, serde_json::from_str(&json).unwrap_or_default()));
    Ok(Json(vec![ComponentsRow {
        id: NetId(entity),
        components: components.collect(),
        omitted: answer.omitted,
    }]))
}

/// An open world's row, and the address of its space.
async fn host_of(admin: &Admin, world: &str) -> Result<(WorldRow, String), ApiError> {
    let world = WorldId(parse_id("a world", world)?);
    let Some(row) = admin.placement.row(world).await? else {
        let why = format!("there is no open world {world}");
        return Err(ApiError::new(StatusCode::NOT_FOUND, why));
    };
    let Some(space) = admin.placement.spaces.lease(NodeId(row.space)).await else {
        let why = format!("world {world} is not running just now");
        return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, why));
    };
    Ok((row, space.address))
}
