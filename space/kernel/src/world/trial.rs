//! Scratch worlds, on which a change of plugins is tried before it is stored.

use std::time::Duration;

use evershard_protocol::{
    proto::{
        placement::CheckPluginChange,
        store::{PluginRule, PluginRules, WorldRow},
    },
    sources::is_data,
};

use super::{HostedWorld, LoadError, PluginHealth};
use crate::{CORE, Declarations, GameSpec, Rejection, host::Declaration};

/// Returns whether the world has a use for the change. The error says why it must not be made.
pub fn try_plugin_change(game: &GameSpec, check: CheckPluginChange) -> Result<bool, Rejection> {
    let current = check.current.unwrap_or_default();
    let change = check.change.unwrap_or_default();
    let (name, in_catalog) = (change.name.clone(), game.catalog.get(&change.name));
    if change.source.is_some() && in_catalog.is_some_and(|spec| spec.source_hash == 0) {
        let why = format!("`{name}` is a compiled plugin, so a loaded file cannot take its name");
        return Err(why.into());
    }
    let is_known = in_catalog.is_some()
        || change.source.is_some()
        || current.rules.iter().any(|rule| rule.name == name);
    if name == CORE || !is_known {
        return Err(game.no_such_plugin(&name));
    }
    let mut scratch = scratch_world(game, &check.map, current.clone()).map_err(Rejection::new)?;
    if let Some(loss) = game.catalog.built_in(&name).and_then(|it| it.essential)
        && !change.enabled
        && check.populated
        && !check.force
        && scratch.plugins.host.is_running(&name)
    {
        return Err(format!("without `{name}`, {loss}; use --force to remove it anyway").into());
    }
    let before = scratch.plugins.all_problems();
    (scratch.plugins).follow(&mut scratch.world, &with_rule(current, change));
    let is_new = |plugin: &String| *plugin == name || !before.contains_key(plugin);
    let mut problems = scratch.plugins.all_problems().into_iter();
    if let Some((_, problem)) = problems.find(|(it, _)| is_new(it)) {
        return Err(problem.into());
    }
    if is_data(&name) {
        return Ok(scratch.plugins.data.iter().any(|it| it.name == name));
    }
    if check.tick {
        // Another plugin's panic is not this change's fault.
        let _ = scratch.tick(Vec::new(), &|| Duration::ZERO);
    }
    let problem = PluginHealth::of(&scratch.world, &name).start_problem;
    problem.map_or(Ok(true), |why| Err(why.into()))
}

impl HostedWorld {
    /// Finds the lasting declarations that this world would have if the plugins that were removed
    /// from it ran. A plugin that its map leaves out was not removed.
    pub(super) fn declarations_of_removed(&self, rules: &PluginRules) -> Vec<Declaration> {
        let (game, row) = (&self.info().game, &self.info().map().row);
        let listed = game.plugins_of(row);
        let was_removed = |rule: &PluginRule| {
            let spec = game.catalog.get(&rule.name).filter(|_| !rule.enabled);
            spec.is_some_and(|spec| spec.optional || listed.contains(&rule.name))
        };
        if !rules.rules.iter().any(was_removed) {
            return Vec::new();
        }
        // Plugins from stored text declare nothing that lasts.
        let compiled = rules.rules.iter().filter(|rule| rule.source.is_none());
        let restored = compiled.map(|rule| PluginRule {
            enabled: rule.enabled || was_removed(rule),
            ..rule.clone()
        });
        let rules = restored.fold(PluginRules::default(), with_rule);
        let scratch = scratch_world(game, &row.name, rules);
        scratch.map_or(Vec::new(), |it| {
            it.world.resource::<Declarations>().lasting()
        })
    }
}

/// An empty world of a map, which is never committed.
pub fn scratch_world(
    game: &GameSpec,
    map: &str,
    rules: PluginRules,
) -> Result<HostedWorld, LoadError> {
    let row = WorldRow {
        map: map.to_owned(),
        ..WorldRow::default()
    };
    let mut scratch = HostedWorld::with_plugins(game, row, &rules, 0)?;
    if scratch.info().is_actor() {
        scratch.start_actor(false);
    }
    Ok(scratch)
}

/// The same, like the world of this row.
pub fn scratch_copy(
    game: &GameSpec,
    row: WorldRow,
    rules: &PluginRules,
) -> Result<HostedWorld, LoadError> {
    HostedWorld::with_plugins(game, WorldRow { id: 0, ..row }, rules, 0)
}

/// The rules with one more, at the next revision.
pub fn with_rule(mut rules: PluginRules, rule: PluginRule) -> PluginRules {
    rules.rules.retain(|old| old.name != rule.name);
    rules.rules.push(rule);
    rules.revision += 1;
    rules
}
