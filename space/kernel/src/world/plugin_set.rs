//! Which plugins a world should run, and getting it to run them.

use std::{collections::BTreeMap, sync::Arc};

use bevy_app::App;
use bevy_ecs::world::World;
use evershard_protocol::{
    actors::kind_of_plugin,
    proto::{
        placement::PluginReport,
        store::{PluginRule, PluginRules},
    },
    sources::is_data,
};
use parking_lot::Mutex;
use tracing::warn;

use crate::{
    CORE, Declarations, PluginSpec, Rejection, WorldInfo,
    actor::ActorState,
    building_plugin, declare,
    host::{PluginError, PluginHost, sort_by_needs},
    info::hooks,
};

/// What listings show of a plugin that runs on after failures.
#[derive(Clone, Default)]
pub struct PluginHealth {
    pub last_failure: Option<String>,
    /// Why it did not start as it should.
    pub start_problem: Option<String>,
}

impl PluginHealth {
    /// Gives the plugin being built one to keep up to date.
    pub fn declare(app: &mut App) -> Arc<Mutex<Self>> {
        let health = Arc::<Mutex<Self>>::default();
        declare(app, Self::key(&building_plugin(app)), "", health.clone());
        health
    }

    pub fn of(world: &World, plugin: &str) -> Self {
        let declared = world.resource::<Declarations>().get(&Self::key(plugin));
        declared.map_or_else(Self::default, |it: &Arc<Mutex<Self>>| it.lock().clone())
    }

    fn key(plugin: &str) -> String {
        format!("the health of `{plugin}`")
    }
}

/// The error names the first section that a running plugin cannot read.
pub(super) fn check_world(world: &World) -> Result<(), Rejection> {
    hooks(world).try_for_each(|feature| feature.check_world(world))
}

/// A world's plugins.
pub(super) struct PluginSet {
    pub host: PluginHost,
    pub revision: u64,
    /// An actor's, which it needs to wake.
    pub rules: Option<PluginRules>,
    /// A plugin that was last asked for can only be built before the world has been used.
    pub needs_fresh_world: bool,
    /// Why each plugin that was asked for is not as asked.
    pub problems: BTreeMap<String, Rejection>,
    /// The data that the plugins use.
    pub data: Vec<PluginReport>,
}

impl PluginSet {
    pub fn new(host: PluginHost) -> Self {
        Self {
            host,
            revision: 0,
            rules: None,
            needs_fresh_world: false,
            problems: BTreeMap::new(),
            data: Vec::new(),
        }
    }

    /// Adds, removes and replaces plugins. What cannot be done becomes a problem, and the rest goes on.
    pub fn follow(&mut self, world: &mut World, rules: &PluginRules) {
        (self.revision, self.needs_fresh_world) = (rules.revision, false);
        self.problems.clear();
        let mut info = world.resource_mut::<WorldInfo>();
        let kinds = rules.rules.iter().filter(|it| it.source.is_some());
        let kinds = kinds.filter_map(|it| kind_of_plugin(&it.name));
        info.stored_kinds = kinds.map(str::to_owned).collect();
        self.rules = info.is_actor().then(|| rules.clone());
        let former = world.resource::<Declarations>().lasting();
        let (data, plugins): (Vec<_>, _) = rules.rules.iter().partition(|it| is_data(&it.name));
        let mut wanted = self.wanted(world, plugins);
        sort_by_needs(&mut wanted);
        // Backwards, so that each goes before those that it needs.
        let running: Vec<_> = self.host.running().map(|it| it.spec.clone()).collect();
        for old in running.iter().rev() {
            if !wanted.iter().any(|new| new.name() == old.name()) {
                self.remove(world, old.name());
            }
        }
        for new in wanted {
            match self.host.spec(new.name()).cloned() {
                None => drop(self.add(world, &new)),
                Some(old) if old.version == new.version => {}
                Some(old) => {
                    if self.remove(world, old.name()) && !self.add(world, &new) {
                        self.add(world, &old);
                    }
                }
            }
        }
        world.resource_mut::<Declarations>().retire(former);
        let info = world.resource::<WorldInfo>();
        let lacks_plugin = (info.game.plugins_of(&info.map().row).iter())
            .chain(rules.rules.iter().map(|it| &it.name))
            .any(|it| kind_of_plugin(it) == info.actor_kind() && !self.host.is_running(it));
        if let Some(mut actor) = world.get_resource_mut::<ActorState>() {
            actor.lacks_plugin = lacks_plugin;
        }
        hooks(world).for_each(|feature| feature.plugins_changed(world));
        self.data = (hooks(world).flat_map(|it| it.follow_data(world, &data))).collect();
        if !world.resource::<WorldInfo>().is_scratch() {
            for (name, problem) in self.all_problems() {
                warn!(name, problem, "a plugin or its data is not as asked");
            }
        }
    }

