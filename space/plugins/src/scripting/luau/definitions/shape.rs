//! Makes a protobuf message of the fields that a script has written down.
//!
//! A Luau table has no order to number fields by, and a script changes from version to version.
//! So a field's number is a hash of its name and type. What was stored or sent under any version
//! then means the same under any other, and a field that a version lacks is carried along unread.
//! **Stored data depends on that hash.**

use std::collections::BTreeMap;

use mlua::{Error, Result, Table, Value};
use prost::Message;
use prost_reflect::{
    DescriptorPool, MessageDescriptor,
    prost_types::{
        DescriptorProto, FieldDescriptorProto, FileDescriptorProto, MessageOptions,
        OneofDescriptorProto,
        field_descriptor_proto::{Label, Type},
    },
};
use xxhash_rust::xxh3::xxh3_64;

use crate::prelude::*;

/// Of one definition, those of its records included.
const MAX_FIELDS: usize = 256;
const MAX_RECORD_DEPTH: usize = 4;
const MAX_NAME_BYTES: usize = 64;
/// Above those that protobuf reserves, and below the highest, which sections reserve.
const NUMBERS: std::ops::Range<u64> = 20_000..(1 << 29) - 1;
const SCALARS: [(&str, Type); 5] = [
    ("boolean", Type::Bool),
    ("integer", Type::Sint64),
    ("number", Type::Double),
    ("string", Type::String),
    ("unsigned", Type::Uint64),
];
const STABLE_ID_FILE: &str = "evershard/stable_id.proto";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MessageKind {
    Component,
    Rpc,
    /// A letter, a question, an answer or a publication.
    Message,
    /// Of a table. It is never stored, and there may be many, so its fields have small numbers.
    Row,
}

#[derive(Clone)]
pub(crate) struct Shape {
    pub descriptor: MessageDescriptor,
    /// The same for the same fields.
    pub identity: String,
}

struct Builder {
    kind: MessageKind,
    fields: usize,
    names_entities: bool,
}

impl Shape {
    pub fn new(kind: MessageKind, name: &str, fields: &Table) -> Result<Self> {
        let (package, message) = match kind {
            MessageKind::Component => ("luau.component", name),
            MessageKind::Rpc => ("luau.rpc", name),
            MessageKind::Message => ("luau.message", name),
            MessageKind::Row => ("luau.table", "Row"),
        };
        check_name(message)?;
        let mut builder = Builder {
            kind,
            fields: 0,
            names_entities: false,
        };
        let proto = builder.record(&format!(".{package}"), message, fields, 0)?;
        let hash = xxh3_64(&proto.encode_to_vec());
        let imports = Vec::from_iter(builder.names_entities.then(stable_id_file));
        let mut own = file(&format!("{package}.{message}.proto"), package, proto);
        own.dependency = imports.iter().map(|it| it.name().to_owned()).collect();
        let mut pool = DescriptorPool::new();
        (pool.add_file_descriptor_protos(imports.into_iter().chain([own])))
            .map_err(|error| Error::runtime(format!("{name} cannot be defined: {error}")))?;
        let descriptor = pool.get_message_by_name(&format!("{package}.{message}"));
        Ok(Self {
            descriptor: descriptor.expect("it was just added"),
            identity: format!("a script's fields {hash:016x}"),
        })
    }
}

impl Builder {
    fn record(
        &mut self,
        scope: &str,
        name: &str,
        fields: &Table,
        depth: usize,
    ) -> Result<DescriptorProto> {
        if depth > MAX_RECORD_DEPTH {
            return refuse(format!("records nest at most {MAX_RECORD_DEPTH} deep"));
        }
        let mut sorted = BTreeMap::new();
        fields.for_each(|name: Value, written: Value| {
            self.fields += 1;
            match name.as_string() {
                _ if self.fields > MAX_FIELDS => {
                    refuse(format!("a definition has at most {MAX_FIELDS} fields"))
                }
                Some(name) => Ok(_ = sorted.insert(name.to_string_lossy(), written)),
                None => refuse("write fields as NAME = TYPE, and a list as { TYPE }".into()),
            }
        })?;
        let (scope, mut message) = (format!("{scope}.{name}"), named_message(name));
        for (name, written) in sorted {
            check_name(&name)?;
            self.add_field(&scope, &mut message, &name, &written, depth)?;
        }
        Ok(message)
    }

