//! A Luau value as bytes of a script's section.

use mlua::{Error, Lua, Result, Value};
use prost::{Message, Oneof};

use super::{messages::MAX_DEPTH, meter::Meter};

#[derive(Clone, PartialEq, Message)]
struct SavedValue {
    #[prost(oneof = "Kind", tags = "1, 2, 3, 4")]
    kind: Option<Kind>,
}

#[derive(Clone, PartialEq, Oneof)]
enum Kind {
    #[prost(bool, tag = "1")]
    Boolean(bool),
    #[prost(double, tag = "2")]
    Number(f64),
    #[prost(bytes = "vec", tag = "3")]
    String(Vec<u8>),
    #[prost(message, tag = "4")]
    Table(SavedTable),
}

#[derive(Clone, PartialEq, Message)]
struct SavedTable {
    /// Each key, then its value.
    #[prost(message, repeated, tag = "1")]
    items: Vec<SavedValue>,
}

pub(super) fn encode(lua: &Lua, meter: &Meter, value: &Value) -> Result<Vec<u8>> {
    Ok(from_lua(lua, meter, value, 0)?.encode_to_vec())
}

pub(super) fn decode(lua: &Lua, meter: &Meter, bytes: &[u8]) -> Result<Value> {
    meter.charge_bytes(lua, bytes.len())?;
    to_lua(lua, &SavedValue::decode(bytes).map_err(Error::runtime)?)
}

pub(super) fn check(bytes: &[u8]) -> std::result::Result<(), prost::DecodeError> {
    SavedValue::decode(bytes).map(drop)
}

/// For people to read. A table is an object, whatever its keys are.
pub(super) fn to_json(bytes: &[u8]) -> serde_json::Value {
    json_of(&SavedValue::decode(bytes).unwrap_or_default())
}

fn json_of(saved: &SavedValue) -> serde_json::Value {
    let key_of = |key: &SavedValue| match &key.kind {
        Some(Kind::Boolean(value)) => value.to_string(),
        Some(Kind::Number(value)) => value.to_string(),
        Some(Kind::String(bytes)) => String::from_utf8_lossy(bytes).into(),
        Some(Kind::Table(_)) | None => String::new(),
    };
    match &saved.kind {
        None => serde_json::Value::Null,
        Some(Kind::Boolean(value)) => (*value).into(),
        Some(Kind::Number(value)) => (*value).into(),
        Some(Kind::String(bytes)) => String::from_utf8_lossy(bytes).into(),
        Some(Kind::Table(SavedTable { items })) => (items.as_chunks().0.iter())
            .map(|[key, value]| (key_of(key), json_of(value)))
            .collect(),
    }
}

fn from_lua(lua: &Lua, meter: &Meter, value: &Value, depth: usize) -> Result<SavedValue> {
    meter.charge(lua, 1)?;
    let kind = match value {
        &Value::Boolean(value) => Kind::Boolean(value),
        &Value::Integer(value) => Kind::Number(value as f64),
        &Value::Number(value) => Kind::Number(value),
        Value::String(text) => {
            meter.charge_bytes(lua, text.as_bytes().len())?;
            Kind::String(text.as_bytes().to_vec())
        }
        Value::Table(_) if depth == MAX_DEPTH => {
            return Err(Error::runtime(format!(
                "a saved table is at most {MAX_DEPTH} deep, and cannot contain itself"
            )));
        }
        Value::Table(table) => {
            let mut items = Vec::new();
            table.for_each(|key: Value, value: Value| {
                if key.is_table() {
                    return Err(Error::runtime("a table cannot be saved as a key"));
                }
                items.push(from_lua(lua, meter, &key, depth + 1)?);
                items.push(from_lua(lua, meter, &value, depth + 1)?);
                Ok(())
            })?;
            Kind::Table(SavedTable { items })
        }
        other => {
            let kind = other.type_name();
            return Err(Error::runtime(format!("a {kind} cannot be saved")));
        }
    };
    Ok(SavedValue { kind: Some(kind) })
}

fn to_lua(lua: &Lua, saved: &SavedValue) -> Result<Value> {
    Ok(match &saved.kind {
        None => Value::Nil,
        Some(Kind::Boolean(value)) => Value::Boolean(*value),
        Some(Kind::Number(value)) => Value::Number(*value),
        Some(Kind::String(bytes)) => Value::String(lua.create_string(bytes)?),
        Some(Kind::Table(SavedTable { items })) => {
            let table = lua.create_table()?;
            for [key, value] in items.as_chunks().0 {
                table.raw_set(to_lua(lua, key)?, to_lua(lua, value)?)?;
            }
            Value::Table(table)
        }
    })
}
