use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use evershard_protocol::proto::store::{PluginRule, Script};

use super::rows::Rows;
use crate::{Result, records::*, tables::PluginTables};

#[async_trait]
impl PluginTables for Rows {
    async fn rules_revision(&mut self) -> Result<u64> {
        Ok(self.counters.get("rules").copied().unwrap_or(0))
    }

    async fn lock_rules(&mut self) -> Result<()> {
        Ok(())
    }

    async fn raise_rules_revision(&mut self) -> Result<()> {
        self.raise("rules");
        Ok(())
    }

    async fn plugin_rules(&mut self, scope: &RuleScope) -> Result<Vec<PluginRule>> {
        let all = self.plugin_rules.iter();
        let applying = all.filter(|((wider, _), _)| wider.contains(scope));
        Ok(applying.map(|(_, rule)| rule.clone()).collect())
    }

    async fn all_plugin_rules(&mut self) -> Result<Vec<(RuleScope, PluginRule)>> {
        let all = self.plugin_rules.iter().map(|((scope, _), rule)| {
            let mut rule = rule.clone();
            rule.script.iter_mut().for_each(|it| it.source.clear());
            (scope.clone(), rule)
        });
        Ok(all.collect())
    }

    async fn delete_plugin_rules(&mut self, scope: &RuleScope, name: Option<&str>) -> Result<()> {
        self.plugin_rules.delete_where(|(within, plugin), _| {
            scope.contains(within) && name.is_none_or(|name| name == plugin)
        });
        Ok(())
    }

    async fn delete_problem_rules(&mut self, world: &WorldRecord) -> Result<()> {
        (self.plugin_rules)
            .delete_where(|(scope, _), it| scope.world == Some(world.id) && !it.problem.is_empty());
        Ok(())
    }

    async fn inherit_plugin_rules(&mut self, world: &WorldRecord) -> Result<()> {
        let inherited = self.plugin_rules.delete_where(|(scope, _), _| {
            let owner = scope.world.and_then(|id| self.worlds.get(&id));
            owner.is_some_and(|owner| !owner.open && owner.key == world.key)
        });
        for ((_, name), rule) in inherited {
            (self.plugin_rules).set((RuleScope::of_world(world), name), Some(rule));
        }
        Ok(())
    }

    async fn insert_plugin_rule(&mut self, scope: &RuleScope, rule: &PluginRule) -> Result<()> {
        let key = (scope.clone(), rule.name.clone());
        self.plugin_rules.set(key, Some(rule.clone()));
        if let Some(script) = &rule.script {
            let key = (rule.name.clone(), script.version);
            self.unused_scripts.set(key, None);
        }
        Ok(())
    }

    async fn latest_script_versions(&mut self) -> Result<BTreeMap<String, u32>> {
        let mut latest = BTreeMap::new();
        latest.extend(self.scripts.keys().cloned());
        Ok(latest)
    }

    async fn script_versions(&mut self, name: &str) -> Result<Vec<u32>> {
        let versions = (name.to_owned(), 0)..=(name.to_owned(), u32::MAX);
        let scripts = self.scripts.range(versions);
        Ok(scripts.map(|(_, script)| script.version).collect())
    }

    async fn script(&mut self, name: &str, version: Option<u32>) -> Result<Option<Script>> {
        let version = version.or(self.script_versions(name).await?.pop());
        let key = version.map(|version| (name.to_owned(), version));
        Ok(key.and_then(|key| self.scripts.get(&key)).cloned())
    }

    async fn insert_script(&mut self, name: &str, script: &Script) -> Result<()> {
        let key = (name.to_owned(), script.version);
        self.scripts.set(key, Some(script.clone()));
        Ok(())
    }

    async fn note_unused_scripts(&mut self, newest: u32, at: u64, limit: usize) -> Result<usize> {
        let (latest, in_use) = (self.latest_script_versions().await?, self.scripts_in_use());
        let old = (self.scripts.keys()).filter(|key| latest[&key.0] - key.1 >= newest);
        let unused = old.filter(|key| !in_use.contains(key));
        let noted = unused.filter(|&key| self.unused_scripts.insert_new(key.clone(), at));
        Ok(noted.take(limit).count())
    }

    async fn delete_unused_scripts(&mut self, before: u64, limit: usize) -> Result<usize> {
        let in_use = self.scripts_in_use();
        let is_due = |key: &_, at: &u64| *at < before && !in_use.contains(key);
        let due = self.unused_scripts.delete_first(limit, is_due);
        for (key, _) in &due {
            self.scripts.set(key.clone(), None);
        }
        Ok(due.len())
    }
}

impl Rows {
    fn scripts_in_use(&self) -> BTreeSet<(String, u32)> {
        let named = |rule: &PluginRule| Some((rule.name.clone(), rule.script.as_ref()?.version));
        self.plugin_rules.values().filter_map(named).collect()
    }
}
