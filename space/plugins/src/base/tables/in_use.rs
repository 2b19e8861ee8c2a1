//! The tables that one world has.

use std::{collections::BTreeMap, fmt, sync::Arc};

use bevy_ecs::prelude::*;
use bytes::Bytes;
use evershard_kernel::batches::Address;

use super::Rows;

/// Replaces the resource through which Rust reads a table, or removes it.
pub(super) type SetResource = fn(&mut World, Option<Arc<Rows>>);

/// Where a table's text came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TableVersion {
    Stored(u32),
    File,
    /// It has no text, and so no rows.
    None,
}

#[derive(Clone)]
pub(crate) struct TableInUse {
    pub version: TableVersion,
    pub text: Bytes,
    pub rows: Arc<Rows>,
    pub set_resource: Option<SetResource>,
}

/// Only a world whose plugins use a table has this.
#[derive(Resource, Default)]
pub(crate) struct TablesInUse {
    /// By name, each with the generation in which it last changed.
    pub(super) all: BTreeMap<String, (TableInUse, u64)>,
    pub(super) generation: u64,
    /// By the index of a connection: its attachment, and the generation that it has been sent.
    pub(super) sent: Vec<Option<(Address, u64)>>,
    /// The generations of the tables and of the connections when every client was up to date.
    pub(super) all_sent: (u64, u64),
}

impl TablesInUse {
    pub fn get<'a>(world: &'a World, name: &str) -> Option<&'a TableInUse> {
        Some(&world.get_resource::<Self>()?.all.get(name)?.0)
    }

    /// In the order of their names.
    pub fn iter(world: &World) -> impl Iterator<Item = &TableInUse> {
        let own = world.get_resource::<Self>().into_iter();
        own.flat_map(|it| it.all.values()).map(|(table, _)| table)
    }

    /// Makes these the world's tables. One whose rows stay does not count as changed.
    pub fn replace(world: &mut World, tables: Vec<TableInUse>) {
        if tables.is_empty() && !world.contains_resource::<Self>() {
            return;
        }
        let mut own = std::mem::take(&mut *world.get_resource_or_init::<Self>());
        let mut former = std::mem::take(&mut own.all);
        own.generation += 1;
        for table in tables {
            let name = table.rows.layout.name.clone();
            let is_same = |(old, _): &(TableInUse, u64)| Arc::ptr_eq(&old.rows, &table.rows);
            let kept = former.get(&name).is_some_and(is_same);
            let kept = kept.then(|| former.remove(&name)).flatten();
            (own.all).insert(name, (table, kept.map_or(own.generation, |it| it.1)));
        }
        // First, since another table may have taken over the row type.
        for set in former.values().filter_map(|(old, _)| old.set_resource) {
            set(world, None);
        }
        for (table, _) in own.all.values().filter(|it| it.1 == own.generation) {
            (table.set_resource.iter()).for_each(|set| set(world, Some(table.rows.clone())));
        }
        *world.resource_mut::<Self>() = own;
    }
}

impl fmt::Display for TableVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stored(version) => version.fmt(f),
            Self::File => f.write_str("file"),
            Self::None => f.write_str("none"),
        }
    }
}
