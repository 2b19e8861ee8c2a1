//! The services' tables, which the memory store keeps without knowing their types.

use std::any::Any;

use evershard_protocol::ids::CharacterId;

use super::table::Table;

/// The key of a service's table.
pub trait Key: Ord + Clone + Send + 'static {
    /// The character that the row is deleted with, as by SQL's `ON DELETE CASCADE`.
    fn character(&self) -> Option<CharacterId>;
}

#[derive(Default)]
pub struct ServiceRows(Vec<Box<dyn AnyTable>>);

impl ServiceRows {
    /// The table with these types, which is empty at first.
    pub fn table<K: Key, V: Clone + Send + 'static>(&mut self) -> &mut Table<K, V> {
        if !(self.0.iter()).any(|it| (&**it as &dyn Any).is::<Table<K, V>>()) {
            self.0.push(Box::new(Table::<K, V>::new()));
        }
        let mut tables = self.0.iter_mut().map(|it| &mut **it as &mut dyn Any);
        (tables.find_map(|it| it.downcast_mut())).expect("it was there, or has been added")
    }

    pub fn delete_character(&mut self, id: CharacterId) {
        self.0.iter_mut().for_each(|it| it.delete_character(id));
    }

    pub fn commit(&mut self) {
        self.0.iter_mut().for_each(|it| it.commit());
    }

    pub fn roll_back(&mut self) {
        self.0.iter_mut().for_each(|it| it.roll_back());
    }
}

impl Clone for ServiceRows {
    fn clone(&self) -> Self {
        Self(self.0.iter().map(|it| it.boxed_clone()).collect())
    }
}

trait AnyTable: Any + Send {
    fn delete_character(&mut self, id: CharacterId);
    fn commit(&mut self);
    fn roll_back(&mut self);
    fn boxed_clone(&self) -> Box<dyn AnyTable>;
}

impl<K: Key, V: Clone + Send + 'static> AnyTable for Table<K, V> {
    fn delete_character(&mut self, id: CharacterId) {
        self.delete_where(|key, _| key.character() == Some(id));
    }

    fn commit(&mut self) {
        Table::commit(self);
    }

    fn roll_back(&mut self) {
        Table::roll_back(self);
    }

    fn boxed_clone(&self) -> Box<dyn AnyTable> {
        Box::new(self.clone())
    }
}
