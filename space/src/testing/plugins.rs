//! Changing a test world's plugins while it runs.

use evershard_protocol::proto::{
    placement::CheckPluginChange,
    store::{PluginRule, Script},
};

use super::TestWorld;
use crate::world::{Input, try_plugin_change, with_rule};

impl TestWorld {
    /// Does what `ctl plugin add` does, and ticks until the plugin has run.
    #[track_caller]
    pub fn add_plugin(&mut self, name: &str) -> Result<(), String> {
        let script = self
            .disk
            .rules
            .rules
            .iter()
            .find(|rule| rule.name == name)
            .and_then(|rule| rule.script.clone());
        self.change_plugin(
            PluginRule {
                name: name.into(),
                enabled: true,
                script,
                ..PluginRule::default()
            },
            false,
        )
    }

    /// Does what `ctl plugin remove` does, and ticks until the plugin has gone.
    #[track_caller]
    pub fn remove_plugin(&mut self, name: &str) -> Result<(), String> {
        self.change_plugin(self.removal(name), false)
    }

    /// As [`remove_plugin`](Self::remove_plugin), with `--force`.
    #[track_caller]
    pub fn force_remove_plugin(&mut self, name: &str) -> Result<(), String> {
        self.change_plugin(self.removal(name), true)
    }

    /// Does what `ctl plugin load` does with a Luau script, and ticks until it has run.
    /// A handler that fails is no error here: see [`script_failure`](Self::script_failure).
    #[track_caller]
    pub fn load_script(&mut self, name: &str, source: &str) -> Result<(), String> {
        let script = Some(Script {
            version: self.disk.rules.revision as u32 + 1,
            source: source.into(),
        });
        self.change_plugin(
            PluginRule {
                name: name.into(),
                enabled: true,
                script,
                ..PluginRule::default()
            },
            false,
        )
    }

    /// The names of the plugins that are running, in order.
    pub fn plugins(&self) -> Vec<String> {
        let running = self
            .hosted
            .report()
            .plugins
            .into_iter()
            .filter(|plugin| plugin.running);
        running.map(|plugin| plugin.name).collect()
    }

    /// What `ctl plugin list` shows as wrong with a plugin, if anything.
    pub fn plugin_problem(&self, name: &str) -> Option<String> {
        let mut plugins = self.hosted.report().plugins.into_iter();
        plugins
            .find(|plugin| plugin.name == name && !plugin.problem.is_empty())
            .map(|plugin| plugin.problem)
    }

    /// The latest failed call of a script's running version, starting with its file and line.
    pub fn script_failure(&self, name: &str) -> Option<String> {
        crate::scripting::last_failure(self.world(), name)
    }

    fn removal(&self, name: &str) -> PluginRule {
        let current = self.disk.rules.rules.iter().find(|rule| rule.name == name);
        PluginRule {
            name: name.into(),
            script: current.and_then(|rule| rule.script.clone()),
            ..PluginRule::default()
        }
    }

    #[track_caller]
    fn change_plugin(&mut self, rule: PluginRule, force: bool) -> Result<(), String> {
        let (name, epoch) = (rule.name.clone(), self.disk.epoch);
        self.request_plugin_change(rule, force)?;
        self.run_until(|world| world.hosted.rules_revision() >= world.disk.rules.revision);
        if self.disk.epoch != epoch {
            self.await_clients();
        }
        let of_handler = crate::scripting::start_problem(self.world(), &name);
        let problem = self.plugin_problem(&name);
        (problem.filter(|it| Some(it) != of_handler.as_ref())).map_or(Ok(()), Err)
    }

    pub(super) fn request_plugin_change(
        &mut self,
        rule: PluginRule,
        force: bool,
    ) -> Result<(), String> {
        let check = CheckPluginChange {
            map: self.map.clone(),
            current: Some(self.disk.rules.clone()),
            change: Some(rule.clone()),
            populated: self.hosted.report().players > 0,
            force,
            tick: false,
        };
        try_plugin_change(&self.game_spec, check)?;
        self.disk.rules = with_rule(std::mem::take(&mut self.disk.rules), rule);
        self.inbox.push(Input::Rules(self.disk.rules.clone()));
        Ok(())
    }
}
