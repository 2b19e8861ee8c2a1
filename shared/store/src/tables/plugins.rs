use std::collections::BTreeMap;

use async_trait::async_trait;
use evershard_protocol::proto::store::{PluginRule, Source};

use crate::{Result, records::*};

/// Plugin rules, and the versions of sources.
#[async_trait]
pub trait PluginTables: Send {
    /// The revision of the plugin rules.
    async fn rules_revision(&mut self) -> Result<u64>;
    /// Locks the revision, and with it the rules and the sources.
    async fn lock_rules(&mut self) -> Result<()>;
    /// Locks the revision and adds one to it.
    async fn raise_rules_revision(&mut self) -> Result<()>;
    /// The rules of `scope` and of the scopes that contain it, widest first. No rule that is
    /// read has its source's text.
    async fn plugin_rules(&mut self, scope: &RuleScope) -> Result<Vec<PluginRule>>;
    /// Every rule, in the order of their scopes.
    async fn all_plugin_rules(&mut self) -> Result<Vec<(RuleScope, PluginRule)>>;
    /// Deletes one plugin's rules, or every plugin's, in `scope` and the scopes within it.
    async fn delete_plugin_rules(&mut self, scope: &RuleScope, name: Option<&str>) -> Result<()>;
    /// Deletes those of a world's own rules that have a `problem`.
    async fn delete_problem_rules(&mut self, world: &WorldRecord) -> Result<()>;
    /// Gives a world the rules of the closed worlds with its key.
    async fn inherit_plugin_rules(&mut self, world: &WorldRecord) -> Result<()>;
    /// Adds a rule. Its source, if it has one, is stored already, and is no longer noted as unused.
    async fn insert_plugin_rule(&mut self, scope: &RuleScope, rule: &PluginRule) -> Result<()>;

    /// Each source's latest version, by name.
    async fn latest_source_versions(&mut self) -> Result<BTreeMap<String, u32>>;
    /// The numbers of a source's versions, oldest first.
    async fn source_versions(&mut self, name: &str) -> Result<Vec<u32>>;
    /// One version of a source, or the latest.
    async fn source(&mut self, name: &str, version: Option<u32>) -> Result<Option<Source>>;
    /// Adds a version of a source.
    async fn insert_source(&mut self, name: &str, source: &Source) -> Result<()>;
    /// Notes up to `limit` versions that no rule names as unused, and says how many. The `newest`
    /// versions of each source are never noted.
    async fn note_unused_sources(&mut self, newest: u32, at: u64, limit: usize) -> Result<usize>;
    /// Deletes up to `limit` versions that were noted before a time and that no rule names, and
    /// says how many.
    async fn delete_unused_sources(&mut self, before: u64, limit: usize) -> Result<usize>;
}
