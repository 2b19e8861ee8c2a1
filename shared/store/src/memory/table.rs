use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    ops::Deref,
};

/// A map whose writes since the last commit can be undone. Reads go through `Deref`.
#[derive(Clone)]
pub struct Table<K, V> {
    rows: BTreeMap<K, V>,
    /// Each key that was written, with the row that it had before.
    undo: Vec<(K, Option<V>)>,
}

impl<K, V> Deref for Table<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.rows
    }
}

impl<K: Ord + Clone, V: Clone> Table<K, V> {
    pub fn new() -> Self {
        let (rows, undo) = Default::default();
        Self { rows, undo }
    }

    /// Writes a row, or with `None` deletes it.
    pub fn set(&mut self, key: K, row: Option<V>) {
        let before = self.replace(key.clone(), row);
        self.undo.push((key, before));
    }

    /// Adds a row and returns true, unless its key is taken.
    pub fn insert_new(&mut self, key: K, row: V) -> bool {
        let is_new = !self.contains_key(&key);
        if is_new {
            self.set(key, Some(row));
        }
        is_new
    }

    /// Changes a row, if it exists.
    pub fn update(&mut self, key: K, change: impl FnOnce(&mut V)) {
        if let Some(row) = self.rows.get_mut(&key) {
            self.undo.push((key, Some(row.clone())));
            change(row);
        }
    }

    /// Deletes the rows that match, in order, and returns them.
    pub fn delete_where(&mut self, matches: impl Fn(&K, &V) -> bool) -> Vec<(K, V)> {
        self.delete_first(usize::MAX, matches)
    }

    /// The same for at most `limit` rows.
    pub fn delete_first(&mut self, limit: usize, matches: impl Fn(&K, &V) -> bool) -> Vec<(K, V)> {
        let deleted = self.rows.extract_if(.., |key, row| matches(key, row));
        let deleted: Vec<_> = deleted.take(limit).collect();
        let undo = deleted.iter().cloned().map(|(key, row)| (key, Some(row)));
        self.undo.extend(undo);
        deleted
    }

    /// Reads something of each of these rows that exists.
    pub fn select<'a, T>(
        &'a self,
        keys: impl IntoIterator<Item = &'a K>,
        read: impl Fn(&V) -> T,
    ) -> BTreeMap<K, T> {
        let entry = |key: &K| Some((key.clone(), read(self.get(key)?)));
        keys.into_iter().filter_map(entry).collect()
    }

    /// The keys that were written since the last commit.
    pub fn changed(&self) -> impl Iterator<Item = &K> {
        self.undo.iter().map(|(key, _)| key)
    }

    pub fn commit(&mut self) {
        self.undo = Vec::new();
    }

    pub fn roll_back(&mut self) {
        for (key, before) in mem::take(&mut self.undo).into_iter().rev() {
            self.replace(key, before);
        }
    }

    fn replace(&mut self, key: K, row: Option<V>) -> Option<V> {
        match row {
            Some(row) => self.rows.insert(key, row),
            None => self.rows.remove(&key),
        }
    }
}

impl<Owner: Ord + Copy, V: Clone> Table<(Owner, String), V> {
    /// The rows of each of these owners that has any, by name.
    pub fn by_owner(&self, owners: &BTreeSet<Owner>) -> BTreeMap<Owner, Vec<V>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for &owner in owners {
            let onwards = self.range((owner, String::new())..);
            for (_, row) in onwards.take_while(|(key, _)| key.0 == owner) {
                found.entry(owner).or_default().push(row.clone());
            }
        }
        found
    }
}
