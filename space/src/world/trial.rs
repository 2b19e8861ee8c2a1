//! Tries a change of plugins on a scratch world, so that a bad one is refused before it is stored.

use evershard_shared::proto::{
    placement::CheckPluginChange,
    store::{PluginRule, PluginRules, WorldLoaded, WorldRow},
};

use super::HostedWorld;
use crate::{
    Blueprint,
    blueprint::{BASICS, PERSISTENCE},
};

/// The error says why the change must not be made.
pub fn try_plugin_change(blueprint: &Blueprint, check: CheckPluginChange) -> Result<(), String> {
    let (current, change) = (
        check.current.unwrap_or_default(),
        check.change.unwrap_or_default(),
    );
    let name = change.name.clone();
    let in_catalog = blueprint.catalog.get(&name);
    if change.script.is_some() && in_catalog.is_some_and(|spec| !crate::scripting::is_script(spec))
    {
        return Err(format!(
            "`{name}` is a compiled plugin, so a script cannot take its name"
        ));
    }
    let is_known = in_catalog.is_some()
        || change.script.is_some()
        || current.rules.iter().any(|rule| rule.name == name);
    if name == BASICS || !is_known {
        return Err(blueprint.no_such_plugin(&name));
    }
    let loaded = WorldLoaded {
        world: Some(WorldRow {
            map: check.map,
            ..WorldRow::default()
        }),
        plugins: Some(current.clone()),
        ..WorldLoaded::default()
    };
    let mut scratch = HostedWorld::load(blueprint, loaded, 0)?;
    if name == PERSISTENCE
        && !change.enabled
        && check.populated
        && !check.force
        && scratch.plugins.host.is_running(&name)
    {
        return Err(
            "without `persistence`, nothing that the characters there do is saved, and what they \
            give away comes back when they next enter; use --force to remove it anyway"
                .into(),
        );
    }
    let before = scratch.plugins.problems().clone();
    scratch.follow_rules(&with_rule(current, change));
    let mut problems = scratch.plugins.problems().iter();
    match problems.find(|(plugin, _)| **plugin == name || !before.contains_key(*plugin)) {
        Some((_, problem)) => Err(problem.clone()),
        None => Ok(()),
    }
}

/// The rules with one more, at the next revision.
pub(crate) fn with_rule(mut rules: PluginRules, rule: PluginRule) -> PluginRules {
    rules.rules.retain(|old| old.name != rule.name);
    rules.rules.push(rule);
    rules.revision += 1;
    rules
}
