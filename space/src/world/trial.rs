//! Scratch worlds, on which a change of plugins or a letter is tried before it is stored.

use std::{collections::BTreeMap, time::Duration};

use evershard_protocol::proto::{
    placement::{CheckPluginChange, EncodeLetter},
    store::{PluginRule, PluginRules, WorldLoaded, WorldRow},
};

use super::HostedWorld;
use crate::{
    GameSpec,
    game_spec::{BASICS, PERSISTENCE},
    persistence::{SectionType, retired},
    plugin_host::{Catalog, Declarations, PluginSpec},
    services::mail::receiving::LetterType,
};

/// The error says why the change must not be made.
pub fn try_plugin_change(game_spec: &GameSpec, check: CheckPluginChange) -> Result<(), String> {
    let (current, change) = (
        check.current.unwrap_or_default(),
        check.change.unwrap_or_default(),
    );
    let name = change.name.clone();
    let in_catalog = game_spec.catalog.get(&name);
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
        return Err(game_spec.no_such_plugin(&name));
    }
    let mut scratch = scratch(game_spec, check.map, current.clone())?;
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
    let is_new = |plugin: &String| *plugin == name || !before.contains_key(plugin);
    if let Some((_, problem)) = problems.find(|(plugin, _)| is_new(plugin)) {
        return Err(problem.clone());
    }
    if check.tick {
        // Another plugin's panic is not this change's fault.
        let _ = scratch.tick(Vec::new(), &|| Duration::ZERO);
    }
    crate::scripting::start_problem(&scratch.world, &name).map_or(Ok(()), Err)
}

/// Finds the sections that a world would have if the game's plugins that were removed from it ran.
/// A plugin that its map leaves out was not removed, so its types are that map's to use unsaved.
pub(super) fn sections_of_removed_plugins(
    game_spec: &GameSpec,
    loaded: &WorldLoaded,
) -> Vec<SectionType> {
    let map = (loaded.world.as_ref()).and_then(|row| game_spec.maps.get(&row.map));
    let (Some(map), Some(rules)) = (map, &loaded.plugins) else {
        return Vec::new();
    };
    let listed = game_spec.plugins_of(&map.row);
    let was_removed = |rule: &PluginRule| {
        let spec = game_spec.catalog.get(&rule.name).filter(|_| !rule.enabled);
        spec.is_some_and(|spec| spec.is_optional() || listed.contains(&rule.name))
    };
    if !rules.rules.iter().any(was_removed) {
        return Vec::new();
    }
    // Scripts persist no type.
    let compiled = rules.rules.iter().filter(|rule| rule.script.is_none());
    let restored = compiled.map(|rule| PluginRule {
        enabled: rule.enabled || was_removed(rule),
        ..rule.clone()
    });
    let rules = restored.fold(PluginRules::default(), with_rule);
    let scratch = scratch(game_spec, map.row.name.clone(), rules);
    scratch.map_or(Vec::new(), |it| retired::declared_types(&it.world))
}

/// The letters that some plugin of the catalog accepts, by full name.
pub(crate) struct LetterTypes(BTreeMap<String, LetterType>);

impl LetterTypes {
    /// Builds each plugin with those that it needs and no others, since two may exclude each
    /// other. Then it builds all at once, for one that relies on another without saying so.
    pub fn of(game_spec: &GameSpec) -> Self {
        let catalog = &game_spec.catalog;
        let everything: Vec<_> = catalog.iter().map(PluginSpec::name).collect();
        let each = everything.iter().map(|name| with_needs(catalog, name));
        let mut types = BTreeMap::new();
        for running in each.chain([everything.clone()]) {
            let rules = everything.iter().map(|name| PluginRule {
                name: (*name).to_owned(),
                enabled: running.contains(name),
                ..PluginRule::default()
            });
            let rules = rules.fold(PluginRules::default(), with_rule);
            let map = game_spec.maps.list().start().name.clone();
            if let Ok(scratch) = scratch(game_spec, map, rules) {
                let declared = scratch.world.resource::<Declarations>();
                let declared = declared.iter::<LetterType>();
                types.extend(declared.map(|(_, it)| (it.kind.clone(), it.clone())));
            }
        }
        Self(types)
    }

    /// The full name and the bytes of a letter.
    pub fn encode(&self, letter: &EncodeLetter) -> Result<(String, Vec<u8>), String> {
        let Some(found) = self.0.values().find(|it| it.is_named(&letter.kind)) else {
            let known: Vec<_> = self.0.keys().map(String::as_str).collect();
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
}

fn with_needs<'a>(catalog: &'a Catalog, plugin: &'a str) -> Vec<&'a str> {
    let (mut found, mut open) = (Vec::new(), vec![plugin]);
    while let Some(name) = open.pop() {
        if let Some(spec) = catalog.get(name).filter(|_| !found.contains(&name)) {
            found.push(name);
            open.extend(spec.get_needs().iter().map(String::as_str));
        }
    }
    found
}

fn scratch(game_spec: &GameSpec, map: String, rules: PluginRules) -> Result<HostedWorld, String> {
    let loaded = WorldLoaded {
        world: Some(WorldRow {
            map,
            ..WorldRow::default()
        }),
        plugins: Some(rules),
        ..WorldLoaded::default()
    };
    HostedWorld::build(game_spec, loaded, 0, Vec::new())
}

/// The rules with one more, at the next revision.
pub(crate) fn with_rule(mut rules: PluginRules, rule: PluginRule) -> PluginRules {
    rules.rules.retain(|old| old.name != rule.name);
    rules.rules.push(rule);
    rules.revision += 1;
    rules
}
