//! The stored texts that rules name. A space reads each once, and its worlds share it.

use std::collections::BTreeMap;

use bytes::Bytes;
use evershard_cluster::{
    calls::{CallError, Caller},
    node::Node,
    single_flight::SingleFlight,
};
use evershard_protocol::proto::store::{PluginRule, ReadSource};
use parking_lot::Mutex;

/// A source's name and version.
type Key = (String, u32);

pub(crate) struct Sources {
    caller: Caller,
    texts: Mutex<BTreeMap<Key, Bytes>>,
    reading: SingleFlight<Key, Result<Bytes, CallError>>,
}

impl Sources {
    pub fn new(node: &Node, caller: Caller) -> Self {
        Self {
            caller,
            texts: Mutex::default(),
            reading: SingleFlight::new(node),
        }
    }

    /// Gives each enabled rule that names a stored version its text. Returns whether any does.
    pub async fn fill(&self, rules: &mut [PluginRule]) -> Result<bool, CallError> {
        let mut any = false;
        for rule in rules.iter_mut().filter(|rule| rule.enabled) {
            if let Some(source) = rule.source.as_mut().filter(|it| it.version != 0) {
                (source.text, any) = (self.text(&rule.name, source.version).await?, true);
            }
        }
        Ok(any)
    }

    pub async fn text(&self, name: &str, version: u32) -> Result<Bytes, CallError> {
        let key = (name.to_owned(), version);
        if let Some(text) = self.texts.lock().get(&key) {
            return Ok(text.clone());
        }
        let (caller, name) = (self.caller.clone(), name.to_owned());
        let read = async move { Ok(caller.call(&ReadSource { name, version }).await?.text) };
        let text = self.reading.join(key.clone(), read).await;
        let text = text.map_err(|_| CallError::NoAnswer("ReadSource"))??;
        let mut texts = self.texts.lock();
        if !texts.contains_key(&key) {
            // The other versions go unless something else holds them. They can be read again.
            texts.retain(|(name, _), text| *name != key.0 || !text.is_unique());
        }
        Ok(texts.entry(key).or_insert(text).clone())
    }
}