    fn add_field(
        &mut self,
        scope: &str,
        message: &mut DescriptorProto,
        name: &str,
        written: &Value,
        depth: usize,
    ) -> Result<()> {
        let (many, item) = match written.as_table().and_then(only_entry) {
            Some((Value::Integer(1), item)) => ("list of ", item),
            Some((Value::String(key), item)) if key == "*" => ("map of ", item),
            _ => ("", written.clone()),
        };
        let text = item.as_string().map(|it| it.to_string_lossy());
        let plain = text.as_deref().map(|it| it.strip_suffix('?').unwrap_or(it));
        let scalar = SCALARS.iter().find(|(it, _)| Some(*it) == plain);
        let mut field = match (scalar, &item) {
            (Some(&(_, kind)), _) => plain_field(name, 0, kind),
            _ if plain == Some("entity") => {
                self.names_entities = true;
                message_field(name, format!(".{}", StableId::FULL_NAME))
            }
            (_, Value::Table(fields)) => {
                let record = format!("Record_{name}");
                (message.nested_type).push(self.record(scope, &record, fields, depth + 1)?);
                message_field(name, format!("{scope}.{record}"))
            }
            _ => {
                let known = SCALARS.map(|(name, _)| name).join(", ");
                return refuse(format!(
                    "the type of `{name}` must be {known}, entity or a table"
                ));
            }
        };
        if many == "map of " {
            let mut entry = named_message(&format!("Entry_{name}"));
            (field.name, field.number) = (Some("value".into()), Some(2));
            entry.field = vec![plain_field("key", 1, Type::String), field];
            entry.options = Some(MessageOptions {
                map_entry: Some(true),
                ..MessageOptions::default()
            });
            field = message_field(name, format!("{scope}.{}", entry.name()));
            message.nested_type.push(entry);
        }
        if !many.is_empty() {
            field.set_label(Label::Repeated);
        } else if scalar.is_some() && text.as_deref() != plain {
            let index = message.oneof_decl.len() as i32;
            (field.oneof_index, field.proto3_optional) = (Some(index), Some(true));
            message.oneof_decl.push(OneofDescriptorProto {
                name: Some(format!("_{name}")),
                options: None,
            });
        }
        let hash = xxh3_64(format!("{name}: {many}{}", plain.unwrap_or("record")).as_bytes());
        field.number = Some(match self.kind {
            MessageKind::Row => message.field.len() as i32 + 1,
            _ => (NUMBERS.start + hash % (NUMBERS.end - NUMBERS.start)) as i32,
        });
        message.field.push(field);
        Ok(())
    }
}

fn only_entry(table: &Table) -> Option<(Value, Value)> {
    let mut entries = table.pairs().flatten();
    entries.next().filter(|_| entries.next().is_none())
}

fn check_name(name: &str) -> Result<()> {
    let is_word = name
        .bytes()
        .all(|it| it.is_ascii_alphanumeric() || it == b'_');
    if is_word && name.len() <= MAX_NAME_BYTES && name.starts_with(char::is_alphabetic) {
        return Ok(());
    }
    let rule = format!("a letter, then letters, digits and `_`, up to {MAX_NAME_BYTES} in all");
    refuse(format!("{name:?} is not a name: write {rule}"))
}

fn refuse<T>(why: String) -> Result<T> {
    Err(Error::runtime(why))
}

fn named_message(name: &str) -> DescriptorProto {
    DescriptorProto {
        name: Some(name.to_owned()),
        ..DescriptorProto::default()
    }
}

fn plain_field(name: &str, number: i32, kind: Type) -> FieldDescriptorProto {
    FieldDescriptorProto {
        name: Some(name.to_owned()),
        number: Some(number),
        label: Some(Label::Optional.into()),
        r#type: Some(kind.into()),
        ..FieldDescriptorProto::default()
    }
}

fn message_field(name: &str, type_name: String) -> FieldDescriptorProto {
    FieldDescriptorProto {
        type_name: Some(type_name),
        ..plain_field(name, 0, Type::Message)
    }
}

fn file(name: &str, package: &str, message: DescriptorProto) -> FileDescriptorProto {
    FileDescriptorProto {
        name: Some(name.to_owned()),
        package: Some(package.to_owned()),
        syntax: Some("proto3".into()),
        message_type: vec![message],
        ..FileDescriptorProto::default()
    }
}

/// As a game's own .proto files import it, so that a schema has it once.
fn stable_id_file() -> FileDescriptorProto {
    let mut message = named_message("StableId");
    message.field.push(plain_field("id", 1, Type::Uint64));
    file(STABLE_ID_FILE, "evershard", message)
}
