//! Fields that a newer build saved. prost drops what it does not know, so they are copied from
//! the stored bytes to the new ones.

use std::collections::{BTreeMap, VecDeque};

use evershard_protocol::proto::Described;
use prost::{DecodeError, Message, encoding};
use prost_reflect::{DynamicMessage, Kind, OneofDescriptor, ReflectMessage, Value};

use crate::base::descriptors;

/// Protobuf cannot say that a `oneof` was cleared, so a newer build's case, which is carried along,
/// would count again. This field, which has the highest number there is, says it by naming a case.
const CLEARED_ONEOF: u32 = (1 << 29) - 1;

/// Also returns whether `data` has fields that `T` lacks.
pub(crate) fn decode<T: Described>(data: &[u8]) -> Result<(T, bool), DecodeError> {
    let value = T::decode(data)?;
    if value.encoded_len() == data.len() {
        return Ok((value, false));
    }
    let mut message = DynamicMessage::decode(descriptors::of::<T>(), data)?;
    let has_foreign_fields = apply_clearings(&mut message);
    Ok((message.transcode_to()?, has_foreign_fields))
}

/// The same bytes every time.
pub(crate) fn encode(message: &DynamicMessage) -> Vec<u8> {
    encode_in_order(message, Fields::All)
}

/// The same, without its foreign fields.
pub(crate) fn encode_known(message: &DynamicMessage) -> Vec<u8> {
    encode_in_order(message, Fields::Known)
}

/// `known`, with the foreign fields of `stored`.
pub(crate) fn carry<T: Described>(stored: &[u8], known: Vec<u8>) -> Vec<u8> {
    let stored = DynamicMessage::decode(descriptors::of::<T>(), stored);
    carry_from(&stored.expect("it was decoded as this type before"), &known)
}

/// The same for a type that has only a descriptor.
pub(crate) fn carry_from(stored: &DynamicMessage, known: &[u8]) -> Vec<u8> {
    let merged = DynamicMessage::decode(stored.descriptor(), known);
    let mut merged = merged.expect("it was encoded as this type");
    copy(stored, &mut merged);
    encode(&merged)
}

#[derive(Clone, Copy, PartialEq)]
enum Fields {
    All,
    Known,
}

