use std::any::type_name;

use evershard_kernel::prelude::*;

use super::{Layout, Table, TableRules, clients, in_use::SetResource};
use crate::base::{SendCalls, descriptors};

/// Adds data tables to an [`App`].
pub trait TableAppExt {
    /// Reads `assets/tables/NAME.csv` into the resource [`Table<Row>`], from `Startup` on. Each
    /// field of `Row` is a column, and the first is the key.
    ///
    /// # Panics
    ///
    /// If the name is not 1 to 64 of `a-z`, `0-9`, `_`, `-` and `.`, or a field fits no cell.
    fn table<Row: Described>(&mut self, name: &str) -> &mut Self;

    /// As [`table`](Self::table), with another key, with references, or for clients too.
    fn table_with<Row: Described>(&mut self, name: &str, rules: TableRules) -> &mut Self;
}

impl TableAppExt for App {
    fn table<Row: Described>(&mut self, name: &str) -> &mut Self {
        self.table_with::<Row>(name, TableRules::new())
    }

    fn table_with<Row: Described>(&mut self, name: &str, rules: TableRules) -> &mut Self {
        let layout = Layout::new(name, descriptors::of::<Row>(), type_name::<Row>(), rules);
        let mut layout = layout.unwrap_or_else(|why| panic!("{why}"));
        layout.decode = Some(|rows| {
            let decode = |row: &bytes::Bytes| Row::decode(&row[..]).expect("it is of this type");
            Box::new(Vec::from_iter(rows.iter().map(decode)))
        });
        declare(
            self,
            format!("the table of `{}`", type_name::<Row>()),
            name,
            (),
        );
        let set_resource = Some(Table::<Row>::set as SetResource);
        TableType {
            layout,
            set_resource,
        }
        .declare(self);
        self
    }
}

/// A table that a running plugin uses.
#[derive(Clone)]
pub(crate) struct TableType {
    pub layout: Layout,
    pub set_resource: Option<SetResource>,
}

impl TableType {
    pub fn declare(self, app: &mut App) {
        if self.layout.rules.is_sent {
            // After the first frame of a view, which has the schema.
            app.add_systems(Phase::Replicate, clients::send.after(SendCalls));
        }
        let Layout { name, identity, .. } = self.layout.clone();
        declare(app, format!("the table `{name}`"), &identity, self);
    }
}
