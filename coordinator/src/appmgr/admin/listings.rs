//! The routes that only look.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use axum::{Json, extract::State};
use evershard_protocol::{
    ids::{NodeId, WorldId},
    proto::{
        node::{Lease, Role},
        placement::{PluginReport, WorldReport},
        store::Scope,
    },
};
use serde::Serialize;
use tokio::time::timeout;

use super::{Admin, ApiError, scope::Scoped};
use crate::appmgr::{
    map_check,
    plugins::PluginError,
    spaces::{Sighting, Survey},
};

/// How long a listing of what runs waits for the store, before it does without.
const STORE_TIMEOUT: Duration = Duration::from_secs(1);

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
    let worlds = running.map(|(space, report)| {
        let plugins = report.plugins.into_iter().filter(|plugin| plugin.running);
        RunningWorld {
            id: WorldId(report.world),
            map: report.map,
            space,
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
    });
    Ok(Json(worlds.collect()))
}

pub async fn plugins(State(admin): State<Arc<Admin>>, scoped: Scoped) -> Listing<PluginRow> {
    let running = running(&admin, &scoped.scope).await?.into_iter();
    let rows = running.flat_map(|(_, report)| {
        let (world, plugins) = (WorldId(report.world), report.plugins.into_iter());
        plugins.map(move |plugin| PluginRow::new(world, plugin))
    });
    Ok(Json(rows.collect()))
}

/// The worlds in scope that run where their rows say, each with its space and its report.
async fn running(admin: &Admin, scope: &Scope) -> Result<Vec<(NodeId, WorldReport)>, ApiError> {
    let survey = admin.placement.spaces.survey().await;
    let rows = match timeout(STORE_TIMEOUT, admin.plugins.worlds_in(scope)).await {
        // An outage is when an operator most needs to see what waits to be saved.
        Ok(Err(PluginError::Call(_))) | Err(_) => return Ok(reported(survey, scope)),
        Ok(rows) => rows?,
    };
    let running = rows.iter().filter_map(|row| match survey.sighting(row) {
        Sighting::Running(_, report) => Some((NodeId(row.space), report.clone())),
        _ => None,
    });
    Ok(running.collect())
}

/// The worlds in scope by their spaces' word alone, each at its highest epoch.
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
