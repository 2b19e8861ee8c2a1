//! The routes that list what is stored of plugins: where each was added or removed, and the
//! versions of scripts.

use std::sync::Arc;

use axum::{
    Json,
    extract::{
        Path, Query, State,
        rejection::{PathRejection, QueryRejection},
    },
    http::StatusCode,
};
use evershard_protocol::{
    ids::WorldId,
    proto::store::{ListPluginRules, ListScriptVersions, Scope, ScopedRule, ScopedRules},
};
use serde::{Deserialize, Serialize};

use super::{
    Admin, ApiError,
    listings::Listing,
    scope::{Scoped, parse_scope},
};

#[derive(Serialize)]
pub struct ChoiceRow {
    name: String,
    map: Option<String>,
    world: Option<WorldId>,
    enabled: bool,
    version: Option<u32>,
    problem: Option<String>,
}

#[derive(Serialize)]
pub struct ScriptRow {
    version: u32,
    in_use: bool,
    /// Only the newest are listed with theirs.
    source: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScriptFilter {
    version: u32,
    world: String,
    map: String,
}

pub async fn list(State(admin): State<Arc<Admin>>, scoped: Scoped) -> Listing<ChoiceRow> {
    let rules = rules(&admin, scoped.scope).await?.rules.into_iter();
    let rows = rules.map(|ScopedRule { scope, rule }| {
        let (scope, rule) = (scope.unwrap_or_default(), rule.unwrap_or_default());
        ChoiceRow {
            name: rule.name,
            map: Some(scope.map).filter(|map| !map.is_empty()),
            world: WorldId::from_field(scope.world),
            enabled: rule.enabled,
            version: rule.script.map(|script| script.version),
            problem: Some(rule.problem).filter(|problem| !problem.is_empty()),
        }
    });
    Ok(Json(rows.collect()))
}

pub async fn scripts(
    State(admin): State<Arc<Admin>>,
    name: Result<Path<String>, PathRejection>,
    filter: Result<Query<ScriptFilter>, QueryRejection>,
) -> Listing<ScriptRow> {
    let (
        name,
        ScriptFilter {
            version,
            world,
            map,
        },
    ) = (name?.0, filter?.0);
    let scope = parse_scope(&world, map)?;
    let list = ListScriptVersions { name, version };
    let stored = admin.placement.caller.call(&list).await?;
    if stored.scripts.is_empty() {
        let why = match version {
            0 => format!("there is no stored script {:?}", list.name),
            _ => format!("the script {:?} has no version {version}", list.name),
        };
        return Err(ApiError::new(StatusCode::NOT_FOUND, why));
    }
    let in_use = (rules(&admin, scope).await?.versions_in_use).remove(&list.name);
    let earlier = stored.earlier.into_iter().map(|version| (version, None));
    let newest = (stored.scripts.into_iter()).map(|it| (it.version, Some(it.source)));
    let rows = (earlier.chain(newest)).map(|(version, source)| ScriptRow {
        version,
        in_use: in_use == Some(version),
        source,
    });
    Ok(Json(rows.collect()))
}

async fn rules(admin: &Admin, scope: Scope) -> Result<ScopedRules, ApiError> {
    if scope != Scope::default() {
        // It refuses a world or a map that does not exist.
        admin.plugins.worlds_in(&scope).await?;
    }
    let list = ListPluginRules { scope: Some(scope) };
    Ok(admin.placement.caller.call(&list).await?)
}
