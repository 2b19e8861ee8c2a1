//! Which plugins run where, and the versions of sources: the texts of scripts and tables.

use std::collections::{BTreeMap, BTreeSet};

use evershard_protocol::{
    ids::WorldId,
    proto::{node::Done, store::*},
};

use crate::{RuleError, StoreError, Tables, records::*};

/// This many of a source's newest versions are never deleted.
pub const KEPT_VERSIONS: u32 = 20;

pub async fn read(tx: &mut dyn Tables, request: ReadPluginRules) -> Result<PluginRules, RuleError> {
    let scope = resolve(tx, request.scope).await?;
    Ok(applying(tx, &scope).await?)
}

pub async fn write(
    tx: &mut dyn Tables,
    request: WritePluginRule,
) -> Result<PluginRules, RuleError> {
    let rule = request.rule.filter(|rule| !rule.name.is_empty());
    let mut rule = rule.ok_or(RuleError::Unnamed)?;
    let scope = begin_change(tx, request.scope).await?;
    if let Some(source) = rule.source.take() {
        rule.source = Some(stored(tx, &rule.name, source).await?);
    }
    tx.delete_plugin_rules(&scope, Some(&rule.name)).await?;
    tx.insert_plugin_rule(&scope, &rule).await?;
    Ok(applying(tx, &scope).await?)
}

pub async fn list(tx: &mut dyn Tables, request: ListPluginRules) -> Result<ScopedRules, RuleError> {
    let scope = resolve(tx, request.scope).await?;
    let related = related(tx, &scope).await?;
    let names: BTreeSet<_> = related.iter().map(|(_, rule)| &rule.name).collect();
    let in_use = |name: &String| Some((name.clone(), version_in_use(&related, &scope, name)?));
    let versions_in_use = names.into_iter().filter_map(in_use).collect();
    let rules = (related.into_iter()).map(|(RuleScope { map, world }, rule)| ScopedRule {
        scope: Some(Scope {
            map,
            world: world.map_or(0, |world| world.0),
        }),
        rule: Some(rule),
    });
    Ok(ScopedRules {
        rules: rules.collect(),
        versions_in_use,
    })
}

pub async fn roll_back(tx: &mut dyn Tables, request: RollBackSource) -> Result<Done, RuleError> {
    let (scope, name) = (begin_change(tx, request.scope).await?, request.name);
    let source = existing(tx, &name, request.version).await?;
    let rolled_back = PluginRule {
        name: name.clone(),
        enabled: true,
        source: Some(source),
        problem: String::new(),
    };

    let mut related = related(tx, &scope).await?;
    related.retain(|(_, rule)| rule.name == name);
    let in_use = version_in_use(&related, &scope, &name);
    let mut rules = BTreeMap::new();
    let mut is_wanted_within = false;
    for (within, rule) in related.iter().filter(|(it, _)| scope.contains(it)) {
        is_wanted_within |= is_wanted(rule);
        let mut rule = rule.clone();
        if is_wanted(&rule) && (!rule.enabled || version(&rule) == in_use) {
            rule = rolled_back.clone();
        }
        rules.insert(within.clone(), rule);
    }
    // A source that only narrower scopes run does not start anywhere else.
    if !is_wanted_within || deciding(&related, &scope, &name).is_some_and(is_wanted) {
        rules.insert(scope.clone(), rolled_back);
    }
    tx.delete_plugin_rules(&scope, Some(&name)).await?;
    for (within, rule) in &rules {
        tx.insert_plugin_rule(within, rule).await?;
    }
    Ok(Done {})
}

/// The rules of `scope`, and of the scopes that are wider or narrower, widest first.
async fn related(
    tx: &mut dyn Tables,
    scope: &RuleScope,
) -> Result<Vec<(RuleScope, PluginRule)>, StoreError> {
    let mut rules = tx.all_plugin_rules().await?;
    rules.retain(|(other, _)| other.contains(scope) || scope.contains(other));
    Ok(rules)
}

