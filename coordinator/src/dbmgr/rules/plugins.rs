//! Which plugins run where, and the versions of scripts.

use std::collections::{BTreeMap, BTreeSet};

use evershard_shared::{ids::WorldId, proto::store::*};

use crate::dbmgr::store::{
    StoreError, Transaction,
    records::{RuleScope, WorldFilter},
};

/// This many of a script's newest versions are never deleted, and are listed with their sources.
pub const KEPT_VERSIONS: u32 = 20;

#[derive(Debug, thiserror::Error)]
pub enum RuleError {
    #[error("a plugin rule needs a name")]
    Unnamed,
    #[error("there is no open world {0}")]
    NoSuchWorld(WorldId),
    #[error("the script {0:?} has no version {1}")]
    NoSuchVersion(String, u32),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub async fn read(
    tx: &mut dyn Transaction,
    request: ReadPluginRules,
) -> Result<PluginRules, RuleError> {
    let scope = resolve(tx, request.scope.unwrap_or_default()).await?;
    Ok(applying(tx, &scope).await?)
}

pub async fn write(
    tx: &mut dyn Transaction,
    request: WritePluginRule,
) -> Result<PluginRules, RuleError> {
    let rule = request.rule.filter(|rule| !rule.name.is_empty());
    let mut rule = rule.ok_or(RuleError::Unnamed)?;
    let scope = request.scope.unwrap_or_default();
    if let Some(world) = WorldId::from_field(scope.world) {
        // So that it cannot close meanwhile, and leave the rule behind.
        tx.lock_world(world).await?;
    }
    let scope = resolve(tx, scope).await?;
    tx.raise_rules_revision().await?;
    if let Some(script) = rule.script.take() {
        rule.script = Some(stored(tx, &rule.name, script).await?);
    }
    tx.delete_plugin_rules(&scope, Some(&rule.name)).await?;
    tx.insert_plugin_rule(&scope, &rule).await?;
    Ok(applying(tx, &scope).await?)
}

pub async fn list_scripts(tx: &mut dyn Transaction, _: ListScripts) -> Result<Scripts, StoreError> {
    let latest = tx.latest_script_versions().await?;
    Ok(Scripts { latest })
}

pub async fn list_script_versions(
    tx: &mut dyn Transaction,
    request: ListScriptVersions,
) -> Result<ScriptVersions, StoreError> {
    let mut earlier = match request.version {
        0 => tx.script_versions(&request.name).await?,
        version => vec![version],
    };
    let mut scripts = Vec::new();
    for version in earlier.split_off(earlier.len().saturating_sub(KEPT_VERSIONS as usize)) {
        scripts.extend(tx.script(&request.name, Some(version)).await?);
    }
    Ok(ScriptVersions { scripts, earlier })
}

/// For each name, the rule of the narrowest scope that has one.
pub async fn applying(
    tx: &mut dyn Transaction,
    scope: &RuleScope,
) -> Result<PluginRules, StoreError> {
    // The revision first: rules that look older than they are get sent again, which is harmless.
    let revision = tx.rules_revision().await?;
    let mut narrowest = BTreeMap::new();
    for rule in tx.plugin_rules(scope).await? {
        narrowest.insert(rule.name.clone(), rule);
    }
    let rules = narrowest.into_values().collect();
    Ok(PluginRules { revision, rules })
}

async fn resolve(tx: &mut dyn Transaction, scope: Scope) -> Result<RuleScope, RuleError> {
    let Some(id) = WorldId::from_field(scope.world) else {
        return Ok(RuleScope {
            map: scope.map,
            world: None,
        });
    };
    let one = BTreeSet::from([id]);
    let open = tx.open_worlds(WorldFilter::Among(&one)).await?;
    let scope = open.get(&id).map(RuleScope::of_world);
    scope.ok_or(RuleError::NoSuchWorld(id))
}

/// The stored version that `script` stands for, which is added if it is new.
async fn stored(tx: &mut dyn Transaction, name: &str, script: Script) -> Result<Script, RuleError> {
    if script.version != 0 {
        let stored = tx.script(name, Some(script.version)).await?;
        return stored.ok_or_else(|| RuleError::NoSuchVersion(name.to_owned(), script.version));
    }
    let version = match tx.script(name, None).await? {
        Some(latest) if latest.source == script.source => return Ok(latest),
        Some(latest) => latest.version + 1,
        None => 1,
    };
    let script = Script { version, ..script };
    tx.insert_script(name, &script).await?;
    Ok(script)
}
