//! Data tables: which version of each a world has. `docs/guides/tables.md` is the manual, and
//! `base/tables` reads them.

mod cache;
mod check;
mod choice;
mod listing;
#[cfg(feature = "testing")]
mod testing;

pub use check::{CheckedTables, check};
use evershard_protocol::proto::{placement::PluginReport, store::PluginRule};
use evershard_space::Routes;

use crate::prelude::*;

struct TableHooks;

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.add_hooks(&TableHooks);
    catalog.add_extension(cache::Cache::default());
    catalog.add_extension(Routes(|router, space| {
        router.on(space.bind(listing::files))
    }));
}

impl Hooks for TableHooks {
    fn follow_data(&self, world: &mut World, rules: &[&PluginRule]) -> Vec<PluginReport> {
        let (tables, reports) = choice::choose(world, rules).into_iter().unzip();
        TablesInUse::replace(world, tables);
        reports
    }
}
