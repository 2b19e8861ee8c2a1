//! Finds the messages of a game, for which `sdk` writes code.

use std::collections::BTreeSet;

use evershard_kernel::prelude::*;
use evershard_protocol::proto::store::{PluginRule, PluginRules};
use prost_reflect::DescriptorPool;

use super::{RpcType, descriptors, registry};

/// All files that the game's plugins use a type of, and the components and RPCs that its scripts
/// define. The error is why a world of it would not load.
pub fn message_types(game: &GameSpec) -> Result<Vec<DescriptorPool>, String> {
    let (list, mut seen) = (game.maps.list(), BTreeSet::new());
    let maps = list.iter().filter(|row| seen.insert(&row.plugins));
    let worlds = maps.map(|row| scratch_world(game, &row.name, PluginRules::default()));
    let mut worlds = (worlds.collect::<Result<Vec<_>, _>>()).map_err(|error| error.to_string())?;
    // A plugin that no map runs yet may be added later. Some exclude each other, so a world is
    // tried with all of them, and then with each.
    let enabled = |spec: &PluginSpec| PluginRule {
        name: spec.name().to_owned(),
        enabled: true,
        ..PluginRule::default()
    };
    let all = Vec::from_iter(game.catalog.listed().map(enabled));
    let load = |rules: &[PluginRule]| {
        let rules = rules
            .iter()
            .cloned()
            .fold(PluginRules::default(), with_rule);
        scratch_world(game, &list.start().name, rules).ok()
    };
    match load(&all) {
        Some(world) => worlds.push(world),
        None => worlds.extend(all.chunks(1).filter_map(load)),
    }
    let mut pools = descriptors::all_pools();
    for world in worlds.iter().map(|hosted| hosted.world()) {
        let editors = registry::all(world).filter_map(|it| it.editor.as_ref());
        let rpcs = world.resource::<Declarations>().iter::<RpcType>();
        let rpcs = rpcs.flat_map(|rpc| rpc.reply.iter().chain([&rpc.descriptor]));
        let declared = editors.map(|editor| &editor.descriptor).chain(rpcs);
        let scripted = declared.filter(|it| it.package_name().starts_with("luau."));
        pools.extend(scripted.map(|it| it.parent_pool().clone()));
    }
    Ok(pools)
}
