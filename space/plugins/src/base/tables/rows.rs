//! One version of a table, read and checked. All the worlds of a process share it.

use std::{
    any::Any,
    collections::{BTreeMap, btree_map::Entry},
    sync::{Arc, Weak},
};

use bytes::Bytes;
use evershard_assets::{AssetError, sheet::Sheet};
use evershard_protocol::proto::world::{self, FromWorld};
use parking_lot::Mutex;
use prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor};

use super::{
    Layout,
    column::{Column, quoted},
};
use crate::base::descriptors;

pub(crate) struct Rows {
    pub layout: Layout,
    /// Each row as protobuf, in the file's order.
    pub encoded: Vec<Bytes>,
    /// The part of a frame that carries the table, if clients get it. Otherwise it is empty.
    pub frame: Bytes,
    /// A `Vec` of the rows, if they have a Rust type.
    pub(super) decoded: Option<Box<dyn Any + Send + Sync>>,
    /// Indices into `encoded`.
    by_key: BTreeMap<String, usize>,
    /// In the order of the layout's.
    references: Vec<Reference>,
}

/// What one column asks of another table.
#[derive(Default)]
struct Reference {
    /// Each key, with the number of the first row that has it.
    keys: BTreeMap<String, usize>,
    /// The versions of that table which are known to have them all.
    satisfied_by: Mutex<Vec<Weak<Rows>>>,
}

impl Rows {
    pub fn empty(layout: &Layout) -> Self {
        Self::new(layout, Vec::new(), BTreeMap::new(), Vec::new())
    }

    pub fn parse(layout: &Layout, text: &[u8]) -> Result<Self, AssetError> {
        let (file, fields) = (layout.file(), Vec::from_iter(layout.descriptor.fields()));
        let names = Vec::from_iter(fields.iter().map(FieldDescriptor::name));
        let sheet = Sheet::parse(text, &names).map_err(|it| AssetError::file(&file, it))?;
        let mut columns = Vec::new();
        for field in &fields {
            let index = sheet.column(&file, field.name())?;
            columns.extend(index.map(|index| Column::new(field.clone(), index)));
        }
        let referring = &layout.rules.references;
        let mut references = Vec::from_iter(referring.iter().map(|_| Reference::default()));
        let (mut by_key, mut buffer, mut ranges) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (index, row) in sheet.rows.iter().enumerate() {
            sheet.check_width(&file, row, "a list's items with |")?;
            let mut message = DynamicMessage::new(layout.descriptor.clone());
            for column in &columns {
                let name = column.field.name();
                let refuse = |reason: String| AssetError::cell(&file, row.number, name, reason);
                let text = row.cells.get(column.index).map_or("", String::as_str);
                let value = column.read(text).map_err(|it| refuse(it.0))?;
                let keys = || value.iter().flat_map(|value| column.keys(value));
                if layout.key.as_ref() == Some(&column.field) {
                    let key = keys().next();
                    match by_key.entry(key.ok_or_else(|| refuse("a row needs a key".into()))?) {
                        Entry::Vacant(vacant) => _ = vacant.insert(index),
                        Entry::Occupied(first) => {
                            let (key, number) = (quoted(text), sheet.rows[*first.get()].number);
                            return Err(refuse(format!(
                                "the key {key} is repeated: row {number} has it"
                            )));
                        }
                    }
                }
                let own = referring.iter().zip(&mut references);
                for (_, reference) in own.filter(|((field, _), _)| field == name) {
                    keys().for_each(|key| _ = reference.keys.entry(key).or_insert(row.number));
                }
                if let Some(value) = value {
                    message.set_field(&column.field, value);
                }
            }
            let start = buffer.len();
            message.encode_raw(&mut buffer);
            ranges.push(start..buffer.len());
        }
        let buffer = Bytes::from(buffer);
        let encoded = ranges.into_iter().map(|it| buffer.slice(it)).collect();
        Ok(Self::new(layout, encoded, by_key, references))
    }

    fn new(
        layout: &Layout,
        encoded: Vec<Bytes>,
        by_key: BTreeMap<String, usize>,
        references: Vec<Reference>,
    ) -> Self {
        let for_clients = layout.rules.is_sent.then(|| world::Table {
            name: layout.name.clone(),
            row_type: layout.descriptor.full_name().to_owned(),
            descriptors: descriptors::encode_files([&layout.descriptor]),
            rows: encoded.clone(),
        });
        let frame = FromWorld {
            tables: Vec::from_iter(for_clients),
            ..FromWorld::default()
        };
        Self {
            layout: layout.clone(),
            frame: frame.encode_to_vec().into(),
            decoded: layout.decode.map(|decode| decode(&encoded)),
            encoded,
            by_key,
            references,
        }
    }

    /// Which row has this key.
    pub fn index_of(&self, key: &str) -> Option<usize> {
        self.by_key.get(key).copied()
    }

    /// Names the first cell that refers to a row which `target` lacks. Every world asks, so a
    /// success is remembered.
    pub fn check_references(&self, target: &Arc<Self>) -> Result<(), AssetError> {
        let all = self.layout.rules.references.iter().zip(&self.references);
        for ((field, table), reference) in all.filter(|((_, it), _)| *it == target.layout.name) {
            let is_target = |known: &Weak<Self>| known.as_ptr() == Arc::as_ptr(target);
            if reference.satisfied_by.lock().iter().any(is_target) {
                continue;
            }
            let missing = (reference.keys.iter()).filter(|(key, _)| target.index_of(key).is_none());
            if let Some((key, &row)) = missing.min_by_key(|(_, row)| **row) {
                let reason = format!("the table `{table}` has no row {}", quoted(key));
                return Err(AssetError::cell(&self.layout.file(), row, field, reason));
            }
            let mut satisfied_by = reference.satisfied_by.lock();
            satisfied_by.retain(|known| known.strong_count() > 0);
            satisfied_by.push(Arc::downgrade(target));
        }
        Ok(())
    }
}
