//! The routes that list, add and remove plugins and scripts.

use axum::body::to_bytes;
use evershard_protocol::{
    proto::{
        inspection::DescribeCatalog,
        placement::PluginReport,
        store::{
            ListPluginRules, ListSourceVersions, ListSources, ReadSource, Scope, ScopedRule,
            ScopedRules,
        },
    },
    sources::is_data,
};

use super::{handler::*, worlds::running};
use crate::appmgr::plugins::{Action, Change, MAX_SCRIPT_BYTES, PluginError};

/// Room for the largest script even if JSON escapes every byte of it.
const MAX_ADDITION_BYTES: usize = 6 * MAX_SCRIPT_BYTES + 1024;
/// A listing has the sources of this many of a script's newest versions.
const LISTED_SOURCES: usize = 20;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_catalog))
        .routes(routes!(list_plugins))
        .routes(routes!(add_plugin, remove_plugin))
        .routes(routes!(list_choices))
        .routes(routes!(list_script_versions))
}

/// Unknown fields are refused: a misspelt `world` would otherwise mean everywhere.
#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// Only this world.
    world: String,
    /// Only this map's worlds.
    map: String,
    // Each of these means something to one route, which describes it.
    #[param(ignore)]
    force: bool,
    #[param(ignore)]
    version: Option<u32>,
}

impl Filter {
    fn scope(&self) -> Result<Scope, ApiError> {
        if self.version.is_some() {
            return Err(BadRequest(
                "this route takes no `version` in its query".into(),
            ));
        }
        let world = match self.world.parse() {
            Ok(0) => return Err(PluginError::NoSuchWorld(0).into()),
            Ok(id) => id,
            Err(_) if self.world.is_empty() => 0,
            Err(_) => return Err(BadRequest(format!("{:?} is not a world id", self.world))),
        };
        let map = self.map.clone();
        Ok(Scope { world, map })
    }
}

#[derive(Deserialize, IntoParams)]
struct PluginPath {
    /// A plugin's name.
    name: String,
}

