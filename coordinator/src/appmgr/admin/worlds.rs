//! The routes that list maps and worlds, and move a world.

use std::{cmp::Reverse, time::Duration};

use evershard_protocol::{
    ids::{NodeId, WorldId},
    proto::{placement::WorldReport, store::Scope},
};
use tokio::time::timeout;

use super::handler::*;
use crate::appmgr::{
    plugins::PluginError,
    spaces::{Survey, WorldStatus},
};

/// How long a listing of what runs waits for the store, before it does without.
const STORE_TIMEOUT: Duration = Duration::from_secs(1);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_maps))
        .routes(routes!(list_worlds))
        .routes(routes!(migrate_world))
}

#[derive(Serialize, ToSchema)]
struct Map {
    name: String,
    /// `public` or `dungeon`.
    kind: &'static str,
    /// The most characters in one world.
    capacity: u32,
    /// Why this appmgr last closed one of its worlds as broken, until that runs again.
    problem: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct World {
    id: String,
    map: String,
    /// If the map is in regions, this one's column and row, as `2,-1`, and the length of its side.
    region: Option<String>,
    region_size: Option<u32>,
    space: String,
    epoch: u64,
    /// Characters, with a connection or not.
    players: u32,
    /// Those that run.
    plugins: Vec<String>,
    tick: u64,
    /// Ticks of this epoch that ended after the next was due.
    overruns: u64,
    tick_hz: u32,
    /// A moving average, of the whole tick.
    micros_per_tick: f64,
    /// How long the commit in flight has waited, or 0.
    commit_age_ms: f64,
    /// How long the last answered commit waited.
    last_commit_ms: f64,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Destination {
    /// A node's id.
    space: String,
}

/// Lists the maps.
#[utoipa::path(get, path = "/maps", responses((status = OK, body = [Map])))]
async fn list_maps(admin: Admin) -> Rows<Map> {
    admin.maps.update(&admin.spaces.leases().await);
    rows(admin.maps.all().into_iter().map(|map| Map {
        problem: admin.broken.problem(&map.name),
        name: map.name,
        kind: if map.dungeon { "dungeon" } else { "public" },
        capacity: map.capacity,
    }))
}

/// Lists the running worlds, also while the store is away.
#[utoipa::path(get, path = "/worlds", responses((status = OK, body = [World])))]
async fn list_worlds(admin: Admin) -> Rows<World> {
    let running = running(&admin, &Scope::default()).await?;
    rows(running.into_iter().map(describe))
}

/// Moves a world to another space, with its players.
#[utoipa::path(post, path = "/worlds/{id}/migrate", params(WorldPath), request_body = Destination,
    responses((status = OK, body = [World])))]
async fn migrate_world(admin: Admin, path: Path<WorldPath>, to: Body<Destination>) -> Rows<World> {
    let (world, map) = (parse_id("a world", &path.0.id)?, String::new());
    let space = NodeId(parse_id("a node", &to.0.space)?);
    admin.migrate(WorldId(world), space).await?;
    let mut running = running(&admin, &Scope { world, map }).await?;
    if running.is_empty() {
        running = super::actors::loaded(&admin).await;
        running.retain(|(_, report)| report.world == world);
    }
    rows(running.into_iter().map(describe))
}

fn describe((space, report): (NodeId, WorldReport)) -> World {
    let plugins = report.plugins.into_iter().filter(|plugin| plugin.running);
    World {
        id: report.world.to_string(),
        map: report.map,
        region: report.region.map(|it| it.to_string()),
        region_size: report.region.map(|it| it.size),
        space: space.to_string(),
        epoch: report.epoch,
        players: report.players,
        plugins: plugins.map(|plugin| plugin.name).collect(),
        tick: report.tick,
        overruns: report.overruns,
        tick_hz: report.tick_hz,
        micros_per_tick: report.micros_per_tick,
        commit_age_ms: report.commit_age_ms,
        last_commit_ms: report.last_commit_ms,
    }
}

/// The worlds in scope that run where their rows say, each with its space and its report.
pub async fn running(admin: &Admin, scope: &Scope) -> Result<Vec<(NodeId, WorldReport)>, ApiError> {
    let survey = admin.spaces.survey().await;
    let rows = match timeout(STORE_TIMEOUT, admin.plugins.worlds_in(scope)).await {
        // An outage is when an operator most needs to see what waits to be saved.
        Ok(Err(PluginError::Call(_))) | Err(_) => return Ok(reported(survey, scope)),
        Ok(rows) => rows?,
    };
    let running = rows.iter().filter_map(|row| match survey.status(row) {
        WorldStatus::Running(_, report) => Some((NodeId(row.space), report.clone())),
        _ => None,
    });
    Ok(running.collect())
}

/// The worlds in scope as their spaces report them, each at its highest epoch.
fn reported(survey: Survey, scope: &Scope) -> Vec<(NodeId, WorldReport)> {
    let mut found = Vec::new();
    for (space, surveyed) in survey.0 {
        let reports = surveyed.reports.into_iter().flat_map(|it| it.worlds);
        found.extend(reports.map(|report| (space, report)));
    }
    found.retain(|(_, report)| {
        [0, report.world].contains(&scope.world)
            && (scope.map.is_empty() || scope.map == report.map)
    });
    found.sort_by_key(|(_, report)| (report.world, Reverse(report.epoch)));
    found.dedup_by_key(|(_, report)| report.world);
    found
}
