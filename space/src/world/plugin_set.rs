//! Which plugins a world should run, and getting it to run them.

use std::collections::BTreeMap;

use bevy_ecs::world::World;
use evershard_assets::maps::Map;
use evershard_protocol::proto::{
    placement::PluginReport,
    store::{PluginRule, PluginRules},
};
use tracing::warn;

use super::sections::check_world;
use crate::{
    GameSpec,
    game_spec::BASICS,
    plugin_host::{PluginError, PluginHost, PluginSpec, sort_by_needs},
    scripting,
};

/// A world's plugins.
pub(super) struct PluginSet {
    pub host: PluginHost,
    pub revision: u64,
    /// A plugin that was last asked for can only be built before the world has been used.
    pub needs_fresh_world: bool,
    running: Vec<PluginSpec>,
    /// Why each plugin that was asked for is not as asked.
    problems: BTreeMap<String, String>,
}

impl PluginSet {
    pub fn new(world: &mut World, game_spec: &GameSpec) -> Self {
        Self {
            host: PluginHost::new(world, game_spec.step(), &game_spec.catalog),
            revision: 0,
            needs_fresh_world: false,
            running: Vec::new(),
            problems: BTreeMap::new(),
        }
    }

    pub fn problem(&self, name: &str) -> Option<&String> {
        self.problems.get(name)
    }

    pub fn problems(&self) -> &BTreeMap<String, String> {
        &self.problems
    }

    /// Adds, removes and replaces plugins. What cannot be done becomes a problem, and the rest goes on.
    pub fn follow(
        &mut self,
        world: &mut World,
        game_spec: &GameSpec,
        map: &Map,
        rules: &PluginRules,
    ) {
        self.revision = rules.revision;
        self.problems.clear();
        self.needs_fresh_world = false;
        let mut wanted = self.wanted(game_spec, map, rules);
        sort_by_needs(&mut wanted);
        // Backwards, so that each goes before those that it needs.
        for old in self.running.clone().iter().rev() {
            if !wanted.iter().any(|new| new.name() == old.name()) {
                self.remove(world, old.name());
            }
        }
        for new in wanted {
            match self
                .running
                .iter()
                .find(|old| old.name() == new.name())
                .cloned()
            {
                None => drop(self.add(world, new)),
                Some(old) if old.get_version() == new.get_version() => {}
                Some(old) => {
                    if self.remove(world, old.name()) && !self.add(world, new) {
                        self.add(world, old);
                    }
                }
            }
        }
        for (plugin, problem) in &self.problems {
            warn!(plugin, problem, "a plugin is not running as asked");
        }
    }

    pub fn report(&self, world: &World) -> Vec<PluginReport> {
        let running = self
            .host
            .running()
            .filter(|status| status.name != BASICS)
            .map(|status| PluginReport {
                problem: (self.problem(&status.name).cloned())
                    .or_else(|| scripting::start_problem(world, &status.name))
                    .unwrap_or_default(),
                last_failure: scripting::last_failure(world, &status.name).unwrap_or_default(),
                name: status.name,
                version: status.version,
                running: true,
                micros_per_tick: status.time_per_tick.as_secs_f64() * 1e6,
            });
        let stopped = self
            .problems
            .iter()
            .filter(|(name, _)| !self.host.is_running(name));
        let stopped = stopped.map(|(name, problem)| PluginReport {
            name: name.clone(),
            problem: problem.clone(),
            ..PluginReport::default()
        });
        running.chain(stopped).collect()
    }

    fn wanted(&mut self, game_spec: &GameSpec, map: &Map, rules: &PluginRules) -> Vec<PluginSpec> {
        let listed = game_spec.plugins_of(&map.row);
        let default = |name: String| PluginRule {
            name,
            enabled: true,
            ..PluginRule::default()
        };
        let mut all: Vec<PluginRule> = vec![default(BASICS.to_owned())];
        for rule in listed
            .into_iter()
            .map(default)
            .chain(rules.rules.iter().cloned())
        {
            match all.iter_mut().find(|earlier| earlier.name == rule.name) {
                Some(_) if rule.name == BASICS => {}
                Some(earlier) => *earlier = rule,
                None => all.push(rule),
            }
        }
        let mut wanted = Vec::new();
        for PluginRule {
            name,
            enabled,
            script,
            problem,
        } in all
        {
            let running = self.running.iter().find(|spec| spec.name() == name);
            let spec = match script {
                _ if !enabled && problem.is_empty() => continue,
                _ if !enabled => Err(problem),
                Some(script) => scripting::stored_plugin(&name, &script)
                    .inspect_err(|_| wanted.extend(running.cloned())),
                None => game_spec
                    .catalog
                    .get(&name)
                    .cloned()
                    .ok_or_else(|| game_spec.no_such_plugin(&name)),
            };
            match spec {
                Ok(spec) => wanted.push(spec),
                Err(problem) => drop(self.problems.insert(name, problem)),
            }
        }
        wanted
    }

    fn add(&mut self, world: &mut World, spec: PluginSpec) -> bool {
        let name = spec.name().to_owned();
        let problem = match self.host.add(world, &spec) {
            Ok(()) => {
                self.running.push(spec);
                let Err(unreadable) = check_world(world) else {
                    return true;
                };
                self.remove(world, &name);
                unreadable
            }
            Err(error) => {
                self.needs_fresh_world |= matches!(error, PluginError::ComponentInUse { .. });
                error.to_string()
            }
        };
        self.problems.insert(name, problem);
        false
    }

    fn remove(&mut self, world: &mut World, name: &str) -> bool {
        let result = self.host.remove(world, name);
        match &result {
            Ok(()) => self.running.retain(|spec| spec.name() != name),
            Err(error) => drop(self.problems.insert(name.to_owned(), error.to_string())),
        }
        result.is_ok()
    }
}
