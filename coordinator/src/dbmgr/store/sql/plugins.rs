//! The SQL table `scripts` holds every source, a data table's too.

use std::collections::BTreeMap;

use async_trait::async_trait;
use evershard_protocol::{ids::WorldId, proto::store::*};
use evershard_store::{Result, records::*, tables::PluginTables};

use super::rows::*;

/// A condition on a row named `script`. It reads the rules once, however many scripts there are.
const IS_IN_NO_RULE: &str = "(script.name, script.version) NOT IN
    (SELECT name, script_version FROM plugin_rules WHERE script_version IS NOT NULL)";

#[async_trait]
impl PluginTables for Box<dyn Session> {
    async fn rules_revision(&mut self) -> Result<u64> {
        let sql = "SELECT revision FROM rules_revision";
        self.number(sql, &[], "revision").await
    }

    async fn lock_rules(&mut self) -> Result<()> {
        let sql = "SELECT revision FROM rules_revision {lock}";
        self.execute(sql, &[]).await
    }

    async fn raise_rules_revision(&mut self) -> Result<()> {
        let sql = "UPDATE rules_revision SET revision = revision + 1";
        self.execute(sql, &[]).await
    }

    async fn plugin_rules(&mut self, scope: &RuleScope) -> Result<Vec<PluginRule>> {
        let sql = "SELECT name, enabled, problem, script_version FROM plugin_rules
                   WHERE map IN ('', ?) AND world IN (0, ?) ORDER BY map, world";
        let values = values![&scope.map, world_column(scope)];
        let found = self.run(sql, &values).await?;
        found.iter().map(plugin_rule).collect()
    }

    async fn all_plugin_rules(&mut self) -> Result<Vec<(RuleScope, PluginRule)>> {
        let sql = "SELECT map, world, name, enabled, problem, script_version FROM plugin_rules
                   ORDER BY map, world, name";
        let entry = |row: &Row| {
            let (map, world) = (row.text("map")?, WorldId::from_field(row.number("world")?));
            Ok((RuleScope { map, world }, plugin_rule(row)?))
        };
        self.run(sql, &[]).await?.iter().map(entry).collect()
    }

    async fn delete_plugin_rules(&mut self, scope: &RuleScope, name: Option<&str>) -> Result<()> {
        let sql = "DELETE FROM plugin_rules
                   WHERE ? IN ('', map) AND ? IN (0, world) AND name = coalesce(?, name)";
        let values = values![&scope.map, world_column(scope), name];
        self.execute(sql, &values).await
    }

    async fn delete_problem_rules(&mut self, world: &WorldRecord) -> Result<()> {
        let sql = "DELETE FROM plugin_rules WHERE map = ? AND world = ? AND problem <> ''";
        (self.execute(sql, &values![&world.key.map, world.id])).await
    }

    async fn inherit_plugin_rules(&mut self, world: &WorldRecord) -> Result<()> {
        let sql = "UPDATE plugin_rules SET world = ? WHERE map = ?
                   AND world IN (SELECT id FROM worlds WHERE NOT open AND map = ? AND instance = ?)";
        let InstanceKey { map, instance } = &world.key;
        (self.execute(sql, &values![world.id, map, map, instance])).await
    }

    async fn insert_plugin_rule(&mut self, scope: &RuleScope, rule: &PluginRule) -> Result<()> {
        let sql = "INSERT INTO plugin_rules (map, world, name, enabled, script_version, problem)
                   VALUES (?, ?, ?, ?, ?, ?)";
        let (map, world) = (&scope.map, world_column(scope));
        let version = rule.source.as_ref().map(|source| source.version);
        let values = values![map, world, &rule.name, rule.enabled, version, &rule.problem];
        self.execute(sql, &values).await?;
        let sql = "DELETE FROM unused_scripts WHERE name = ? AND version = ?";
        self.execute(sql, &values![&rule.name, version]).await
    }

    async fn latest_source_versions(&mut self) -> Result<BTreeMap<String, u32>> {
        let sql = "SELECT name, max(version) AS version FROM scripts GROUP BY name";
        let entry = |row: &Row| Ok((row.text("name")?, row.number("version")? as u32));
        self.run(sql, &[]).await?.iter().map(entry).collect()
    }

    async fn source_versions(&mut self, name: &str) -> Result<Vec<u32>> {
        let sql = "SELECT version AS id FROM scripts WHERE name = ? ORDER BY version";
        let versions = self.ids(sql, &values![name]).await?.into_iter();
        Ok(versions.map(|version| version as u32).collect())
    }

    async fn source(&mut self, name: &str, version: Option<u32>) -> Result<Option<Source>> {
        let sql = "SELECT version, source FROM scripts WHERE name = ?
                   AND version = coalesce(?, (SELECT max(version) FROM scripts WHERE name = ?))";
        let found = self.first(sql, &values![name, version, name]).await?;
        found.as_ref().map(source).transpose()
    }

    async fn insert_source(&mut self, name: &str, source: &Source) -> Result<()> {
        let sql = "INSERT INTO scripts (name, version, source) VALUES (?, ?, ?)";
        let text = String::from_utf8_lossy(&source.text);
        let values = values![name, source.version, &*text];
        self.execute(sql, &values).await
    }

    async fn note_unused_sources(&mut self, newest: u32, at: u64, limit: usize) -> Result<usize> {
        let sql = format!(
            "INSERT INTO unused_scripts (name, version, noted_at)
             SELECT script.name, script.version, ? FROM scripts AS script
             WHERE version <= (SELECT max(version) FROM scripts WHERE name = script.name) - ?
             AND {IS_IN_NO_RULE}
             AND (SELECT 1 FROM unused_scripts WHERE name = script.name AND version = script.version)
                 IS NULL
             LIMIT ? RETURNING version"
        );
        let values = values![at, newest, limit];
        Ok(self.run(&sql, &values).await?.len())
    }

    async fn delete_unused_sources(&mut self, before: u64, limit: usize) -> Result<usize> {
        let sql = format!(
            "SELECT name, version FROM unused_scripts AS script
             WHERE noted_at < ? AND {IS_IN_NO_RULE} LIMIT ?"
        );
        let due = self.run(&sql, &values![before, limit]).await?;
        for script in &due {
            let (name, version) = (script.text("name")?, script.number("version")?);
            let sql = "DELETE FROM scripts WHERE name = ? AND version = ?";
            self.execute(sql, &values![&name, version]).await?;
        }
        Ok(due.len())
    }
}

fn world_column(scope: &RuleScope) -> u64 {
    scope.world.map_or(0, |id| id.0)
}

fn source(row: &Row) -> Result<Source> {
    Ok(Source {
        version: row.number("version")? as u32,
        text: row.text("source")?.into(),
    })
}

fn plugin_rule(row: &Row) -> Result<PluginRule> {
    let version = row.number_or_null("script_version")?;
    Ok(PluginRule {
        name: row.text("name")?,
        enabled: row.flag("enabled")?,
        source: version.map(|version| Source {
            version: version as u32,
            ..Source::default()
        }),
        problem: row.text("problem")?,
    })
}
