//! The data tables that a client has been sent.

use std::collections::BTreeMap;

use prost::Name;
use serde_json::Value;

use super::{Schema, WireError};
use crate::proto::world::{self, Table};

/// The tables that the game sends to clients. They arrive just after a view begins.
#[derive(Debug, Default)]
pub struct Tables(BTreeMap<String, Table>);

impl Tables {
    /// A table's rows, in the file's order, if it has arrived and they are `Row`s. Each call
    /// decodes them, so keep the result until the table [changes](super::Event::TableChanged).
    pub fn get<Row: Name + Default>(&self, name: &str) -> Option<Vec<Row>> {
        let table = (self.0.get(name)).filter(|it| it.row_type == Row::full_name())?;
        let rows = table.rows.iter();
        rows.map(|row| Row::decode(row.clone()).ok()).collect()
    }

    /// The same for a table of any type, with each row as [`Schema::to_json`] gives it.
    pub fn to_json(&self, name: &str) -> Option<Result<Vec<Value>, WireError>> {
        let table = self.0.get(name)?;
        let schema = Schema::new(world::Schema {
            descriptors: table.descriptors.clone(),
            ..world::Schema::default()
        });
        let to_json = |row: &bytes::Bytes| schema.to_json(&table.row_type, row);
        Some(table.rows.iter().map(to_json).collect())
    }

    /// The full name of a table's row type, and each row's protobuf bytes.
    pub fn encoded(&self, name: &str) -> Option<(&str, &[bytes::Bytes])> {
        self.0.get(name).map(|it| (&*it.row_type, &*it.rows))
    }

    /// Returns whether it differs from the one that it replaces.
    pub(super) fn insert(&mut self, table: Table) -> bool {
        let name = table.name.clone();
        self.0.insert(name.clone(), table).as_ref() != self.0.get(&name)
    }
}
