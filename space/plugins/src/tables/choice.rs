//! Chooses a version for each table of a world.
//!
//! A table gets the stored version that its rule names, or without a rule, its file. If that does
//! not fit the running plugins or the other tables, it keeps the version that it has. Failing that
//! it gets its file, and last of all no rows. Each step back is reported as a problem.

use std::sync::Arc;

use bytes::Bytes;
use evershard_assets::AssetError;
use evershard_protocol::{
    proto::{placement::PluginReport, store::PluginRule},
    sources::table_source,
};
use tracing::warn;

use super::cache::Cache;
use crate::prelude::*;

/// All the tables that one world's clients get, as they are sent.
const MAX_SENT_BYTES: usize = 1 << 20;

struct Choice<'a> {
    table: &'a TableType,
    /// The versions still to try, with the next one last. The first has no rows, and always fits.
    candidates: Vec<(TableVersion, Bytes)>,
    in_use: Option<TableVersion>,
    problem: Option<String>,
}

/// An error, and the indices of the tables that have a part in it.
type Misfit = (AssetError, Vec<usize>);

pub(super) fn choose(world: &World, rules: &[&PluginRule]) -> Vec<(TableInUse, PluginReport)> {
    let info = world.resource::<WorldInfo>();
    let files = TableFiles::of(&info.game);
    let cache = info.game.catalog.extensions::<Cache>().next();
    let cache = cache.expect("it is registered with the hooks");
    let tables = world.resource::<Declarations>().iter::<TableType>();
    let mut choices = Vec::from_iter(tables.map(|it| Choice::new(world, it, rules, files)));
    let all_rows = loop {
        match read_all(cache, &choices) {
            Ok(all_rows) => break all_rows,
            Err((error, parties)) => {
                // The first of those that are most likely to blame.
                let culprit = (parties.into_iter().rev()).max_by_key(|&it| choices[it].suspicion());
                choices[culprit.expect("an error is about a table")].step_back(&error);
            }
        }
    };
    let finish = |(choice, rows): (Choice, Arc<Rows>)| {
        let (version, text) = choice.next().clone();
        let name = &rows.layout.name;
        if !info.is_scratch() && cache.is_first_use(name) {
            warn_unless_file(
                name,
                version,
                files.text(name).is_some_and(|it| *it != text),
            );
        }
        let report = PluginReport {
            name: table_source(name),
            version: version.to_string(),
            running: true,
            problem: (choice
                .problem
                .or_else(|| unknown_target(&rows.layout, &all_rows)))
            .unwrap_or_default(),
            ..PluginReport::default()
        };
        let table = TableInUse {
            version,
            text,
            rows,
            set_resource: choice.table.set_resource,
        };
        (table, report)
    };
    let chosen = choices.into_iter().zip(all_rows.iter().cloned());
    chosen.map(finish).collect()
}

fn read_all(cache: &Cache, choices: &[Choice]) -> Result<Vec<Arc<Rows>>, Misfit> {
    let read = |(index, choice): (usize, &Choice)| {
        let (version, text) = choice.next();
        (cache.rows(&choice.table.layout, *version, text)).map_err(|error| (error, vec![index]))
    };
    let all: Vec<_> = (choices.iter().enumerate().map(read)).collect::<Result<_, _>>()?;
    for (index, rows) in all.iter().enumerate() {
        for (other, target) in all.iter().enumerate() {
            (rows.check_references(target)).map_err(|error| (error, vec![index, other]))?;
        }
    }
    let is_sent =
        |&index: &usize| all[index].layout.rules.is_sent && !all[index].encoded.is_empty();
    let sent: Vec<_> = (0..all.len()).filter(is_sent).collect();
    let bytes: usize = sent.iter().map(|&index| all[index].frame.len()).sum();
    let largest = sent
        .iter()
        .map(|&it| &all[it])
        .max_by_key(|it| it.frame.len());
    if let Some(largest) = largest.filter(|_| bytes > MAX_SENT_BYTES) {
        let reason = format!(
            "the tables that are sent to clients come to {bytes} bytes, and the limit is {MAX_SENT_BYTES}"
        );
        return Err((AssetError::file(&largest.layout.file(), reason), sent));
    }
    Ok(all)
}

/// A reference that cannot be checked. The rows are kept, or one plugin's failure would empty
/// another's table.
fn unknown_target(layout: &Layout, all: &[Arc<Rows>]) -> Option<String> {
    let is_known = |table: &str| all.iter().any(|it| it.layout.name == table);
    let (field, table) = (layout.rules.references.iter()).find(|(_, table)| !is_known(table))?;
    let file = layout.file();
    Some(format!(
        "{file}, column {field}: it refers to the table `{table}`, which no running plugin uses"
    ))
}

/// Says at a process's first use of a table what someone who has deployed a file would not expect.
fn warn_unless_file(table: &str, version: TableVersion, file_differs: bool) {
    match version {
        TableVersion::Stored(version) if file_differs => warn!(
            table,
            version,
            "a stored version is used in place of the file that this process started with; \
             `ctl table rollback {table} file` goes back to that"
        ),
        TableVersion::None => warn!(table, "a table has no rows, for lack of a usable file"),
        _ => {}
    }
}

impl<'a> Choice<'a> {
    fn new(world: &World, table: &'a TableType, rules: &[&PluginRule], files: &TableFiles) -> Self {
        let name = &table.layout.name;
        let rule = rules
            .iter()
            .find(|it| it.enabled && it.name == table_source(name));
        let stored = rule.and_then(|rule| rule.source.clone());
        let stored = stored.map(|it| (TableVersion::Stored(it.version), it.text));
        let file = files.text(name).map(|it| (TableVersion::File, it.clone()));
        let none = (TableVersion::None, Bytes::new());
        let wanted = stored.or(file.clone()).unwrap_or(none.clone());
        let in_use = TablesInUse::get(world, name).map(|it| (it.version, it.text.clone()));
        let all = [Some(none), file, in_use.clone(), Some(wanted)];
        Self {
            table,
            candidates: all.into_iter().flatten().collect(),
            in_use: in_use.map(|(version, _)| version),
            problem: None,
        }
    }

    fn next(&self) -> &(TableVersion, Bytes) {
        self.candidates.last().expect("the first always fits")
    }

    /// A change is blamed before what has been working, and a stored version before a file.
    fn suspicion(&self) -> (bool, bool, bool) {
        let version = self.next().0;
        (
            version != TableVersion::None,
            Some(version) != self.in_use,
            version != TableVersion::File,
        )
    }

    fn step_back(&mut self, error: &AssetError) {
        let failed = self.next().0;
        self.candidates.retain(|(version, _)| *version != failed);
        self.problem.get_or_insert_with(|| match failed {
            // One that is only being tried has the number 0.
            TableVersion::Stored(version @ 1..) => {
                format!("version {version} does not fit: {error}")
            }
            _ => error.to_string(),
        });
    }
}
