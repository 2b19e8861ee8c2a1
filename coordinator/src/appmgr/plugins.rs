//! Changing which plugins run, and on which tables: check on a scratch world, store the rule, then tell each world.

use std::{collections::BTreeMap, sync::Arc};

use evershard_cluster::calls::{CallError, Caller, Failure};
use evershard_protocol::{
    actors::{kind_of_plugin, map_of_kind},
    ids::WorldId,
    proto::{placement::*, store::*},
    sources::{is_data, table_of},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use prost::Message;
use tokio::sync::Mutex;
use tracing::info;

use super::{
    placement::{PlaceError, Placement},
    requirements::read_rules,
    spaces::{Survey, WorldStatus},
};

pub const MAX_SCRIPT_BYTES: usize = 256 << 10;
pub const MAX_TABLE_BYTES: usize = 16 << 20;
const MAX_NAME_BYTES: usize = 128;
/// Each check builds a world, on a space that has real ones to tick.
const CHECKS_AT_ONCE: usize = 2;
const CALLS_AT_ONCE: usize = 64;

pub struct Change {
    pub scope: Scope,
    pub name: String,
    pub action: Action,
    pub force: bool,
}

pub enum Action {
    Add,
    /// Adds a script or a table, as a new version.
    Load(String),
    /// Goes to a stored version, and leaves narrower scopes their own choices.
    RollBack(u32),
    Remove,
}

#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error("a plugin's name is one line of 1 to {MAX_NAME_BYTES} bytes")]
    BadName,
    #[error("{0} has {1} bytes, and the limit is {2}")]
    TooLarge(String, usize, usize),
    #[error("no plugin that runs uses {0}")]
    Unused(String),
    #[error("there is no map {0:?}")]
    NoSuchMap(String),
    #[error("`{0}` runs in every actor of its kind, so it takes no map and no world")]
    ActorScope(String),
    #[error("there is no open world {0}")]
    NoSuchWorld(u64),
    #[error("world {0} is not of the map {1:?}")]
    OtherMap(u64, String),
    #[error("{0} has no version {1}")]
    NoSuchVersion(String, u32),
    #[error("no space is running to check the change")]
    NoSpace,
    #[error("on the map {map:?}: {reason}")]
    Refused { map: String, reason: String },
    #[error("the change is stored, but did not take effect in {}", .0.join("; "))]
    NotApplied(Vec<String>),
    #[error(transparent)]
    Call(#[from] CallError),
}

/// Why a stored change did not take effect in one world.
#[derive(Debug, thiserror::Error)]
enum SyncError {
    #[error("its space does not answer")]
    Silent,
    /// The world's own report of the plugin's problem.
    #[error("{0}")]
    Problem(String),
    #[error("{0} is not running")]
    NotRunning(String),
    #[error("{0} is still running")]
    StillRunning(String),
    #[error(transparent)]
    Place(#[from] PlaceError),
}

/// A map, its rules, and whether a world that follows them holds characters.
type Setup = (String, PluginRules, bool);

pub struct Plugins {
    placement: Arc<Placement>,
    /// Two changes that are each fine alone may not be fine together.
    one_at_a_time: Mutex<()>,
}

impl Plugins {
    pub fn new(placement: Arc<Placement>) -> Self {
        Self {
            placement,
            one_at_a_time: Mutex::default(),
        }
    }

    pub async fn answer_change(
        self: Arc<Self>,
        request: ChangePlugin,
    ) -> Result<PluginsChanged, Failure> {
        let change = Change {
            scope: request.scope.unwrap_or_default(),
            name: request.name,
            action: match (request.enabled, request.source) {
                (true, Some(source)) => Action::Load(source),
                (true, None) => Action::Add,
                (false, _) => Action::Remove,
            },
            force: request.force,
        };
        let refusal = match self.change(change).await {
            Ok(_) => None,
            Err(error @ (PluginError::Call(_) | PluginError::NoSpace)) => return Err(error.into()),
            Err(refusal) => Some(refusal.to_string()),
        };
        Ok(PluginsChanged {
            refusal,
            unused: false,
        })
    }

    /// Makes a change, and returns the plugin's state in each running world in scope.
    pub async fn change(
        &self,
        change: Change,
    ) -> Result<Vec<(WorldId, PluginReport)>, PluginError> {
        let name = &change.name;
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
            return Err(PluginError::BadName);
        }
        let enabled = !matches!(change.action, Action::Remove);
        let turn = self.one_at_a_time.lock().await;
        let mut setups = self.setups(&change).await?;
        let wants_it = |(_, current, _): &Setup| {
            let mut rules = current.rules.iter().filter(|rule| rule.name == *name);
            rules.any(|rule| rule.enabled || !rule.problem.is_empty())
        };
        if matches!(change.action, Action::RollBack(_)) && setups.iter().any(wants_it) {
            setups.retain(wants_it);
        }
        let rule = PluginRule {
            name: name.clone(),
            enabled,
            source: self.source(&change, &setups).await?,
            problem: String::new(),
        };
        let trial = CheckPluginChange {
            change: Some(rule.clone()),
            force: change.force,
            ..CheckPluginChange::default()
        };
        let runs_script = enabled && rule.source.is_some() && !is_data(name);
        let is_used = self.check(&trial, setups.clone()).await?;
        // Nothing has checked it, and its name is probably misspelt.
        if !is_used && is_data(name) && matches!(change.action, Action::Load(_)) {
            return Err(PluginError::Unused(describe(name)));
        }
        let (scope, caller) = (Some(change.scope.clone()), &self.placement.caller);
        if let Action::RollBack(version) = change.action {
            let name = name.clone();
            let request = RollBackSource {
                scope,
                name,
                version,
            };
            caller.call(&request).await?;
        } else {
            let rule = Some(rule);
            caller.call(&WritePluginRule { scope, rule }).await?;
        }
        drop(turn);
        let Scope { world, map } = &change.scope;
        info!(plugin = name, enabled, world, map, "changed a plugin");
        let applied = self.apply(&change).await?;
        // With no world to run it in, a script that cannot start would pass unnoticed.
        if applied.is_empty() && runs_script {
            let trial = CheckPluginChange {
                tick: true,
                ..trial
            };
            let failed = |error| PluginError::NotApplied(vec![format!("a trial world: {error}")]);
            self.check(&trial, setups).await.map_err(failed)?;
        }
        Ok(applied)
    }

    /// The open worlds in a scope, which must name what exists.
    pub async fn worlds_in(&self, scope: &Scope) -> Result<Vec<WorldRow>, PluginError> {
        if !scope.map.is_empty() && self.placement.map(&scope.map).await.is_err() {
            return Err(PluginError::NoSuchMap(scope.map.clone()));
        }
        match self.placement.rows(&scope.map, scope.world).await? {
            rows if scope.world == 0 || !rows.is_empty() => Ok(rows),
            _ if scope.map.is_empty() => Err(PluginError::NoSuchWorld(scope.world)),
            _ => Err(PluginError::OtherMap(scope.world, scope.map.clone())),
        }
    }

    /// Each distinct map and rules in scope: those of its open worlds, and of worlds yet to open.
    async fn setups(&self, Change { scope, name, .. }: &Change) -> Result<Vec<Setup>, PluginError> {
        let (placement, maps) = (&self.placement, &self.placement.maps);
        let mut places = Vec::new();
        maps.update(&placement.spaces.leases().await);
        for map in maps.all() {
            if scope.world == 0 && (scope.map.is_empty() || scope.map == map.name) {
                places.push((map.name.clone(), 0, false));
            }
        }
        for row in self.worlds_in(scope).await? {
            if maps.get(&row.map).is_some() {
                places.push((row.map, row.id, row.held > 0));
            }
        }
        if let Some(kind) = kind_of_plugin(name) {
            if *scope != Scope::default() {
                return Err(PluginError::ActorScope(name.clone()));
            }
            places = vec![(map_of_kind(kind), 0, false)];
        } else if is_data(name) && *scope == Scope::default() {
            let kinds = placement.actor_kinds().await?;
            places.extend(kinds.iter().map(|kind| (map_of_kind(kind), 0, false)));
        }
        let mut read = stream::iter(places)
            .map(|(map, world, populated)| async move {
                let rules = read_rules(&placement.caller, &map, world).await;
                (map, world, rules, populated)
            })
            .buffered(CALLS_AT_ONCE);
        let mut distinct = BTreeMap::new();
        while let Some((map, world, rules, populated)) = read.next().await {
            let rules = match rules {
                // The world has closed since it was listed.
                Err(_) if world != 0 && placement.rows(&map, world).await?.is_empty() => continue,
                rules => rules?,
            };
            let content: Vec<_> = rules.rules.iter().map(Message::encode_to_vec).collect();
            let setup = distinct.entry((map.clone(), content));
            setup.or_insert((map, rules, false)).2 |= populated;
        }
        Ok(distinct.into_values().collect())
    }

    /// The source that the new rule names. A removal keeps it, so that adding brings it back.
    async fn source(
        &self,
        change: &Change,
        setups: &[Setup],
    ) -> Result<Option<Source>, PluginError> {
        let (name, caller) = (&change.name, &self.placement.caller);
        let list = ListSourceVersions { name: name.clone() };
        let stored = |version| Source {
            version,
            ..Source::default()
        };
        let limit = table_of(name).map_or(MAX_SCRIPT_BYTES, |_| MAX_TABLE_BYTES);
        match &change.action {
            Action::Load(text) if text.len() > limit => {
                Err(PluginError::TooLarge(describe(name), text.len(), limit))
            }
            Action::Load(text) => Ok(Some(Source {
                version: 0,
                text: text.clone().into(),
            })),
            &Action::RollBack(version) => {
                match caller.call(&list).await?.versions.contains(&version) {
                    true => Ok(Some(stored(version))),
                    false => Err(PluginError::NoSuchVersion(describe(name), version)),
                }
            }
            Action::Add | Action::Remove => {
                let own = read_rules(caller, &change.scope.map, change.scope.world).await?;
                let narrower = setups.iter().flat_map(|(_, rules, _)| &rules.rules);
                let mut rules = own.rules.iter().chain(narrower);
                let in_use = rules.find(|rule| rule.name == *name && rule.source.is_some());
                match in_use.and_then(|rule| rule.source.clone()) {
                    Some(source) => Ok(Some(source)),
                    None => Ok(caller.call(&list).await?.versions.pop().map(stored)),
                }
            }
        }
    }

    /// Returns whether any of the setups has a use for the change.
    async fn check(
        &self,
        trial: &CheckPluginChange,
        setups: Vec<Setup>,
    ) -> Result<bool, PluginError> {
        let spaces = &self.placement.spaces;
        spaces.any_address(None).await.ok_or(PluginError::NoSpace)?;
        let checks = stream::iter(setups).map(|(map, current, populated)| async move {
            // No world of a map that no space has can run, so there is nothing to check.
            let Some(address) = spaces.any_address(Some(&map)).await else {
                return Ok(false);
            };
            let check = CheckPluginChange {
                map: map.clone(),
                current: Some(current),
                populated,
                ..trial.clone()
            };
            let answer = self.placement.caller.call_at(&address, &check).await?;
            let refused = |reason| Err(PluginError::Refused { map, reason });
            answer.refusal.map_or(Ok(!answer.unused), refused)
        });
        let used: Vec<bool> = checks.buffered(CHECKS_AT_ONCE).try_collect().await?;
        Ok(used.contains(&true))
    }

    /// Tells the running worlds of a stored change. One that loads later reads it for itself.
    async fn apply(&self, change: &Change) -> Result<Vec<(WorldId, PluginReport)>, PluginError> {
        let survey = &self.placement.spaces.survey().await;
        let unlisted = |error| PluginError::NotApplied(vec![format!("any world yet: {error}")]);
        let Scope { world, map } = &change.scope;
        let rows = self.placement.rows(map, *world).await.map_err(unlisted)?;
        self.placement.announce_rules().await.map_err(unlisted)?;
        let mut synced = stream::iter(rows)
            .map(|row| async move { (WorldId(row.id), self.sync_if_running(survey, row).await) })
            .buffered(CALLS_AT_ONCE);
        let (mut applied, mut failures) = (Vec::new(), Vec::new());
        while let Some((world, report)) = synced.next().await {
            // Of an actor's plugin, a map's world learns only that there is such a kind.
            let Some(report) = report
                .transpose()
                .filter(|_| kind_of_plugin(&change.name).is_none())
            else {
                continue;
            };
            match report.and_then(|report| effect(report, change)) {
                Ok(plugin) => applied.push((world, plugin)),
                Err(why) => failures.push(format!("world {world}: {why}")),
            }
        }
        match failures.is_empty() {
            true => Ok(applied),
            false => Err(PluginError::NotApplied(failures)),
        }
    }

    async fn sync_if_running(
        &self,
        survey: &Survey,
        row: WorldRow,
    ) -> Result<Option<WorldReport>, SyncError> {
        let address = match survey.status(&row) {
            WorldStatus::Running(address, _) => address.to_owned(),
            // It may have read the rules just before they changed.
            WorldStatus::Loading => match self.placement.located(WorldId(row.id)).await {
                Err(PlaceError::Closed) => return Ok(None),
                route => route?.address,
            },
            WorldStatus::Silent => return Err(SyncError::Silent),
            WorldStatus::Missing | WorldStatus::Orphaned => return Ok(None),
        };
        let report = sync(&self.placement.caller, row.id, &address).await;
        Ok(Some(report.map_err(PlaceError::from)?))
    }
}

/// What an operator calls the source of this name.
fn describe(name: &str) -> String {
    table_of(name).map_or_else(
        || format!("the script {name:?}"),
        |table| format!("the table {table:?}"),
    )
}

/// Gives a running world its stored rules, and returns its report once it follows them.
pub async fn sync(caller: &Caller, world: u64, address: &str) -> Result<WorldReport, CallError> {
    let rules = Some(read_rules(caller, "", world).await?);
    caller.call_at(address, &SyncPlugins { world, rules }).await
}

/// The plugin's part of a report, if it shows the change made.
fn effect(report: WorldReport, change: &Change) -> Result<PluginReport, SyncError> {
    let Change { name, action, .. } = change;
    let mut plugins = report.plugins.into_iter().chain(report.data);
    let plugin = plugins.find(|plugin| plugin.name == *name);
    let plugin = plugin.unwrap_or_else(|| PluginReport {
        name: name.clone(),
        ..PluginReport::default()
    });
    let enabled = match action {
        // A world has the data that its plugins use, whatever the rules say.
        _ if is_data(name) => plugin.running,
        Action::Add | Action::Load(_) => true,
        // It stays off where it was removed.
        Action::RollBack(_) => plugin.running || !plugin.problem.is_empty(),
        Action::Remove => false,
    };
    match (enabled, plugin.running, plugin.problem.is_empty()) {
        (true, true, true) | (false, false, _) => Ok(plugin),
        (_, _, false) => Err(SyncError::Problem(plugin.problem)),
        (true, false, true) => Err(SyncError::NotRunning(plugin.name)),
        (false, true, true) => Err(SyncError::StillRunning(plugin.name)),
    }
}
