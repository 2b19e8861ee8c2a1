//! The versions of tables that this process has read, so that its worlds share each.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use evershard_assets::AssetError;
use parking_lot::Mutex;

use crate::prelude::*;

#[derive(Default)]
pub(super) struct Cache {
    /// By the table's name.
    entries: Mutex<BTreeMap<String, Vec<Arc<Entry>>>>,
    /// The tables that a world of this process has used.
    used: Mutex<BTreeSet<String>>,
}

struct Entry {
    identity: String,
    /// `None` for a table that has no text.
    text: Option<Bytes>,
    is_file: bool,
    rows: OnceLock<Result<Arc<Rows>, AssetError>>,
}

impl Cache {
    /// Reads the text, unless that has been done. Others who ask for it meanwhile wait.
    pub fn rows(
        &self,
        layout: &Layout,
        version: TableVersion,
        text: &Bytes,
    ) -> Result<Arc<Rows>, AssetError> {
        let text = Some(text).filter(|_| version != TableVersion::None);
        let (entry, unused) = self.entry(layout, text, version == TableVersion::File);
        // Freeing a large table takes milliseconds, so it is done here, and not by the tick that
        // let go of it or under the lock.
        drop(unused);
        let read = || text.map_or_else(|| Ok(Rows::empty(layout)), |it| Rows::parse(layout, it));
        entry.rows.get_or_init(|| read().map(Arc::new)).clone()
    }

    /// True once for each table.
    pub fn is_first_use(&self, name: &str) -> bool {
        self.used.lock().insert(name.to_owned())
    }

    /// A new entry also takes out those of its table that no world needs any more.
    fn entry(
        &self,
        layout: &Layout,
        text: Option<&Bytes>,
        is_file: bool,
    ) -> (Arc<Entry>, Vec<Arc<Entry>>) {
        let mut entries = self.entries.lock();
        let entries = entries.entry(layout.name.clone()).or_default();
        let has_layout = |entry: &Entry| entry.identity == layout.identity;
        let has_text = |entry: &Entry| match (&entry.text, text) {
            (Some(own), Some(text)) => std::ptr::eq(&own[..], &text[..]) || own == text,
            (own, text) => own.is_none() && text.is_none(),
        };
        if let Some(entry) = entries.iter().find(|it| has_layout(it) && has_text(it)) {
            return (entry.clone(), Vec::new());
        }
        let is_unused = |entry: &mut Arc<Entry>| {
            let rows = entry.rows.get().and_then(|rows| rows.as_ref().ok());
            let is_held = rows.is_some_and(|rows| Arc::strong_count(rows) > 1);
            !(is_held || Arc::strong_count(entry) > 1 || entry.is_file && has_layout(entry))
        };
        let unused = entries.extract_if(.., is_unused).collect();
        let entry = entries.push_mut(Arc::new(Entry {
            identity: layout.identity.clone(),
            text: text.cloned(),
            is_file,
            rows: OnceLock::new(),
        }));
        (entry.clone(), unused)
    }
}
