//! Changing a test world's plugins while it runs.

use evershard_protocol::{
    actors::{kind_of_plugin, map_of_kind},
    proto::{
        placement::CheckPluginChange,
        store::{PluginRule, Source},
    },
};

use super::TestWorld;
use crate::prelude::*;

impl TestWorld {
    /// Does what `ctl plugin add` does, and ticks until the plugin has run.
    #[track_caller]
    pub fn add_plugin(&mut self, name: &str) -> Result<(), String> {
        self.change_plugin(self.rule(name, true), false)
    }

    /// Does what `ctl plugin remove` does, and ticks until the plugin has gone.
    #[track_caller]
    pub fn remove_plugin(&mut self, name: &str) -> Result<(), String> {
        self.change_plugin(self.rule(name, false), false)
    }

    /// As [`remove_plugin`](Self::remove_plugin), with `--force`.
    #[track_caller]
    pub fn force_remove_plugin(&mut self, name: &str) -> Result<(), String> {
        self.change_plugin(self.rule(name, false), true)
    }

    /// The names of the plugins that are running, in order.
    pub fn plugins(&self) -> Vec<String> {
        let listed = self.hosted.running_plugins().filter(|&name| name != CORE);
        listed.map(String::from).collect()
    }

    /// What `ctl plugin list` shows as wrong with a plugin, if anything.
    pub fn plugin_problem(&self, name: &str) -> Option<String> {
        let mut plugins = self.hosted.report().plugins.into_iter();
        Some(plugins.find(|it| it.name == name)?.problem).filter(|it| !it.is_empty())
    }

    /// A rule that keeps a stored plugin's version.
    pub(crate) fn rule(&self, name: &str, enabled: bool) -> PluginRule {
        let current = self.store.rules.rules.iter().find(|rule| rule.name == name);
        PluginRule {
            name: name.into(),
            enabled,
            source: current.and_then(|rule| rule.source.clone()),
            problem: String::new(),
        }
    }

    /// Stores a new version of a source, and ticks until the world has it.
    #[track_caller]
    pub(crate) fn load_source(&mut self, name: &str, text: &str) -> Result<(), String> {
        let (version, text) = (self.store.rules.revision as u32 + 1, text.to_owned().into());
        let mut rule = self.rule(name, true);
        rule.source = Some(Source { version, text });
        self.change_plugin(rule, false)
    }

    pub(super) fn store_rule(&mut self, rule: PluginRule) {
        self.store.rules = with_rule(self.store.rules.clone(), rule);
    }

    #[track_caller]
    pub(crate) fn change_plugin(&mut self, rule: PluginRule, force: bool) -> Result<(), String> {
        let (name, epoch) = (rule.name.clone(), self.hosted.info().row.epoch);
        self.request_plugin_change(rule, force)?;
        self.run_until(|it| it.hosted.report().rules_revision >= it.store.rules.revision);
        if self.hosted.info().row.epoch != epoch {
            self.await_clients();
        }
        let start_problem = PluginHealth::of(self.world(), &name).start_problem;
        let problem = self.plugin_problem(&name);
        (problem.filter(|it| Some(it) != start_problem.as_ref())).map_or(Ok(()), Err)
    }

    pub(super) fn request_plugin_change(
        &mut self,
        rule: PluginRule,
        force: bool,
    ) -> Result<(), Rejection> {
        let check = CheckPluginChange {
            map: kind_of_plugin(&rule.name).map_or_else(|| self.map.clone(), map_of_kind),
            current: Some(self.store.rules.clone()),
            change: Some(rule.clone()),
            populated: self.hosted.report().players > 0,
            force,
            tick: false,
        };
        if !try_plugin_change(&self.game, check)? {
            return Err(format!("no plugin that runs uses `{}`", rule.name).into());
        }
        self.store_rule(rule);
        for world in self.world_ids() {
            self.post(world, Input::Rules(self.store.rules.clone()));
        }
        Ok(())
    }
}