/// At most one of the two.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Addition {
    /// A new version of the script, of at most 256 KiB.
    source: Option<String>,
    /// A stored version to run in place of the one in use.
    version: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct CatalogPlugin {
    name: String,
    /// Of a stored script, the latest.
    version: String,
    /// Whether it is a stored script, with versions to roll back to.
    stored: bool,
    needs: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Plugin {
    world: String,
    name: String,
    version: String,
    running: bool,
    /// A moving average.
    micros_per_tick: f64,
    /// Why it is not as asked.
    problem: Option<String>,
    /// A script's latest failed call.
    last_failure: Option<String>,
}

impl Plugin {
    fn new(world: u64, plugin: PluginReport) -> Self {
        Self {
            world: world.to_string(),
            name: plugin.name,
            version: plugin.version,
            running: plugin.running,
            micros_per_tick: plugin.micros_per_tick,
            problem: optional_text(plugin.problem),
            last_failure: optional_text(plugin.last_failure),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Choice {
    name: String,
    /// Null for everywhere.
    map: Option<String>,
    /// Null for every world. It may be closed.
    world: Option<String>,
    enabled: bool,
    /// Of a stored script.
    version: Option<u32>,
    /// Why a space switched it off.
    problem: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Script {
    version: u32,
    /// A rollback in this scope would replace it.
    in_use: bool,
    source: Option<String>,
}

/// Lists what can be added: one space's catalog, then the stored scripts.
#[utoipa::path(get, path = "/catalog", responses((status = OK, body = [CatalogPlugin])))]
async fn list_catalog(admin: Admin) -> Rows<CatalogPlugin> {
    let (space, caller) = (admin.any_space().await?, &admin.caller);
    let mut compiled = caller.call_at(&space, &DescribeCatalog {}).await?.plugins;
    let mut scripts = caller.call(&ListSources {}).await?.latest;
    scripts.retain(|name, _| !is_data(name));
    // Adding a name that is both gives the stored script.
    compiled.retain(|plugin| !scripts.contains_key(&plugin.name));
    let compiled = compiled.into_iter().map(|plugin| CatalogPlugin {
        name: plugin.name,
        version: plugin.version,
        stored: false,
        needs: plugin.needs,
    });
    let stored = scripts.into_iter().map(|(name, version)| CatalogPlugin {
        name,
        version: version.to_string(),
        stored: true,
        needs: Vec::new(),
    });
    rows(compiled.chain(stored))
}

/// Lists what each world runs, and what it should run but cannot.
#[utoipa::path(get, path = "/plugins", params(Filter), responses((status = OK, body = [Plugin])))]
async fn list_plugins(admin: Admin, Query(filter): Query<Filter>) -> Rows<Plugin> {
    let running = running(&admin, &filter.scope()?).await?;
    rows(running.into_iter().flat_map(|(_, report)| {
        let plugins = report.plugins.into_iter();
        plugins.map(move |plugin| Plugin::new(report.world, plugin))
    }))
}

/// Adds a plugin, or loads or rolls back a script.
#[utoipa::path(put, path = "/plugins/{name}", params(PluginPath, Filter),
    request_body = Option<Addition>, responses((status = OK, body = [Plugin])))]
async fn add_plugin(
    admin: Admin,
    Path(path): Path<PluginPath>,
    Query(filter): Query<Filter>,
    body: axum::body::Body,
) -> Rows<Plugin> {
    let why =
        format!("the body is cut short or too long: a script may have {MAX_SCRIPT_BYTES} bytes");
    let body = (to_bytes(body, MAX_ADDITION_BYTES).await).map_err(|_| TooLarge(why))?;
    let Addition { source, version } = match body.trim_ascii() {
        [] => Addition::default(),
        _ => parse_body(&body)?,
    };
    let action = match (source, version) {
        (None, None) => Action::Add,
        (Some(source), None) => Action::Load(source),
        (None, Some(version)) => Action::RollBack(version),
        _ => return Err(BadRequest("give a source or a version, not both".into())),
    };
    change(&admin, path.name, filter, action).await
}

/// Removes a plugin. Its saved data stays.
#[utoipa::path(delete, path = "/plugins/{name}", responses((status = OK, body = [Plugin])),
    params(PluginPath, Filter, ("force" = Option<bool>, Query,
        description = "Removes persistence even from worlds with characters.")))]
async fn remove_plugin(admin: Admin, path: Path<PluginPath>, query: Query<Filter>) -> Rows<Plugin> {
    change(&admin, path.0.name, query.0, Action::Remove).await
}

async fn change(admin: &Admin, name: String, filter: Filter, action: Action) -> Rows<Plugin> {
    let change = Change {
        scope: filter.scope()?,
        name,
        action,
        force: filter.force,
    };
    let applied = admin.plugins.change(change).await?.into_iter();
    rows(applied.map(|(world, plugin)| Plugin::new(world.0, plugin)))
}

/// Lists the stored changes to plugins that hold in a scope or within it, widest first.
#[utoipa::path(get, path = "/choices", params(Filter), responses((status = OK, body = [Choice])))]
async fn list_choices(admin: Admin, Query(filter): Query<Filter>) -> Rows<Choice> {
    let mut rules = rules(&admin, filter.scope()?).await?.rules;
    rules.retain(|it| it.rule.as_ref().is_some_and(|rule| !is_data(&rule.name)));
    rows(rules.into_iter().map(|ScopedRule { scope, rule }| {
        let (scope, rule) = (scope.unwrap_or_default(), rule.unwrap_or_default());
        Choice {
            name: rule.name,
            map: optional_text(scope.map),
            world: optional_id(scope.world),
            enabled: rule.enabled,
            version: rule.source.map(|source| source.version),
            problem: optional_text(rule.problem),
        }
    }))
}

/// Lists a script's stored versions, oldest first, the newest 20 with their sources.
#[utoipa::path(get, path = "/scripts/{name}", responses((status = OK, body = [Script])),
    params(PluginPath, Filter, ("version" = Option<u32>, Query,
        description = "Lists only this one, with its source.")))]
async fn list_script_versions(
    admin: Admin,
    Path(PluginPath { name }): Path<PluginPath>,
    Query(mut filter): Query<Filter>,
) -> Rows<Script> {
    let version = filter.version.take().unwrap_or(0);
    let scope = filter.scope()?;
    let list = ListSourceVersions { name: name.clone() };
    let mut versions = admin.caller.call(&list).await?.versions;
    versions.retain(|&it| (version == 0 || it == version) && !is_data(&name));
    if versions.is_empty() {
        let why = match version {
            0 => format!("there is no stored script {name:?}"),
            _ => format!("the script {name:?} has no version {version}"),
        };
        return Err(NotFound(why));
    }
    let in_use = (rules(&admin, scope).await?.versions_in_use).remove(&name);
    let mut listed = Vec::from_iter(versions.into_iter().map(|version| Script {
        version,
        in_use: in_use == Some(version),
        source: None,
    }));
    for script in listed.iter_mut().rev().take(LISTED_SOURCES) {
        let (name, version) = (name.clone(), script.version);
        let source = admin.caller.call(&ReadSource { name, version }).await?;
        script.source = Some(String::from_utf8_lossy(&source.text).into());
    }
    rows(listed)
}

async fn rules(admin: &Admin, scope: Scope) -> Result<ScopedRules, ApiError> {
    if scope != Scope::default() {
        // This refuses a world or a map that does not exist.
        admin.plugins.worlds_in(&scope).await?;
    }
    let list = ListPluginRules { scope: Some(scope) };
    Ok(admin.caller.call(&list).await?)
}