    /// Those of plugins and of data, by name.
    pub fn all_problems(&self) -> BTreeMap<String, String> {
        let of_plugins = self.problems.iter().map(|(name, it)| (name, &it.0));
        let of_data = self.data.iter().map(|it| (&it.name, &it.problem));
        let all = of_plugins.chain(of_data).filter(|it| !it.1.is_empty());
        all.map(|(name, it)| (name.clone(), it.clone())).collect()
    }

    pub fn fills_views(&self) -> bool {
        (self.host.running()).any(|it| it.spec.built_in.is_some_and(|it| it.fills_views))
    }

    pub fn report(&self, world: &World) -> Vec<PluginReport> {
        let running = self.host.running().filter(|it| it.spec.name() != CORE);
        let running = running.map(|plugin| {
            let name = plugin.spec.name().to_owned();
            let (health, problem) = (PluginHealth::of(world, &name), self.problems.get(&name));
            PluginReport {
                problem: (problem.map(|it| it.0.clone()).or(health.start_problem))
                    .unwrap_or_default(),
                last_failure: health.last_failure.unwrap_or_default(),
                name,
                version: plugin.spec.version.clone(),
                running: true,
                micros_per_tick: plugin.time_per_tick.unwrap_or_default().as_secs_f64() * 1e6,
            }
        });
        let stopped = (self.problems.iter()).filter(|(name, _)| !self.host.is_running(name));
        let stopped = stopped.map(|(name, problem)| PluginReport {
            name: name.clone(),
            problem: problem.to_string(),
            ..PluginReport::default()
        });
        running.chain(stopped).collect()
    }

    fn wanted(&mut self, world: &World, rules: Vec<&PluginRule>) -> Vec<PluginSpec> {
        let info = world.resource::<WorldInfo>();
        let enabled = |name| PluginRule {
            name,
            enabled: true,
            ..PluginRule::default()
        };
        let listed = info.game.plugins_of(&info.map().row);
        let is_shared =
            |name: &str| (info.game.catalog.built_in(name)).is_some_and(|it| it.in_actors);
        let mut all = vec![enabled(CORE.to_owned())];
        for rule in listed
            .into_iter()
            .map(enabled)
            .chain(rules.into_iter().cloned())
        {
            match all.iter_mut().find(|earlier| earlier.name == rule.name) {
                Some(_) if rule.name == CORE || (info.is_actor() && is_shared(&rule.name)) => {}
                Some(earlier) => *earlier = rule,
                None => all.push(rule),
            }
        }
        all.retain(|it| is_shared(&it.name) || kind_of_plugin(&it.name) == info.actor_kind());
        let mut wanted = Vec::new();
        for rule in all {
            let name = &rule.name;
            let spec = match &rule.source {
                _ if !rule.enabled && rule.problem.is_empty() => continue,
                _ if !rule.enabled => Err(rule.problem.into()),
                // If the new text fails, the version that runs goes on.
                Some(source) => (hooks(world).find_map(|it| it.compile(name, source)))
                    .unwrap_or_else(|| Err(format!("this build cannot compile `{name}`").into()))
                    .inspect_err(|_| wanted.extend(self.host.spec(name).cloned())),
                None => (info.game.catalog.get(name).cloned())
                    .ok_or_else(|| info.game.no_such_plugin(name)),
            };
            match spec {
                Ok(spec) => wanted.push(spec),
                Err(problem) => drop(self.problems.insert(rule.name, problem)),
            }
        }
        wanted
    }

    fn add(&mut self, world: &mut World, spec: &PluginSpec) -> bool {
        let problem = match self.host.add(world, spec) {
            Ok(()) => {
                let Err(unreadable) = check_world(world) else {
                    return true;
                };
                self.remove(world, spec.name());
                unreadable
            }
            Err(error) => {
                self.needs_fresh_world |= matches!(error, PluginError::ComponentInUse { .. });
                Rejection::new(error)
            }
        };
        self.problems.insert(spec.name().to_owned(), problem);
        false
    }

    fn remove(&mut self, world: &mut World, name: &str) -> bool {
        let Err(error) = self.host.remove(world, name) else {
            return true;
        };
        self.problems.insert(name.to_owned(), Rejection::new(error));
        false
    }
}
