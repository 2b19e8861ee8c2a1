//! Scratch worlds, which show what a game's plugins declare, whether or not they run anywhere.

use evershard_kernel::prelude::*;
use evershard_protocol::{
    actors::{kind_of_plugin, map_of_kind},
    proto::store::{PluginRule, PluginRules},
};
use prost_reflect::MessageDescriptor;

use super::descriptors;

/// Builds each plugin with those that it needs and no others, since two may exclude each other.
/// Then it builds all at once, for one that relies on another without saying so.
pub(crate) fn every_plugin(game: &GameSpec, map: &str) -> impl Iterator<Item = HostedWorld> {
    let everything: Vec<_> = game.catalog.iter().map(PluginSpec::name).collect();
    let each = (everything.iter()).map(|name| with_needs(&game.catalog, name));
    let sets: Vec<_> = each.chain([everything.clone()]).collect();
    sets.into_iter().filter_map(move |running| {
        let rules = everything.iter().map(|name| PluginRule {
            name: (*name).to_owned(),
            enabled: running.contains(name),
            ..PluginRule::default()
        });
        scratch_world(game, map, rules.fold(PluginRules::default(), with_rule)).ok()
    })
}

/// A message of the game's .proto files, by its full name. The answer does not depend on what this
/// process has run so far.
pub(crate) fn compiled_message(game: &GameSpec, full_name: &str) -> Option<MessageDescriptor> {
    // Scripts call this, so none is built for it.
    let rules = game.catalog.iter().map(|it| PluginRule {
        name: it.name().to_owned(),
        enabled: it.source_hash == 0,
        ..PluginRule::default()
    });
    let rules = rules.fold(PluginRules::default(), with_rule);
    let kinds = game
        .catalog
        .iter()
        .filter_map(|it| kind_of_plugin(it.name()));
    let maps = [game.maps.list().start().name.clone()];
    let mut maps = maps.into_iter().chain(kinds.map(map_of_kind));
    descriptors::named(full_name).or_else(|| {
        maps.find_map(|map| {
            scratch_world(game, &map, rules.clone()).ok();
            descriptors::named(full_name)
        })
    })
}

fn with_needs<'a>(catalog: &'a Catalog, plugin: &'a str) -> Vec<&'a str> {
    let (mut found, mut open) = (Vec::new(), vec![plugin]);
    while let Some(name) = open.pop() {
        if let Some(spec) = catalog.get(name).filter(|_| !found.contains(&name)) {
            found.push(name);
            open.extend(spec.needs.iter().map(String::as_str));
        }
    }
    found
}
