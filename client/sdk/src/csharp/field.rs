//! One field's property, and its lines in the methods of its class.

use std::collections::BTreeMap;

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::naming::{MEMBERS, Names, pascal};
use crate::{
    code::{Code, add},
    names::Scope,
    types::oneof_of,
};

const COLLECTIONS: &str = "global::System.Collections.Generic";
const LENGTH_DELIMITED: u32 = 2;

pub struct Field {
    pub property: String,
    number: u32,
    value: Value,
    shape: Shape,
}

enum Shape {
    /// It is not sent while it has its default.
    Plain,
    /// It is null while it is absent.
    Optional,
    /// The same, and setting it unsets the others.
    Oneof {
        /// The property that says which is set, its enum, and this field's value of that.
        case: [String; 3],
        /// On the first field: all values of that enum.
        declares: Option<String>,
    },
    List {
        is_packed: bool,
    },
    Map {
        key: Value,
    },
}

/// A single value of some type.
struct Value {
    kind: Kind,
    type_name: String,
    /// What follows `Read` and `Write` in the names of its methods.
    method: &'static str,
    wire_type: u32,
}

impl Field {
    pub fn all(names: &Names, message: &MessageDescriptor) -> Vec<Self> {
        let mut scope = Scope::without(&format!("{MEMBERS} {}", names.own(message.full_name())));
        let fields = Vec::from_iter(
            message
                .fields()
                .map(|it| (scope.claim(&pascal(it.name())), it)),
        );
        let mut oneofs = BTreeMap::new();
        for oneof in message.oneofs().filter(|it| !it.is_synthetic()) {
            let [case, enumeration] =
                ["Case", "OneofCase"].map(|it| scope.claim(&(pascal(oneof.name()) + it)));
            let mut values = Scope::without("None");
            let members = fields
                .iter()
                .filter(|(_, it)| oneof_of(it).as_ref() == Some(&oneof));
            let members =
                Vec::from_iter(members.map(|(name, it)| (values.claim(name), it.number())));
            let listed = members
                .iter()
                .map(|(name, number)| format!("\n{name} = {number},"));
            let mut declares = Some(listed.collect());
            for (value, number) in members {
                let (case, declares) =
                    ([case.clone(), enumeration.clone(), value], declares.take());
                oneofs.insert(number, Shape::Oneof { case, declares });
            }
        }
        let new = |(property, field): (String, FieldDescriptor)| {
            let (number, mut kind) = (field.number(), field.kind());
            let shape = match field.kind() {
                Kind::Message(entry) if field.is_map() => {
                    kind = entry.map_entry_value_field().kind();
                    let key = Value::new(names, entry.map_entry_key_field().kind());
                    Shape::Map { key }
                }
                _ if field.is_list() => Shape::List {
                    is_packed: field.is_packed(),
                },
                _ if field.supports_presence() => oneofs.remove(&number).unwrap_or(Shape::Optional),
                _ => Shape::Plain,
            };
            let value = Value::new(names, kind);
            Self {
                property,
                number,
                value,
                shape,
            }
        };
        fields.into_iter().map(new).collect()
    }

    pub fn declare(&self, code: &mut Code) {
        let (
            Self {
                property, number, ..
            },
            type_name,
        ) = (self, &self.value.type_name);
        match &self.shape {
            Shape::Plain if self.value.is_object() => {
                add!(
                    code,
                    "public {type_name} {property} {{ get; set; }} = {};",
                    self.value.default()
                );
            }
            Shape::Plain => add!(code, "public {type_name} {property} {{ get; set; }}"),
            Shape::Optional => add!(code, "public {type_name}? {property} {{ get; set; }}"),
            Shape::Oneof {
                case: [case, enumeration, own],
                declares,
            } => {
                if let Some(values) = declares {
                    add!(
                        code,
                        "public enum {enumeration}\n{{\nNone = 0,{values}\n}}\n"
                    );
                    add!(
                        code,
                        "public {enumeration} {case} {{ get; private set; }}\n"
                    );
                }
                add!(
                    code,
                    "private {type_name}? _field{number};
                    public {type_name}? {property}\n{{
                    get => {case} == {enumeration}.{own} ? _field{number} : null;
                    set\n{{
                    _field{number} = value;
                    if (value != null) {case} = {enumeration}.{own};
                    else if ({case} == {enumeration}.{own}) {case} = {enumeration}.None;
                    }}\n}}"
                );
            }
            Shape::List { .. } => add!(
                code,
                "public {COLLECTIONS}.List<{type_name}> {property} {{ get; }} = new();"
            ),
            Shape::Map { key } => {
                let key = &key.type_name;
                add!(
                    code,
                    "public {COLLECTIONS}.Dictionary<{key}, {type_name}> {property} {{ get; }} = new();"
                );
            }
        }
        code.add("");
    }

