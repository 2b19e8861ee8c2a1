//! Protobuf messages as Luau tables, by field name.

use bytes::Bytes;
use mlua::{Error, IntoLua, Lua, Result, Table, Value};
use prost::Message;
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, ReflectMessage, Value as Field,
};

use super::meter::Meter;
use crate::prelude::*;

pub(super) const MAX_DEPTH: usize = 16;
/// Far below what replication and persistence take for a plugin's fault.
const MAX_MESSAGE_BYTES: usize = 64 << 10;

/// Converts messages, and charges for it.
#[derive(Clone, Copy)]
pub(super) struct Converter<'a> {
    pub lua: &'a Lua,
    pub meter: &'a Meter,
}

impl Converter<'_> {
    /// Defaults are filled in. Only a field that can be absent is ever `nil`.
    pub fn table(self, message: &DynamicMessage) -> Result<Table> {
        let table = self.lua.create_table()?;
        for field in message.descriptor().fields() {
            if message.has_field(&field) || !field.supports_presence() {
                let value = self.read(&field.kind(), &message.get_field(&field))?;
                table.raw_set(field.name(), value)?;
            }
        }
        Ok(table)
    }

    pub fn decode(self, descriptor: &MessageDescriptor, bytes: &[u8]) -> Result<Table> {
        self.meter.charge_bytes(self.lua, bytes.len())?;
        self.table(&DynamicMessage::decode(descriptor.clone(), bytes).map_err(Error::runtime)?)
    }

    pub fn encode(self, descriptor: MessageDescriptor, fields: &Table) -> Result<Bytes> {
        let mut message = DynamicMessage::new(descriptor);
        self.patch(&mut message, fields)?;
        Ok(foreign::encode(&message).into())
    }

    /// Replaces the fields that `table` names.
    pub fn patch(self, message: &mut DynamicMessage, table: &Table) -> Result<()> {
        self.fill(message, table, 0)?;
        let bytes = message.encoded_len();
        if bytes > MAX_MESSAGE_BYTES {
            return Err(Error::runtime(format!(
                "this {} has {bytes} bytes; a script's limit is {MAX_MESSAGE_BYTES}",
                message.descriptor().name()
            )));
        }
        self.meter.charge_bytes(self.lua, bytes)
    }

    fn read(self, kind: &Kind, field: &Field) -> Result<Value> {
        let lua = self.lua;
        self.meter.charge(lua, 1)?;
        Ok(match field {
            &Field::Bool(value) => Value::Boolean(value),
            &Field::I32(value) => Value::Number(value.into()),
            &Field::U32(value) => Value::Number(value.into()),
            &Field::I64(value) => Value::Number(value as f64),
            &Field::U64(value) => Value::Number(value as f64),
            &Field::F32(value) => Value::Number(value.into()),
            &Field::F64(value) => Value::Number(value),
            Field::String(text) => Value::String(lua.create_string(text)?),
            Field::Bytes(bytes) => Value::String(lua.create_string(bytes)?),
            &Field::EnumNumber(number) => {
                match kind.as_enum().and_then(|names| names.get_value(number)) {
                    Some(value) => value.name().into_lua(lua)?,
                    None => Value::Number(number.into()),
                }
            }
            Field::Message(inner) if is_id(&inner.descriptor()) => {
                Value::Number(inner.transcode_to::<StableId>().unwrap_or_default().id as f64)
            }
            Field::Message(inner) => Value::Table(self.table(inner)?),
            Field::List(items) => {
                let table = lua.create_table()?;
                for item in items {
                    table.raw_push(self.read(kind, item)?)?;
                }
                Value::Table(table)
            }
            Field::Map(entries) => {
                let (table, (key_kind, value_kind)) = (lua.create_table()?, entry_kinds(kind)?);
                // The order of insertion can show in the order of iteration.
                let mut entries: Vec<_> = entries.iter().collect();
                entries.sort_by_key(|(key, _)| *key);
                for (key, value) in entries {
                    let key = self.read(&key_kind, &key.clone().into())?;
                    table.raw_set(key, self.read(&value_kind, value)?)?;
                }
                Value::Table(table)
            }
        })
    }

    fn fill(self, message: &mut DynamicMessage, table: &Table, depth: usize) -> Result<()> {
        let descriptor = message.descriptor();
        if depth == MAX_DEPTH {
            return Err(Error::runtime(format!(
                "a message is at most {MAX_DEPTH} deep"
            )));
        }
        table.for_each(|key: Value, value: Value| {
            let name = key.as_string().map(|name| name.to_string_lossy());
            let name = name.unwrap_or_else(|| format!("[{}]", key.type_name()));
            let Some(field) = descriptor.get_field_by_name(&name) else {
                let fields: Vec<_> = descriptor.fields().map(|f| f.name().to_owned()).collect();
                return Err(Error::runtime(format!(
                    "{} has no field `{name}`; its fields are {{{}}}",
                    descriptor.name(),
                    fields.join(", ")
                )));
            };
            let value = self.write(&field, &value, depth)?;
            message.try_set_field(&field, value).map_err(Error::runtime)
        })
    }

    fn write(self, field: &FieldDescriptor, value: &Value, depth: usize) -> Result<Field> {
        let kind = field.kind();
        if !field.is_list() && !field.is_map() {
            return self.write_one(field, &kind, value, depth);
        }
        let table = value.as_table().ok_or_else(|| misfit(field, "a table"))?;
        if field.is_list() {
            let mut items = Vec::new();
            for item in table.sequence_values() {
                items.push(self.write_one(field, &kind, &item?, depth)?);
            }
            if table.pairs::<Value, Value>().nth(items.len()).is_some() {
                return Err(misfit(field, "a list without gaps or named keys"));
            }
            return Ok(Field::List(items));
        }
        let (mut entries, (key_kind, value_kind)) = (Vec::new(), entry_kinds(&kind)?);
        table.for_each(|key: Value, value: Value| {
            let key = self
                .write_one(field, &key_kind, &key, depth)?
                .into_map_key();
            let key = key.ok_or_else(|| misfit(field, "other keys"))?;
            entries.push((key, self.write_one(field, &value_kind, &value, depth)?));
            Ok(())
        })?;
        Ok(Field::Map(entries.into_iter().collect()))
    }

    fn write_one(
        self,
        field: &FieldDescriptor,
        kind: &Kind,
        value: &Value,
        depth: usize,
    ) -> Result<Field> {
        let text = value.as_string();
        let length = text.map_or(0, |text| text.as_bytes().len());
        self.meter.charge(self.lua, 1)?;
        self.meter.charge_bytes(self.lua, length)?;
        let number = number(value);
        let (converted, wanted) = match kind {
            Kind::Bool => (value.as_boolean().map(Field::Bool), "true or false"),
            Kind::Double => (number.map(Field::F64), "a finite number"),
            Kind::Float => {
                let float = number.map(|number| number as f32).filter(|n| n.is_finite());
                (float.map(Field::F32), "a finite number")
            }
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => {
                (whole(number).map(Field::I32), "a whole number of 32 bits")
            }
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => {
                (whole(number).map(Field::I64), "a whole number of 64 bits")
            }
            Kind::Uint32 | Kind::Fixed32 => (
                whole(number).map(Field::U32),
                "a whole number from 0, of 32 bits",
            ),
            Kind::Uint64 | Kind::Fixed64 => (
                whole(number).map(Field::U64),
                "a whole number from 0, of 64 bits",
            ),
            Kind::String => {
                let text = text.and_then(|text| Some(text.to_str().ok()?.to_owned()));
                (text.map(Field::String), "a UTF-8 string")
            }
            Kind::Bytes => {
                let bytes = text.map(|text| text.as_bytes().to_vec().into());
                (bytes.map(Field::Bytes), "a string")
            }
            Kind::Enum(names) => {
                let named = text.and_then(|text| names.get_value_by_name(&text.to_string_lossy()));
                let number = named.map(|value| value.number()).or(whole(number));
                (number.map(Field::EnumNumber), "a name from its enum")
            }
            Kind::Message(inner) if is_id(inner) => {
                let message = whole(number).map(|id| {
                    let mut message = DynamicMessage::new(inner.clone());
                    message.set_field_by_number(1, Field::U64(id));
                    Field::Message(message)
                });
                (message, "an entity's id")
            }
            Kind::Message(inner) => {
                let table = value.as_table().ok_or_else(|| misfit(field, "a table"))?;
                let mut message = DynamicMessage::new(inner.clone());
                self.fill(&mut message, table, depth + 1)?;
                return Ok(Field::Message(message));
            }
        };
        converted.ok_or_else(|| misfit(field, wanted))
    }
}

fn number(value: &Value) -> Option<f64> {
    match *value {
        Value::Integer(number) => Some(number as f64),
        Value::Number(number) if number.is_finite() => Some(number),
        _ => None,
    }
}

pub(super) fn whole<T: TryFrom<i128>>(number: Option<f64>) -> Option<T> {
    T::try_from(number.filter(|number| number.fract() == 0.0)? as i128).ok()
}

fn is_id(descriptor: &MessageDescriptor) -> bool {
    descriptor.full_name() == StableId::FULL_NAME
}

fn entry_kinds(map: &Kind) -> Result<(Kind, Kind)> {
    let entry = (map.as_message()).ok_or_else(|| Error::runtime("a map has no entry type"))?;
    let (key, value) = (entry.map_entry_key_field(), entry.map_entry_value_field());
    Ok((key.kind(), value.kind()))
}

fn misfit(field: &FieldDescriptor, wanted: &str) -> Error {
    let message = field.parent_message().name();
    Error::runtime(format!("{message}.{} takes {wanted}", field.name()))
}
