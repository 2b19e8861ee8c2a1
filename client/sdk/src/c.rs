//! A struct for each message, and the table by which the code in `c/src/` reads and writes it.

use std::collections::BTreeMap;

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use crate::{
    Files, Types,
    code::{Code, add},
    names::{Scope, short_value_name},
    types::oneof_of,
};

const NOTICE: &str = "// The game's messages, which `sdk c` generates: do not edit. evershard_protobuf.h says how to use them.";

/// The keywords of C and C++, the types that fields have, and macros that common headers define.
const TAKEN: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend goto if
    inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public
    register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct
    switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned
    using virtual void volatile wchar_t while xor xor_eq
    int32_t int64_t uint32_t uint64_t size_t EvershardData EvershardText
    NULL EOF complex errno far i386 imaginary interface linux near noreturn small stderr stdin stdout unix";

/// What `EVERSHARD_MESSAGE` and the tables put after a message's name.
const ENDINGS: &[&str] = &[
    "_type", "_fields", "_decode", "_encode", "_free", "_call", "_get", "_from",
];

struct Generator {
    header: Code,
    source: Code,
    globals: Scope,
    /// C's names, by protobuf's.
    names: BTreeMap<String, String>,
}

pub fn generate(types: &Types) -> Files {
    let mut it = Generator {
        header: Code::default(),
        source: Code::default(),
        globals: Scope::without(TAKEN),
        names: BTreeMap::new(),
    };
    add!(
        it.header,
        "{NOTICE}\n#pragma once\n\n#include \"evershard_protobuf.h\"\n"
    );
    add!(it.source, "{NOTICE}\n#include \"evershard_messages.h\"\n");
    for full_name in types.messages.keys() {
        let name = it.name_type(full_name, ENDINGS);
        add!(it.header, "typedef struct {name} {name};");
    }
    for (full_name, enumeration) in &types.enums {
        // Not the enum's own type, since a newer server may send a number that it lacks.
        let name = it.name_type(full_name, &[]);
        add!(it.header, "\ntypedef int32_t {name};");
        let values = enumeration.values();
        it.constants(
            &name,
            values.map(|it| (short_value_name(&it).to_owned(), it.number().into())),
        );
    }
    types
        .messages
        .values()
        .for_each(|message| it.message(message));
    Files::from([
        ("include/evershard_messages.h".into(), it.header.finish()),
        ("src/evershard_messages.c".into(), it.source.finish()),
    ])
}

impl Generator {
    fn name_type(&mut self, full_name: &str, endings: &[&str]) -> String {
        let name = (self.globals).claim_with(&full_name.replace('.', "_"), endings);
        self.names.insert(full_name.to_owned(), name.clone());
        name
    }

    fn constants(&mut self, prefix: &str, values: impl Iterator<Item = (String, i64)>) {
        self.header.add("enum {");
        for (name, number) in values {
            add!(
                self.header,
                "{} = {number},",
                self.globals.claim(&format!("{prefix}_{name}"))
            );
        }
        self.header.add("};");
    }

    fn message(&mut self, message: &MessageDescriptor) {
        let name = self.names[message.full_name()].clone();
        // C++ lets no member change what a type's name means.
        let mut scope = self.globals.clone();
        // The fields first, so that they keep their names wherever they can.
        let fields = Vec::from_iter(message.fields().map(|it| (scope.claim(it.name()), it)));
        let (mut members, mut rows, mut cases) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (member, field) in &fields {
            let (kind, value_type, table) = self.type_of(field);
            let is_repeated = field.is_list() || field.is_map();
            let is_pointer = is_repeated || matches!(field.kind(), Kind::Message(_));
            let (shape, companion) = if is_repeated {
                let count = scope.claim(&format!("{}_count", field.name()));
                members.push(format!("size_t {count};"));
                (if field.is_packed() { "PACKED" } else { "LIST" }, count)
            } else if let Some(oneof) = oneof_of(field) {
                let case = cases.entry(oneof.name().to_owned()).or_insert_with(|| {
                    let case = scope.claim(&format!("{}_case", oneof.name()));
                    members.push(format!("uint32_t {case};"));
                    case
                });
                ("ONEOF", case.clone())
            } else if field.supports_presence() && !is_pointer && !message.is_map_entry() {
                let has = scope.claim(&format!("has_{}", field.name()));
                members.push(format!("bool {has};"));
                ("OPTIONAL", has)
            } else {
                ("PLAIN", member.clone())
            };
            members.push(match is_pointer {
                true => format!("const {value_type} *{member};"),
                false => format!("{value_type} {member};"),
            });
            rows.push(format!(
                "{{{}, EVERSHARD_TYPE_{kind}, EVERSHARD_SHAPE_{shape}, offsetof({name}, {member}), \
                 offsetof({name}, {companion}), {table}}},",
                field.number()
            ));
        }
        self.header.add("");
        for oneof in message.oneofs().filter(|it| !it.is_synthetic()) {
            let values = oneof
                .fields()
                .map(|it| (it.name().to_owned(), it.number().into()));
            self.constants(&format!("{name}_{}", oneof.name()), values);
        }
        let (members, table) = match rows.is_empty() {
            true => ("char unused;".into(), "NULL".into()),
            false => {
                add!(
                    self.source,
                    "static const EvershardField {name}_fields[] = {{\n{}\n}};",
                    rows.join("\n")
                );
                (members.join("\n"), format!("{name}_fields"))
            }
        };
        add!(
            self.header,
            "struct {name} {{\n{members}\n}};\nEVERSHARD_MESSAGE({name})"
        );
        add!(
            self.source,
            "const EvershardMessageType {name}_type = {{\"{}\", sizeof({name}), {table}, {}, {}}};\n",
            message.full_name(),
            rows.len(),
            message.is_map_entry()
        );
    }

    /// Its `EvershardFieldType`, the C type of one value, and a message's table.
    fn type_of(&self, field: &FieldDescriptor) -> (&'static str, String, String) {
        let kind = field.kind();
        let (tag, value_type) = match &kind {
            Kind::Double => ("FIXED64", "double"),
            Kind::Float => ("FIXED32", "float"),
            Kind::Int32 => ("INT32", "int32_t"),
            Kind::Int64 => ("VARINT64", "int64_t"),
            Kind::Uint32 => ("UINT32", "uint32_t"),
            Kind::Uint64 => ("VARINT64", "uint64_t"),
            Kind::Sint32 => ("SINT32", "int32_t"),
            Kind::Sint64 => ("SINT64", "int64_t"),
            Kind::Fixed32 => ("FIXED32", "uint32_t"),
            Kind::Fixed64 => ("FIXED64", "uint64_t"),
            Kind::Sfixed32 => ("FIXED32", "int32_t"),
            Kind::Sfixed64 => ("FIXED64", "int64_t"),
            Kind::Bool => ("BOOL", "bool"),
            Kind::String => ("TEXT", "EvershardText"),
            Kind::Bytes => ("DATA", "EvershardData"),
            Kind::Enum(it) => ("INT32", &*self.names[it.full_name()]),
            Kind::Message(it) => ("MESSAGE", &*self.names[it.full_name()]),
        };
        let table = kind.as_message().map(|_| format!("&{value_type}_type"));
        (tag, value_type.to_owned(), table.unwrap_or("NULL".into()))
    }
}