    pub fn write(&self, code: &mut Code) {
        let Self {
            property,
            number,
            value,
            ..
        } = self;
        let begin = format!(
            "var start = writer.WriteTag({}).BeginNested();",
            tag(*number, LENGTH_DELIMITED)
        );
        match &self.shape {
            Shape::Plain => {
                let is_set = if value.is_object() {
                    "?.Length > 0"
                } else {
                    " != default"
                };
                add!(
                    code,
                    "if ({property}{is_set}) {}",
                    value.write(*number, property)
                );
            }
            Shape::Optional | Shape::Oneof { .. } => {
                let local = format!("value{number}");
                add!(
                    code,
                    "if ({property} is {{ }} {local}) {}",
                    value.write(*number, &local)
                );
            }
            Shape::List { is_packed: false } => {
                add!(
                    code,
                    "foreach (var item in {property}) {}",
                    value.write(*number, "item")
                );
            }
            Shape::List { is_packed: true } => add!(
                code,
                "if ({property}.Count > 0)\n{{\n{begin}
                foreach (var item in {property}) writer.{};
                writer.EndNested(start);\n}}",
                value.write_call("item")
            ),
            Shape::Map { key } => add!(
                code,
                "foreach (var pair in {property})\n{{\n{begin}\n{}\n{}\nwriter.EndNested(start);\n}}",
                key.write(1, "pair.Key"),
                value.write(2, "pair.Value")
            ),
        }
    }

    /// A component is read over its last value, whose objects serve again instead of becoming garbage.
    pub fn keep_old(&self, code: &mut Code) {
        if self.value.is_object() && !matches!(self.shape, Shape::List { .. } | Shape::Map { .. }) {
            add!(code, "var old{} = {};", self.number, self.property);
        }
    }

    pub fn clear(&self, code: &mut Code) {
        match self.shape {
            Shape::Plain => add!(code, "{} = {};", self.property, self.value.default()),
            Shape::Optional | Shape::Oneof { .. } => add!(code, "{} = null;", self.property),
            Shape::List { .. } | Shape::Map { .. } => add!(code, "{}.Clear();", self.property),
        }
    }

    /// A field that comes with another wire type matches no case, and so is skipped as unknown.
    pub fn read(&self, code: &mut Code) {
        let Self {
            property,
            number,
            value,
            ..
        } = self;
        let (own, nested) = (
            tag(*number, value.wire_type),
            tag(*number, LENGTH_DELIMITED),
        );
        let open = format!("case {nested}:\n{{\nvar inner = reader.ReadNested();");
        match &self.shape {
            Shape::List { .. } => {
                add!(
                    code,
                    "case {own}: {property}.Add({}); break;",
                    value.read("reader", "null")
                );
                if own != nested {
                    let item = value.read("inner", "null");
                    add!(
                        code,
                        "{open}\nwhile (!inner.IsAtEnd) {property}.Add({item});\nbreak;\n}}"
                    );
                }
            }
            Shape::Map { key } => add!(
                code,
                "{open}
                {} key = {};
                {} value = {};
                while (inner.TryReadTag(out var part))\n{{
                if (part == {}) key = {};
                else if (part == {}) value = {};
                else inner.Skip(part);
                }}
                {property}[key] = value;\nbreak;\n}}",
                key.type_name,
                key.default(),
                value.type_name,
                value.default(),
                tag(1, key.wire_type),
                key.read("inner", "null"),
                tag(2, value.wire_type),
                value.read("inner", "null"),
            ),
            _ => {
                let old = format!("old{number}");
                let read = match value.kind {
                    // One that comes in several parts is the sum of them.
                    Kind::Message(_) => {
                        format!(
                            "reader.ReadMessage({property} ?? {old} ?? {}, {property} != null)",
                            value.default()
                        )
                    }
                    _ => value.read("reader", &old),
                };
                add!(code, "case {own}: {property} = {read}; break;");
            }
        }
    }
}

impl Value {
    fn new(names: &Names, kind: Kind) -> Self {
        let (type_name, method, wire_type) = match &kind {
            Kind::Double => ("double", "Double", 1),
            Kind::Float => ("float", "Float", 5),
            Kind::Int32 => ("int", "Int32", 0),
            Kind::Int64 => ("long", "Int64", 0),
            Kind::Uint32 => ("uint", "UInt32", 0),
            Kind::Uint64 => ("ulong", "UInt64", 0),
            Kind::Sint32 => ("int", "SInt32", 0),
            Kind::Sint64 => ("long", "SInt64", 0),
            Kind::Fixed32 => ("uint", "Fixed32", 5),
            Kind::Fixed64 => ("ulong", "Fixed64", 1),
            Kind::Sfixed32 => ("int", "SFixed32", 5),
            Kind::Sfixed64 => ("long", "SFixed64", 1),
            Kind::Bool => ("bool", "Bool", 0),
            Kind::String => ("string", "String", LENGTH_DELIMITED),
            Kind::Bytes => ("byte[]", "Bytes", LENGTH_DELIMITED),
            Kind::Enum(it) => (names.path(it.full_name()), "Int32", 0),
            Kind::Message(it) => (names.path(it.full_name()), "Message", LENGTH_DELIMITED),
        };
        let type_name = type_name.to_owned();
        Self {
            kind,
            type_name,
            method,
            wire_type,
        }
    }

    fn is_object(&self) -> bool {
        self.wire_type == LENGTH_DELIMITED
    }

    fn default(&self) -> String {
        match self.kind {
            Kind::String => "\"\"".into(),
            Kind::Bytes => "global::System.Array.Empty<byte>()".into(),
            Kind::Message(_) => format!("new {}()", self.type_name),
            _ => "default".into(),
        }
    }

    fn read(&self, reader: &str, old: &str) -> String {
        match self.kind {
            Kind::Enum(_) => format!("({}){reader}.ReadInt32()", self.type_name),
            Kind::Message(_) => format!("{reader}.ReadMessage({}, true)", self.default()),
            Kind::String | Kind::Bytes => format!("{reader}.Read{}({old})", self.method),
            _ => format!("{reader}.Read{}()", self.method),
        }
    }

    fn write(&self, number: u32, value: &str) -> String {
        format!(
            "writer.WriteTag({}).{};",
            tag(number, self.wire_type),
            self.write_call(value)
        )
    }

    fn write_call(&self, value: &str) -> String {
        let cast = self.kind.as_enum().map_or("", |_| "(int)");
        format!("Write{}({cast}{value})", self.method)
    }
}

fn tag(number: u32, wire_type: u32) -> u32 {
    number << 3 | wire_type
}
