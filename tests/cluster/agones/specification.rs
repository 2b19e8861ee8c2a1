//! The REST interface of Agones's SDK server, read from the `.proto` files that define it.
//!
//! They are the Agones project's, under Apache-2.0, and come with its crate, which `tests/install`
//! fetches and nothing compiles.

use std::{path::PathBuf, sync::LazyLock};

use protox::prost_reflect::{
    DescriptorPool, DynamicMessage, MessageDescriptor, MethodDescriptor, SerializeOptions,
};
use serde_json::{Value, json};

pub const MANIFESTS: &str = include_str!("../../../deploy/agones.yaml");
const CRATE: &str = "agones-1.61.0";

static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cargo"));
    let registries = std::fs::read_dir(home.join("registry/src")).unwrap();
    let mut folders = registries.map(|it| it.unwrap().path().join(CRATE).join("proto"));
    let folder = folders.find(|it| it.is_dir());
    let folder = folder.unwrap_or_else(|| panic!("{CRATE} is missing: run tests/install"));
    let includes = ["sdk", "googleapis", "grpc-gateway"].map(|it| folder.join(it));
    let mut compiler = protox::Compiler::new(includes).unwrap();
    let compiler = compiler.open_files(["sdk.proto", "beta/beta.proto"]);
    compiler.unwrap().descriptor_pool()
});

/// The RPC that an HTTP request stands for, and its message. Anything undefined is an error.
pub fn decode(verb: &str, path: &str, body: &str) -> Result<(MethodDescriptor, Value), String> {
    let extension = POOL.get_extension_by_name("google.api.http").unwrap();
    for method in POOL
        .services()
        .flat_map(|it| it.methods().collect::<Vec<_>>())
    {
        let options = method.options();
        let rule = json!(options.get_extension(&extension).as_message());
        let Some(template) = rule[verb.to_lowercase()].as_str() else {
            continue;
        };
        let mut message = match rule["body"].as_str() {
            None => json!({}),
            Some(field) => match serde_json::from_str::<Value>(body) {
                Ok(body) if field == "*" => body,
                Ok(body) => json!({ field: body }),
                Err(error) => return Err(format!("{verb} {path}: {error}")),
            },
        };
        match template.strip_suffix('}').and_then(|it| it.split_once('{')) {
            Some((prefix, field)) if path.starts_with(prefix) => {
                let field = field
                    .split('.')
                    .fold(&mut message, |it, name| &mut it[name]);
                *field = path[prefix.len()..].into();
            }
            None if template == path => {}
            _ => continue,
        }
        return Ok((method.clone(), canonical(method.input(), message)?));
    }
    Err(format!("{verb} {path} is not in the specification"))
}

/// Checks a message against its definition, and writes it as the SDK server does.
pub fn canonical(descriptor: MessageDescriptor, message: Value) -> Result<Value, String> {
    let message = DynamicMessage::deserialize(descriptor, message).map_err(|it| it.to_string())?;
    let options = SerializeOptions::new().use_proto_field_name(true);
    let written = message.serialize_with_options(serde_json::value::Serializer, &options);
    Ok(written.unwrap())
}

#[test]
fn what_the_specification_lacks_is_refused() {
    let (method, message) = decode("PATCH", "/v1beta1/counters/a", r#"{"count": 3}"#).unwrap();
    let expected = json!({ "counterUpdateRequest": { "name": "a", "count": "3" } });
    assert_eq!((method.name(), message), ("UpdateCounter", expected));
    assert!(decode("PATCH", "/v1beta1/counters/a", r#"{"amount": 3}"#).is_err());
    assert!(decode("PUT", "/ready", "{}").is_err());
    assert!(decode("POST", "/ready", "").is_err());
}
