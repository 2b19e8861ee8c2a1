//! Fields that a newer build saved. prost drops what it does not know, so they are copied from
//! the stored bytes to the new ones.

use std::collections::BTreeMap;

use evershard_shared::proto::Described;
use prost::Message;
use prost_reflect::{DynamicMessage, Kind, ReflectMessage, Value};

use crate::descriptors;

/// Whether `data` has fields that `T` lacks. The error is for those that could not be kept.
pub(crate) fn has_fields<T: Described>(data: &[u8]) -> Result<bool, String> {
    let message =
        DynamicMessage::decode(descriptors::of::<T>(), data).map_err(|error| error.to_string())?;
    search(&message)
}

/// `known`, with the foreign fields of `stored`.
pub(crate) fn carry<T: Described>(stored: &[u8], known: Vec<u8>) -> Vec<u8> {
    let decode = |bytes: &[u8]| {
        DynamicMessage::decode(descriptors::of::<T>(), bytes)
            .expect("both were decoded as this type before")
    };
    let mut merged = decode(&known);
    copy(&decode(stored), &mut merged);
    encode_in_order(&merged)
}

/// prost-reflect writes a map in hash order, and a replay needs the same bytes every time.
fn encode_in_order(message: &DynamicMessage) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (field, value) in message.fields() {
        let items: Vec<_> = match (field.kind(), value) {
            (Kind::Message(entry_type), Value::Map(entries)) => {
                let sorted = BTreeMap::from_iter(entries).into_iter();
                let encoded = sorted.map(|(key, value)| {
                    let mut entry = DynamicMessage::new(entry_type.clone());
                    entry.set_field_by_number(1, key.clone().into());
                    entry.set_field_by_number(2, value.clone());
                    encode_in_order(&entry)
                });
                encoded.collect()
            }
            (_, Value::Message(inner)) if !field.is_group() => vec![encode_in_order(inner)],
            (Kind::Message(_), Value::List(items)) if !field.is_group() => {
                let items = items.iter().filter_map(Value::as_message);
                items.map(encode_in_order).collect()
            }
            _ => {
                let mut alone = DynamicMessage::new(message.descriptor());
                alone.set_field(&field, value.clone());
                bytes.extend(alone.encode_to_vec());
                continue;
            }
        };
        prost::encoding::bytes::encode_repeated(field.number(), &items, &mut bytes);
    }
    for field in message.unknown_fields() {
        field.encode(&mut bytes);
    }
    bytes
}

fn search(message: &DynamicMessage) -> Result<bool, String> {
    let mut found = !own_foreign_bytes(message).is_empty();
    for (field, value) in message.fields() {
        match value {
            Value::Message(inner) => found |= search(inner)?,
            Value::Map(entries) => {
                for inner in entries.values().filter_map(Value::as_message) {
                    found |= search(inner)?;
                }
            }
            Value::List(items) => {
                for inner in items.iter().filter_map(Value::as_message) {
                    // Once the list has changed, nothing tells which item they belong to.
                    if search(inner)? {
                        return Err(format!(
                            "a newer build added a field to the items of `{}`",
                            field.name()
                        ));
                    }
                }
            }
            _ => {}
        }
    }
    Ok(found)
}

fn copy(from: &DynamicMessage, to: &mut DynamicMessage) {
    to.merge(own_foreign_bytes(from).as_slice())
        .expect("these bytes were just encoded");
    for (field, value) in to.fields_mut() {
        match (&*from.get_field(&field), value) {
            (Value::Message(old), Value::Message(new)) => copy(old, new),
            (Value::Map(old), Value::Map(new)) => {
                for (key, new) in new {
                    if let (Some(Value::Message(old)), Value::Message(new)) = (old.get(key), new) {
                        copy(old, new);
                    }
                }
            }
            _ => {}
        }
    }
}

/// A `reserved` number is a field that this build has dropped, not one that it has yet to learn.
fn own_foreign_bytes(message: &DynamicMessage) -> Vec<u8> {
    let descriptor = message.descriptor();
    let mut bytes = Vec::new();
    for field in message.unknown_fields() {
        if !descriptor
            .reserved_ranges()
            .any(|range| range.contains(&field.number()))
        {
            field.encode(&mut bytes);
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use evershard_shared::{
        literal,
        proto::services::{AchievementProgress, Achievements},
    };

    use super::*;

    #[test]
    fn a_map_keeps_its_order_while_foreign_fields_are_carried() {
        let entry = |goal: u64| (goal.to_string(), literal!(AchievementProgress { goal }));
        let all = (1..=20).map(entry).collect();
        let known = literal!(Achievements { all }).encode_to_vec();
        let field_15_is_7 = [15 << 3, 7];
        let stored = [&known[..], &field_15_is_7].concat();
        assert_eq!(carry::<Achievements>(&stored, known), stored);
    }
}
