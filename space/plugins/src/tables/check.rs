//! Tries a game's table files against its plugins, before any world runs.

use std::collections::{BTreeMap, BTreeSet};

use evershard_protocol::{
    actors::{kind_of_plugin, map_of_kind},
    proto::store::{PluginRule, PluginRules},
};

use crate::prelude::*;

/// What [`check`] found.
#[derive(Default)]
pub struct CheckedTables {
    /// How many rows the file of each table that a plugin uses has, or `None` if it has no file.
    pub rows: BTreeMap<String, Option<usize>>,
    /// What is probably a mistake but stops nothing, a line each.
    pub warnings: Vec<String>,
}

/// The error names the file, and the row and column if one cell is at fault.
pub fn check(game: &GameSpec) -> Result<CheckedTables, Rejection> {
    let enabled = |spec: &PluginSpec| PluginRule {
        name: spec.name().to_owned(),
        enabled: true,
        ..PluginRule::default()
    };
    let (list, mut lists) = (game.maps.list(), BTreeSet::new());
    let maps = list.iter().filter(|row| lists.insert(&row.plugins));
    let mut setups = Vec::from_iter(maps.map(|row| (&row.name, PluginRules::default())));
    // A plugin that no map runs yet may be added later.
    if lists.iter().all(|it| it.is_some()) || game.catalog.iter().any(|spec| spec.optional) {
        let all = game.catalog.listed().map(enabled);
        setups.push((
            &list.start().name,
            all.fold(PluginRules::default(), with_rule),
        ));
    }
    let kinds = (game.catalog.iter()).filter_map(|spec| kind_of_plugin(spec.name()));
    let actors = BTreeSet::from_iter(kinds.map(map_of_kind));
    setups.extend(actors.iter().map(|map| (map, PluginRules::default())));
    let mut checked = CheckedTables::default();
    for (map, rules) in setups {
        let scratch = scratch_world(game, map, rules).map_err(Rejection::new)?;
        let mut problems = scratch.report().data.into_iter().map(|it| it.problem);
        if let Some(problem) = problems.find(|it| !it.is_empty()) {
            return Err(problem.into());
        }
        for TableInUse { version, rows, .. } in TablesInUse::iter(scratch.world()) {
            let count = (*version == TableVersion::File).then_some(rows.encoded.len());
            checked.rows.insert(rows.layout.name.clone(), count);
        }
    }
    let files = TableFiles::of(game).hashes().map(|(name, _)| name);
    let unused = files.filter(|name| !checked.rows.contains_key(*name));
    let unused = unused.map(|name| format!("tables/{name}.csv: no plugin uses this table"));
    checked.warnings = unused.collect();
    Ok(checked)
}