/// The rule that applies in `scope` itself.
fn deciding<'a>(
    related: &'a [(RuleScope, PluginRule)],
    scope: &RuleScope,
    name: &str,
) -> Option<&'a PluginRule> {
    let applies =
        |(wider, rule): &&(RuleScope, PluginRule)| rule.name == name && wider.contains(scope);
    related.iter().rfind(applies).map(|(_, rule)| rule)
}

/// The scope's own version; or if only narrower scopes want the source, the highest of theirs.
fn version_in_use(
    related: &[(RuleScope, PluginRule)],
    scope: &RuleScope,
    name: &str,
) -> Option<u32> {
    let own = deciding(related, scope, name);
    let within = (related.iter()).filter(|(it, rule)| rule.name == name && scope.contains(it));
    let wanted_within = within.map(|(_, rule)| rule).filter(|rule| is_wanted(rule));
    (own.filter(|rule| is_wanted(rule)).and_then(version))
        .or_else(|| wanted_within.filter_map(version).max())
        .or_else(|| own.and_then(version))
}

/// Whether the operator wants the plugin on. A space may have switched it off after a problem.
fn is_wanted(rule: &PluginRule) -> bool {
    rule.enabled || !rule.problem.is_empty()
}

fn version(rule: &PluginRule) -> Option<u32> {
    rule.source.as_ref().map(|source| source.version)
}

pub async fn list_sources(tx: &mut dyn Tables, _: ListSources) -> Result<Sources, StoreError> {
    let latest = tx.latest_source_versions().await?;
    Ok(Sources { latest })
}

pub async fn list_source_versions(
    tx: &mut dyn Tables,
    request: ListSourceVersions,
) -> Result<SourceVersions, StoreError> {
    let versions = tx.source_versions(&request.name).await?;
    Ok(SourceVersions { versions })
}

pub async fn read_source(tx: &mut dyn Tables, request: ReadSource) -> Result<Source, RuleError> {
    existing(tx, &request.name, request.version).await
}

async fn existing(tx: &mut dyn Tables, name: &str, version: u32) -> Result<Source, RuleError> {
    let source = tx.source(name, Some(version)).await?;
    source.ok_or_else(|| RuleError::NoSuchVersion(name.to_owned(), version))
}

/// For each name, the rule of the narrowest scope that has one.
pub async fn applying(tx: &mut dyn Tables, scope: &RuleScope) -> Result<PluginRules, StoreError> {
    // The revision first: rules that look older than they are get sent again, which is harmless.
    let revision = tx.rules_revision().await?;
    let mut narrowest = BTreeMap::new();
    for rule in tx.plugin_rules(scope).await? {
        narrowest.insert(rule.name.clone(), rule);
    }
    let rules = narrowest.into_values().collect();
    Ok(PluginRules { revision, rules })
}

/// Locks the rules and raises their revision.
async fn begin_change(tx: &mut dyn Tables, scope: Option<Scope>) -> Result<RuleScope, RuleError> {
    if let Some(world) = scope.as_ref().and_then(|it| WorldId::from_field(it.world)) {
        // So that it cannot close meanwhile, and leave the rule behind.
        tx.lock_world(world).await?;
    }
    let scope = resolve(tx, scope).await?;
    tx.raise_rules_revision().await?;
    Ok(scope)
}

async fn resolve(tx: &mut dyn Tables, scope: Option<Scope>) -> Result<RuleScope, RuleError> {
    let Scope { world, map } = scope.unwrap_or_default();
    let Some(id) = WorldId::from_field(world) else {
        return Ok(RuleScope { map, world: None });
    };
    let scope = tx.open_world(id).await?.map(|it| RuleScope::of_world(&it));
    scope.ok_or(RuleError::NoSuchWorld(id))
}

/// The stored version that `source` stands for, which is added if it is new.
async fn stored(tx: &mut dyn Tables, name: &str, source: Source) -> Result<Source, RuleError> {
    if source.version != 0 {
        return existing(tx, name, source.version).await;
    }
    let version = match tx.source(name, None).await? {
        Some(latest) if latest.text == source.text => return Ok(latest),
        Some(latest) => latest.version + 1,
        None => 1,
    };
    let source = Source { version, ..source };
    tx.insert_source(name, &source).await?;
    Ok(source)
}
