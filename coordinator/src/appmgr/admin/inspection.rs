//! The routes that look into one world. None of them loads a world that is not running.

use std::collections::BTreeMap;

use base64::prelude::*;
use evershard_protocol::{
    ids::NodeId,
    proto::{
        inspection::{DescribeMap, InspectEntity, ListEntities},
        store::WorldRow,
    },
    terrain::{MeshData, NavMesh, Point},
};
use serde_json::Value;

use super::handler::*;

/// A page is gathered between two ticks of its world.
const MAX_ENTITIES: u32 = 2000;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_layout))
        .routes(routes!(list_entities))
        .routes(routes!(get_entity))
}

#[derive(Serialize, ToSchema)]
struct Layout {
    map: String,
    /// Null for an open plane, and for a 3D map.
    grid: Option<Grid>,
    /// The polygons that are walked on a 3D map, each as its corners' x, y and z.
    floors: Vec<Vec<[f32; 3]>>,
    portals: Vec<Portal>,
}

#[derive(Serialize, ToSchema)]
struct Grid {
    width: u32,
    height: u32,
    /// In base64: a bit a tile, row by row, least significant first.
    blocked: String,
}

#[derive(Serialize, ToSchema)]
struct Portal {
    x: f32,
    z: f32,
    width: f32,
    height: f32,
    dest_map: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Page {
    /// The last id of the page before.
    #[param(value_type = Option<String>)]
    after: Option<u64>,
    /// The most rows: from 1 to 2,000, which is the default.
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Entity {
    id: String,
    /// Cut to 64 characters.
    name: Option<String>,
    character: bool,
    x: Option<f32>,
    y: Option<f32>,
    z: Option<f32>,
    /// Radians from the x axis towards the z axis.
    yaw: Option<f32>,
    components: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Components {
    id: String,
    /// By short protobuf name, with fields as in the .proto file.
    components: BTreeMap<String, Value>,
    /// The components that are too large to show.
    omitted: Vec<String>,
}

/// Shows a world's walls and portals.
#[utoipa::path(get, path = "/worlds/{id}/map", params(WorldPath),
    responses((status = OK, body = [Layout])))]
async fn get_layout(admin: Admin, Path(world): Path<WorldPath>) -> Rows<Layout> {
    let (row, space) = host_of(&admin, &world).await?;
    let call = DescribeMap { map: row.map };
    let layout = admin.caller.call_at(&space, &call).await?;
    let portals = layout.portals.into_iter().map(|portal| Portal {
        x: portal.x,
        z: portal.z,
        width: portal.width,
        height: portal.height,
        dest_map: portal.dest_map,
    });
    rows([Layout {
        map: call.map,
        grid: layout.grid.map(|grid| Grid {
            width: grid.width,
            height: grid.height,
            blocked: BASE64_STANDARD.encode(grid.blocked),
        }),
        floors: NavMesh::from_bytes(layout.mesh)
            .map_or_else(|_| Vec::new(), |it| floors(it.data())),
        portals: portals.collect(),
    }])
}

fn floors(mesh: &MeshData) -> Vec<Vec<[f32; 3]>> {
    let corner = |&index: &u32| {
        let Point { x, y, z } = mesh.vertices[index as usize];
        [x, y, z]
    };
    let outlines = mesh
        .polygons
        .iter()
        .map(|it| it.corners.iter().map(corner).collect());
    outlines.collect()
}

/// Lists a page of a world's entities, by rising id.
#[utoipa::path(get, path = "/worlds/{id}/entities", params(WorldPath, Page),
    responses((status = OK, body = [Entity])))]
async fn list_entities(admin: Admin, world: Path<WorldPath>, page: Query<Page>) -> Rows<Entity> {
    let Page { after, limit } = page.0;
    let limit = limit.unwrap_or(MAX_ENTITIES);
    if !(1..=MAX_ENTITIES).contains(&limit) {
        return Err(BadRequest(format!("limit is from 1 to {MAX_ENTITIES}")));
    }
    let (row, space) = host_of(&admin, &world.0).await?;
    let call = ListEntities {
        world: row.id,
        after: after.unwrap_or(0),
        limit,
    };
    let listing = admin.caller.call_at(&space, &call).await?;
    rows(listing.entities.into_iter().map(|entity| {
        Entity {
            id: entity.id.to_string(),
            name: entity.name,
            character: entity.character,
            x: entity.x,
            y: entity.y,
            z: entity.z,
            yaw: entity.yaw,
            components: (listing.shapes.get(entity.shape as usize))
                .map_or_else(Vec::new, |shape| shape.names.clone()),
        }
    }))
}

/// Shows one entity's components.
#[utoipa::path(get, path = "/worlds/{id}/entities/{entity}",
    params(WorldPath, ("entity" = String, Path)), responses((status = OK, body = [Components])))]
async fn get_entity(admin: Admin, Path((id, entity)): Path<(String, String)>) -> Rows<Components> {
    let entity = parse_id("an entity", &entity)?;
    let (row, space) = host_of(&admin, &WorldPath { id }).await?;
    let world = row.id;
    let call = InspectEntity { world, entity };
    let answer = admin.caller.call_at(&space, &call).await?;
    if !answer.found {
        return Err(NotFound(format!("world {world} has no entity {entity}")));
    }
    let components = (answer.json.into_iter())
        .map(|(name, json)| (name, serde_json::from_str(&json).unwrap_or_default()));
    rows([Components {
        id: entity.to_string(),
        components: components.collect(),
        omitted: answer.omitted,
    }])
}

/// An open world's row, and the address of its space.
async fn host_of(admin: &Admin, world: &WorldPath) -> Result<(WorldRow, String), ApiError> {
    let row = admin.open_world(world).await?;
    match admin.spaces.lease(NodeId(row.space)).await {
        Some(space) => Ok((row, space.address)),
        None => Err(Unavailable(format!(
            "world {} is not running just now",
            row.id
        ))),
    }
}
