//! Turns a table's cells into the values of a field.

use std::collections::BTreeMap;

use evershard_assets::{cell, sheet::keyword};
use evershard_kernel::Rejection;
use prost_reflect::{FieldDescriptor, Kind, Value};

const LIST_SEPARATOR: char = '|';

pub(super) struct Column {
    pub field: FieldDescriptor,
    /// Of its cell in a row.
    pub index: usize,
    kind: Kind,
    /// An enum's numbers by keyword, with and without the enum's own name in front.
    numbers: BTreeMap<String, i32>,
}

impl Column {
    pub fn new(field: FieldDescriptor, index: usize) -> Self {
        let (kind, mut numbers) = (field.kind(), BTreeMap::new());
        if let Kind::Enum(names) = &kind {
            let prefix = keyword(names.name());
            for value in names.values() {
                let whole = keyword(value.name());
                if let Some(short) = whole.strip_prefix(&prefix) {
                    numbers.entry(short.to_owned()).or_insert(value.number());
                }
                numbers.insert(whole, value.number());
            }
        }
        Self {
            field,
            index,
            kind,
            numbers,
        }
    }

    /// `None` for an empty cell, where that is allowed. A forgotten price must not be a price of 0.
    pub fn read(&self, text: &str) -> Result<Option<Value>, Rejection> {
        if self.field.is_list() {
            let items = text.split(LIST_SEPARATOR).map(str::trim);
            let items = items
                .filter(|it| !it.is_empty())
                .map(|it| self.read_one(it));
            return Ok(Some(Value::List(items.collect::<Result<_, _>>()?)));
        }
        match (text, &self.kind) {
            ("", Kind::String | Kind::Bool) => Ok(None),
            ("", _) if self.field.supports_presence() => Ok(None),
            ("", _) => Err("it is empty, and its field is not optional".into()),
            _ => self.read_one(text).map(Some),
        }
    }

    /// The keys that a value stands for, as `Table::get` takes them.
    pub fn keys(&self, value: &Value) -> Vec<String> {
        vec![match value {
            Value::List(items) => return items.iter().flat_map(|it| self.keys(it)).collect(),
            Value::String(text) => text.clone(),
            Value::I32(number) => number.to_string(),
            Value::I64(number) => number.to_string(),
            Value::U32(number) => number.to_string(),
            Value::U64(number) => number.to_string(),
            &Value::EnumNumber(number) => {
                let named = self.kind.as_enum().and_then(|it| it.get_value(number));
                named.map(|it| it.name().to_owned()).unwrap_or_default()
            }
            _ => return Vec::new(),
        }]
    }

    fn read_one(&self, text: &str) -> Result<Value, Rejection> {
        let value = match &self.kind {
            Kind::Bool => cell::flag(text).map(Value::Bool),
            Kind::Float => cell::float(text).map(Value::F32),
            Kind::Double => cell::float(text).map(Value::F64),
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => cell::whole(text).map(Value::I32),
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => cell::whole(text).map(Value::I64),
            Kind::Uint32 | Kind::Fixed32 => cell::whole(text).map(Value::U32),
            Kind::Uint64 | Kind::Fixed64 => cell::whole(text).map(Value::U64),
            Kind::Enum(names) => match self.numbers.get(&keyword(text)) {
                Some(&number) => Ok(Value::EnumNumber(number)),
                None => {
                    let known = Vec::from_iter(names.values().map(|it| it.name().to_owned()));
                    return Err(
                        format!("{} is not one of {}", quoted(text), known.join(", ")).into(),
                    );
                }
            },
            // A layout has neither bytes nor messages.
            Kind::String | Kind::Bytes | Kind::Message(_) => Ok(Value::String(text.to_owned())),
        };
        value.map_err(|reason| format!("{} {reason}", quoted(text)).into())
    }
}

/// The start of a cell, for a message.
pub(super) fn quoted(text: &str) -> String {
    format!("{:?}", &text[..text.floor_char_boundary(80)])
}