/// prost-reflect writes a map in hash order, and a replay needs the same bytes every time.
fn encode_in_order(message: &DynamicMessage, fields: Fields) -> Vec<u8> {
    let encode = |inner: &DynamicMessage| encode_in_order(inner, fields);
    let mut bytes = Vec::new();
    for (field, value) in message.fields() {
        let items: Vec<_> = match (field.kind(), value) {
            (Kind::Message(entry_type), Value::Map(entries)) => {
                let sorted = BTreeMap::from_iter(entries).into_iter();
                let encoded = sorted.map(|(key, value)| {
                    let mut entry = DynamicMessage::new(entry_type.clone());
                    entry.set_field_by_number(1, key.clone().into());
                    entry.set_field_by_number(2, value.clone());
                    encode(&entry)
                });
                encoded.collect()
            }
            (_, Value::Message(inner)) if !field.is_group() => vec![encode(inner)],
            (Kind::Message(_), Value::List(items)) if !field.is_group() => {
                let items = items.iter().filter_map(Value::as_message);
                items.map(encode).collect()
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
    let mut foreign = Vec::new();
    if fields == Fields::All {
        (message.unknown_fields()).for_each(|field| field.encode(&mut foreign));
    }
    // A foreign field may be a newer build's case of a `oneof`, of which the last one read counts.
    let has_choice = (message.fields()).any(|(field, _)| {
        field
            .containing_oneof()
            .is_some_and(|it| !it.is_synthetic())
    });
    let (first, last) = if has_choice {
        (foreign, bytes)
    } else {
        (bytes, foreign)
    };
    [first, last].concat()
}

/// Clears each `oneof` that an older build has cleared. Returns whether there are foreign fields.
fn apply_clearings(message: &mut DynamicMessage) -> bool {
    fn within(value: &mut Value) -> bool {
        match value {
            Value::Message(inner) => apply_clearings(inner),
            Value::Map(entries) => entries.values_mut().fold(false, |any, it| any | within(it)),
            Value::List(items) => items.iter_mut().fold(false, |any, it| any | within(it)),
            _ => false,
        }
    }
    for oneof in message.descriptor().oneofs() {
        if is_cleared(message, &oneof) {
            oneof.fields().for_each(|case| message.clear_field(&case));
        }
    }
    let own = !own_foreign_bytes(message).is_empty();
    (message.fields_mut()).fold(own, |any, (_, value)| any | within(value))
}

fn clearing(case: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoding::uint32::encode(CLEARED_ONEOF, &case, &mut bytes);
    bytes
}

fn is_cleared(message: &DynamicMessage, oneof: &OneofDescriptor) -> bool {
    message.unknown_fields().any(|field| {
        let mut bytes = Vec::new();
        field.encode(&mut bytes);
        oneof.fields().any(|case| clearing(case.number()) == bytes)
    })
}

fn copy(from: &DynamicMessage, to: &mut DynamicMessage) {
    let mut foreign = own_foreign_bytes(from);
    let has_foreign = !foreign.is_empty();
    for oneof in from
        .descriptor()
        .oneofs()
        .filter(|it| has_foreign && !it.is_synthetic())
    {
        let is_set = |message: &DynamicMessage| oneof.fields().any(|it| message.has_field(&it));
        if !is_set(to) && (is_set(from) || is_cleared(from, &oneof)) {
            foreign.extend(oneof.fields().take(1).flat_map(|it| clearing(it.number())));
        }
    }
    (to.merge(foreign.as_slice())).expect("these bytes were just encoded");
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
            (Value::List(old), Value::List(new)) => copy_items(old, new),
            _ => {}
        }
    }
}

/// Items may have been added, removed, moved and changed. Each is taken for an old item that equals
/// it, or else for one with the same key. No old item is used twice, so nothing is doubled.
fn copy_items(old: &[Value], new: &mut [Value]) {
    let mut old: Vec<_> = old.iter().filter_map(Value::as_message).collect();
    let mut new: Vec<_> = new.iter_mut().filter_map(Value::as_message_mut).collect();
    let whole = |item: &DynamicMessage| encode_in_order(item, Fields::Known);
    for identify in [whole, key_of] {
        let mut alike = BTreeMap::<_, VecDeque<_>>::new();
        for (index, item) in old.iter().enumerate() {
            alike.entry(identify(item)).or_default().push_back(index);
        }
        let mut is_used = vec![false; old.len()];
        new.retain_mut(|item| {
            let found = alike.get_mut(&identify(item)).and_then(VecDeque::pop_front);
            if let Some(index) = found {
                is_used[index] = true;
                copy(old[index], item);
            }
            found.is_none()
        });
        let mut is_used = is_used.into_iter();
        old.retain(|_| is_used.next() == Some(false));
    }
}

/// An item's field named `id`, or else its first.
fn key_of(item: &DynamicMessage) -> Vec<u8> {
    let descriptor = item.descriptor();
    let field = (descriptor.get_field_by_name("id")).or_else(|| descriptor.fields().next());
    let mut key = DynamicMessage::new(descriptor);
    if let Some(field) = field.filter(|field| item.has_field(field)) {
        key.set_field(&field, item.get_field(&field).into_owned());
    }
    encode_in_order(&key, Fields::Known)
}

/// A `reserved` number is a field that this build has dropped, not one that it has yet to learn.
fn own_foreign_bytes(message: &DynamicMessage) -> Vec<u8> {
    let (descriptor, mut bytes) = (message.descriptor(), Vec::new());
    for field in message.unknown_fields() {
        let number = field.number();
        if number != CLEARED_ONEOF && !descriptor.reserved_ranges().any(|it| it.contains(&number)) {
            field.encode(&mut bytes);
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use evershard_protocol::proto::services::{AchievementProgress, Achievements};

    use super::*;

    #[test]
    fn a_map_keeps_its_order_while_foreign_fields_are_carried() {
        let progress = |goal| AchievementProgress {
            goal,
            ..Default::default()
        };
        let all = (1..=20).map(|it| (it.to_string(), progress(it))).collect();
        let known = Achievements { all }.encode_to_vec();
        let field_15_is_7 = [15 << 3, 7];
        let stored = [&known[..], &field_15_is_7].concat();
        assert_eq!(carry::<Achievements>(&stored, known), stored);
    }
}
