//! Scratch worlds, on which a change of plugins or a letter is tried before it is stored.

use evershard_shared::proto::{
    placement::{CheckPluginChange, EncodeLetter},
    store::{PluginRule, PluginRules, WorldLoaded, WorldRow},
};

use super::HostedWorld;
use crate::{
    Blueprint,
    blueprint::{BASICS, PERSISTENCE},
    plugin_host::Declarations,
    services::mail::receiving::LetterType,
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
    let mut scratch = scratch(blueprint, check.map, current.clone())?;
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

/// The full name and the bytes of a letter that some plugin of the catalog accepts.
pub(crate) fn encode_letter(
    blueprint: &Blueprint,
    letter: &EncodeLetter,
) -> Result<(String, Vec<u8>), String> {
    let rules = blueprint.catalog.iter().map(|spec| PluginRule {
        name: spec.name().to_owned(),
        enabled: true,
        ..PluginRule::default()
    });
    let rules = rules.fold(PluginRules::default(), with_rule);
    let scratch = scratch(blueprint, blueprint.maps.list().start().name.clone(), rules)?;
    let types = scratch
        .world
        .resource::<Declarations>()
        .iter::<LetterType>();
    let types: Vec<_> = types.map(|(_, it)| it).collect();
    let Some(found) = types.iter().find(|it| it.is_named(&letter.kind)) else {
        let known: Vec<_> = types.iter().map(|it| it.kind.as_str()).collect();
        let known = if known.is_empty() {
            "none".into()
        } else {
            known.join(", ")
        };
        let kind = &letter.kind;
        return Err(format!(
            "no plugin accepts the letter {kind:?}; the game has {known}"
        ));
    };
    Ok((found.kind.clone(), (found.from_json)(&letter.json)?))
}

fn scratch(blueprint: &Blueprint, map: String, rules: PluginRules) -> Result<HostedWorld, String> {
    let loaded = WorldLoaded {
        world: Some(WorldRow {
            map,
            ..WorldRow::default()
        }),
        plugins: Some(rules),
        ..WorldLoaded::default()
    };
    HostedWorld::load(blueprint, loaded, 0)
}

/// The rules with one more, at the next revision.
pub(crate) fn with_rule(mut rules: PluginRules, rule: PluginRule) -> PluginRules {
    rules.rules.retain(|old| old.name != rule.name);
    rules.rules.push(rule);
    rules.revision += 1;
    rules
}
