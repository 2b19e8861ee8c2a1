use std::{marker::PhantomData, sync::Arc};

use bevy_ecs::prelude::*;

use super::Rows;

/// The rows of a data table. A new version replaces the resource between two ticks, which
/// `is_changed` tells.
#[derive(Resource)]
pub struct Table<Row: Send + Sync + 'static> {
    rows: Arc<Rows>,
    row: PhantomData<Row>,
}

impl<Row: Send + Sync> Table<Row> {
    /// The row with this key: a text in its exact letter case, an integer, or the name of an
    /// enum's value as the .proto file has it.
    pub fn get(&self, key: impl ToString) -> Option<&Row> {
        Some(&self.rows()[self.rows.index_of(&key.to_string())?])
    }

    /// Every row, in the file's order.
    pub fn rows(&self) -> &[Row] {
        let decoded = self.rows.decoded.as_ref();
        let decoded = decoded.and_then(|it| it.downcast_ref::<Vec<Row>>());
        decoded.expect("the rows were decoded for this resource")
    }

    /// Replaces the resource, or removes it.
    pub(super) fn set(world: &mut World, rows: Option<Arc<Rows>>) {
        let row = PhantomData;
        match rows {
            Some(rows) => world.insert_resource(Self { rows, row }),
            None => drop(world.remove_resource::<Self>()),
        }
    }
}
