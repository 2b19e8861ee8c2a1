use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use evershard_protocol::proto::store::{PluginRule, Source};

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
        let all = self.plugin_rules.iter();
        let all = all.map(|((scope, _), rule)| (scope.clone(), rule.clone()));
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
        let mut kept = rule.clone();
        kept.source
            .iter_mut()
            .for_each(|it| it.text = Default::default());
        self.plugin_rules.set(key, Some(kept));
        if let Some(source) = &rule.source {
            let key = (rule.name.clone(), source.version);
            self.unused_sources.set(key, None);
        }
        Ok(())
    }

    async fn latest_source_versions(&mut self) -> Result<BTreeMap<String, u32>> {
        let mut latest = BTreeMap::new();
        latest.extend(self.sources.keys().cloned());
        Ok(latest)
    }

    async fn source_versions(&mut self, name: &str) -> Result<Vec<u32>> {
        let versions = (name.to_owned(), 0)..=(name.to_owned(), u32::MAX);
        let sources = self.sources.range(versions);
        Ok(sources.map(|(_, source)| source.version).collect())
    }

    async fn source(&mut self, name: &str, version: Option<u32>) -> Result<Option<Source>> {
        let version = version.or(self.source_versions(name).await?.pop());
        let key = version.map(|version| (name.to_owned(), version));
        Ok(key.and_then(|key| self.sources.get(&key)).cloned())
    }

    async fn insert_source(&mut self, name: &str, source: &Source) -> Result<()> {
        let key = (name.to_owned(), source.version);
        self.sources.set(key, Some(source.clone()));
        Ok(())
    }

    async fn note_unused_sources(&mut self, newest: u32, at: u64, limit: usize) -> Result<usize> {
        let (latest, in_use) = (self.latest_source_versions().await?, self.sources_in_use());
        let old = (self.sources.keys()).filter(|key| latest[&key.0] - key.1 >= newest);
        let unused = old.filter(|key| !in_use.contains(key));
        let noted = unused.filter(|&key| self.unused_sources.insert_new(key.clone(), at));
        Ok(noted.take(limit).count())
    }

    async fn delete_unused_sources(&mut self, before: u64, limit: usize) -> Result<usize> {
        let in_use = self.sources_in_use();
        let is_due = |key: &_, at: &u64| *at < before && !in_use.contains(key);
        let due = self.unused_sources.delete_first(limit, is_due);
        for (key, _) in &due {
            self.sources.set(key.clone(), None);
        }
        Ok(due.len())
    }
}

impl Rows {
    fn sources_in_use(&self) -> BTreeSet<(String, u32)> {
        let named = |rule: &PluginRule| Some((rule.name.clone(), rule.source.as_ref()?.version));
        self.plugin_rules.values().filter_map(named).collect()
    }
}
