//! A game's messages as TypeScript types, in the shape in which the web client reads them.

use std::collections::BTreeMap;

use prost_reflect::{FieldDescriptor, Kind};

use crate::{
    Types,
    code::{Code, add},
    names::Scope,
};

/// The words that cannot name a type, and the types that the declarations use.
const TAKEN: &str = "abstract any as asserts await bigint boolean break case catch class const continue debugger
    default delete do else enum export extends false finally for function if implements import in infer
    instanceof interface intrinsic keyof let never new null number object package private protected public
    readonly return static string super switch symbol this throw true try type typeof undefined unique
    unknown var void while with yield Record Uint8Array Messages";

pub fn generate(types: &Types) -> String {
    let messages = || types.messages.values().filter(|it| !it.is_map_entry());
    let described = (messages().map(|it| (it.full_name(), it.package_name())))
        .chain((types.enums.values()).map(|it| (it.full_name(), it.package_name())));
    let mut described = Vec::from_iter(described);
    // A game's own types get the plain names.
    described.sort_by_key(|(_, package)| package.split('.').next() == Some("evershard"));
    let mut scope = Scope::without(TAKEN);
    let names = BTreeMap::from_iter(described.into_iter().map(|(full, package)| {
        let within = full[package.len()..].trim_start_matches('.');
        (full, scope.claim(&within.replace('.', "_")))
    }));

    let (mut code, mut by_short_name) = (Code::default(), BTreeMap::<_, Vec<&str>>::new());
    code.add("// Written by `sdk typescript`. Run that again instead of editing this file.\n");
    for enumeration in types.enums.values() {
        let values = enumeration.values().map(|it| format!("{:?}", it.name()));
        let (name, values) = (&names[enumeration.full_name()], Vec::from_iter(values));
        add!(
            code,
            "export type {name} = {} | number;\n",
            values.join(" | ")
        );
    }
    for message in messages() {
        let name = &names[message.full_name()];
        by_short_name.entry(message.name()).or_default().push(name);
        add!(code, "/** `{}` */", message.full_name());
        if message.fields().len() == 0 {
            // An empty interface would take any value.
            add!(code, "export type {name} = Record<string, never>;\n");
            continue;
        }
        add!(code, "export type {name} = {{");
        for field in message.fields() {
            let absent = if field.supports_presence() { "?" } else { "" };
            add!(
                code,
                "{}{absent}: {};",
                field.name(),
                field_type(&field, &names)
            );
        }
        code.add("};\n");
    }
    code.add(
        "/** By the short names that components and RPCs go by. */\nexport interface Messages {",
    );
    for (short, names) in by_short_name {
        add!(code, "{short}: {};", names.join(" | "));
    }
    code.add("}");
    code.finish()
}

fn field_type(field: &FieldDescriptor, names: &BTreeMap<&str, String>) -> String {
    let item = match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            let value = field_type(&entry.map_entry_value_field(), names);
            return format!("Record<string, {value}>");
        }
        Kind::Message(it) => &names[it.full_name()],
        Kind::Enum(it) => &names[it.full_name()],
        Kind::Bool => "boolean",
        Kind::String => "string",
        Kind::Bytes => "Uint8Array",
        Kind::Int64 | Kind::Uint64 | Kind::Sint64 | Kind::Fixed64 | Kind::Sfixed64 => {
            "number | bigint"
        }
        _ => "number",
    };
    match field.is_list() {
        true if item.contains(' ') => format!("({item})[]"),
        true => format!("{item}[]"),
        false => item.to_owned(),
    }
}
