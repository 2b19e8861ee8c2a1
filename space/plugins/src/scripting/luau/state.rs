//! What a script keeps across versions and reloads: its values, its timers and its entities' keys.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;
use serde_json::{Value, json};

use super::saved_value;
use crate::prelude::{registry::Inspect, *};
const MAX_SAVED_BYTES: usize = 256 << 10;
/// What a value costs beyond its key and its data.
const ENTRY_BYTES: usize = 8;

/// Makes an entity that a script spawned a saved one.
#[derive(Component, Default)]
#[require(Anchored)]
pub(super) struct Scripted;

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Saved {
    #[prost(btree_map = "string, bytes", tag = "1")]
    values: BTreeMap<String, Vec<u8>>,
    #[prost(message, optional, tag = "2")]
    timers: Option<Timers>,
    /// The store reads this field too, as `SavedScriptKeys`.
    #[prost(btree_map = "string, uint64", tag = "3")]
    entities: BTreeMap<String, u64>,
}

impl Saved {
    /// Values are decoded only when a script asks for them, which is too late to stop the world.
    pub fn check(self) -> Result<(), Rejection> {
        self.values.iter().try_for_each(|(key, value)| {
            saved_value::check(value).map_err(|error| format!("the value {key:?}: {error}").into())
        })
    }
}

/// Nothing else reads it during a call, so a call changes it in place and a failure undoes that.
#[derive(Default)]
pub(super) struct State {
    values: BTreeMap<String, Bytes>,
    value_bytes: usize,
    timers: Timers,
    entities: BTreeMap<String, u64>,
    before: Before,
}

/// What the call in hand has overwritten.
#[derive(Default)]
struct Before {
    values: BTreeMap<String, Option<Bytes>>,
    timers: Option<Timers>,
    entities: BTreeMap<String, Option<u64>>,
}

impl State {
    pub fn from_section(saved: Saved) -> Self {
        let mut state = Self {
            timers: saved.timers.unwrap_or_default(),
            entities: saved.entities,
            ..Self::default()
        };
        for (key, value) in saved.values {
            state.replace(&key, Some(value.into()));
        }
        state
    }

    pub fn to_section(&self) -> Saved {
        let values = self.values.iter();
        Saved {
            values: (values.map(|(key, value)| (key.clone(), value.to_vec()))).collect(),
            timers: Some(self.timers.clone()),
            entities: self.entities.clone(),
        }
    }

    pub fn values(&self) -> &BTreeMap<String, Bytes> {
        &self.values
    }

    pub fn set_value(&mut self, key: &str, value: Option<Bytes>) -> Result<(), Rejection> {
        let old = self.replace(key, value);
        if self.value_bytes > MAX_SAVED_BYTES {
            self.replace(key, old);
            return Err(format!("a script saves at most {} KiB", MAX_SAVED_BYTES >> 10).into());
        }
        self.before.values.entry(key.to_owned()).or_insert(old);
        Ok(())
    }

    pub fn timers(&self) -> &Timers {
        &self.timers
    }

    pub fn timers_mut(&mut self) -> &mut Timers {
        (self.before.timers).get_or_insert_with(|| self.timers.clone());
        &mut self.timers
    }

    /// For the runner, whose changes no call takes back.
    pub fn timers_between_calls(&mut self) -> &mut Timers {
        &mut self.timers
    }

    /// By key. Some may have been despawned since.
    pub fn entities(&self) -> &BTreeMap<String, u64> {
        &self.entities
    }

    pub fn set_entity(&mut self, key: &str, id: Option<u64>) {
        let old = put(&mut self.entities, key, id);
        self.before.entities.entry(key.to_owned()).or_insert(old);
    }

    pub fn keep_changes(&mut self) {
        self.before = Before::default();
    }

    pub fn undo_changes(&mut self) {
        let before = std::mem::take(&mut self.before);
        for (key, value) in before.values {
            self.replace(&key, value);
        }
        for (key, id) in before.entities {
            put(&mut self.entities, &key, id);
        }
        if let Some(timers) = before.timers {
            self.timers = timers;
        }
    }

    fn replace(&mut self, key: &str, value: Option<Bytes>) -> Option<Bytes> {
        let cost = |value: &Bytes| ENTRY_BYTES + key.len() + value.len();
        self.value_bytes += value.as_ref().map_or(0, cost);
        let old = put(&mut self.values, key, value);
        self.value_bytes -= old.as_ref().map_or(0, cost);
        old
    }
}

impl Inspect for State {
    fn encode(&self, bytes: &mut Vec<u8>) {
        self.to_section().encode_raw(bytes);
    }

    fn to_json(&self) -> Value {
        let values = self.values.iter();
        let saved = values.map(|(key, value)| (key, saved_value::to_json(value)));
        let entities = self.entities.iter().map(|(key, id)| (key, id.to_string()));
        json!({
            "saved": saved.collect::<Value>(),
            "timers": self.timers.to_json(),
            "entities": entities.collect::<Value>(),
        })
    }
}

fn put<T>(map: &mut BTreeMap<String, T>, key: &str, value: Option<T>) -> Option<T> {
    match value {
        Some(value) => map.insert(key.to_owned(), value),
        None => map.remove(key),
    }
}
