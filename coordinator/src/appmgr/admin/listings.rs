//! The routes that only look.

use std::sync::Arc;

use axum::{
    Json,
    extract::{
        Path, Query, State,
        rejection::{PathRejection, QueryRejection},
    },
    http::StatusCode,
};
use evershard_shared::{
    ids::{NodeId, WorldId},
    proto::{
        node::{Lease, Role},
        placement::{PluginReport, WorldReport},
        store::{ListScriptVersions, Scope, WorldRow},
    },
};
use serde::{Deserialize, Serialize};

use super::{Admin, ApiError, scope::Scoped};
use crate::appmgr::{map_check, spaces::Sighting};

pub type Listing<Row> = Result<Json<Vec<Row>>, ApiError>;

#[derive(Serialize)]
pub struct NodeRow {
    id: NodeId,
    role: &'static str,
    load: u32,
    draining: bool,
    failing: bool,
    url: Option<String>,
    other_maps: Vec<String>,
}

impl From<Lease> for NodeRow {
    fn from(lease: Lease) -> Self {
        Self {
            id: NodeId(lease.node),
            role: lease.role().name(),
            load: lease.load,
            draining: lease.draining,
            failing: lease.failing,
            url: lease.http,
            other_maps: Vec::new(),
        }
    }
}

#[derive(Serialize)]
pub struct RunningWorld {
    id: WorldId,
    map: String,
    space: NodeId,
    epoch: u64,
    players: u32,
    plugins: Vec<String>,
    tick: u64,
    overruns: u64,
    tick_hz: u32,
    micros_per_tick: f64,
    commit_age_ms: f64,
    last_commit_ms: f64,
}

#[derive(Serialize)]
pub struct PluginRow {
    world: WorldId,
    name: String,
    version: String,
    running: bool,
    micros_per_tick: f64,
    problem: Option<String>,
    last_failure: Option<String>,
}

impl PluginRow {
    pub fn new(world: WorldId, plugin: PluginReport) -> Self {
        Self {
            world,
            name: plugin.name,
            version: plugin.version,
            running: plugin.running,
            micros_per_tick: plugin.micros_per_tick,
            problem: Some(plugin.problem).filter(|problem| !problem.is_empty()),
            last_failure: Some(plugin.last_failure).filter(|failure| !failure.is_empty()),
        }
    }
}

#[derive(Serialize)]
pub struct ScriptRow {
    version: u32,
    /// Only the newest are listed with theirs.
    source: Option<String>,
}

#[derive(Deserialize)]
pub struct ScriptFilter {
    #[serde(default)]
    version: u32,
}

pub async fn nodes(State(admin): State<Arc<Admin>>) -> Listing<NodeRow> {
    let leases = leases(&admin).await?;
    let mut differences = map_check::compare(&leases, &admin.placement.maps);
    let rows = leases.into_iter().map(|lease| NodeRow {
        other_maps: differences.remove(&NodeId(lease.node)).unwrap_or_default(),
        ..lease.into()
    });
    Ok(Json(rows.collect()))
}

pub async fn leases(admin: &Admin) -> Result<Vec<Lease>, ApiError> {
    let roles = [
        Role::Login,
        Role::Game,
        Role::Space,
        Role::Appmgr,
        Role::Dbmgr,
    ];
    let mut leases = Vec::new();
    for role in roles {
        leases.extend(admin.placement.node.directory.leases(role).await?);
    }
    Ok(leases)
}

pub async fn worlds(State(admin): State<Arc<Admin>>) -> Listing<RunningWorld> {
    running_worlds(&admin, &Scope::default()).await
}

pub async fn running_worlds(admin: &Admin, scope: &Scope) -> Listing<RunningWorld> {
    let running = running(admin, scope).await?.into_iter();
    let worlds = running.map(|(row, report)| {
        let plugins = report.plugins.into_iter().filter(|plugin| plugin.running);
        RunningWorld {
            id: WorldId(row.id),
            map: row.map,
            space: NodeId(row.space),
            epoch: row.epoch,
            players: report.players,
            plugins: plugins.map(|plugin| plugin.name).collect(),
            tick: report.tick,
            overruns: report.overruns,
            tick_hz: report.tick_hz,
            micros_per_tick: report.micros_per_tick,
            commit_age_ms: report.commit_age_ms,
            last_commit_ms: report.last_commit_ms,
        }
    });
    Ok(Json(worlds.collect()))
}

pub async fn plugins(State(admin): State<Arc<Admin>>, scoped: Scoped) -> Listing<PluginRow> {
    let running = running(&admin, &scoped.scope).await?.into_iter();
    let rows = running.flat_map(|(row, report)| {
        let plugins = report.plugins.into_iter();
        plugins.map(move |plugin| PluginRow::new(WorldId(row.id), plugin))
    });
    Ok(Json(rows.collect()))
}

pub async fn scripts(
    State(admin): State<Arc<Admin>>,
    name: Result<Path<String>, PathRejection>,
    filter: Result<Query<ScriptFilter>, QueryRejection>,
) -> Listing<ScriptRow> {
    let (name, version) = (name?.0, filter?.version);
    let list = ListScriptVersions { name, version };
    let stored = admin.placement.caller.call(&list).await?;
    if stored.scripts.is_empty() {
        let why = match version {
            0 => format!("there is no stored script {:?}", list.name),
            _ => format!("the script {:?} has no version {version}", list.name),
        };
        return Err(ApiError::new(StatusCode::NOT_FOUND, why));
    }
    let earlier = stored.earlier.into_iter().map(|version| (version, None));
    let newest = (stored.scripts.into_iter()).map(|it| (it.version, Some(it.source)));
    let rows = (earlier.chain(newest)).map(|(version, source)| ScriptRow { version, source });
    Ok(Json(rows.collect()))
}

/// The worlds in scope that run where their rows say, with what their spaces report now.
async fn running(admin: &Admin, scope: &Scope) -> Result<Vec<(WorldRow, WorldReport)>, ApiError> {
    let survey = admin.placement.spaces.survey().await;
    let rows = admin.plugins.worlds_in(scope).await?.into_iter();
    let running = rows.filter_map(|row| match survey.sighting(&row) {
        Sighting::Running(_, report) => Some((row, report.clone())),
        _ => None,
    });
    Ok(running.collect())
}
