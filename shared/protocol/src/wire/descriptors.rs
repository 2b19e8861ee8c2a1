//! The descriptors that a server sends.
//!
//! `prost-reflect` expects them from a compiler. On others it can panic or overflow its stack.

use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
};

use prost::Message;
use prost_reflect::{
    Cardinality, DescriptorPool, Kind, MessageDescriptor, prost_types::FileDescriptorSet,
};

use super::WireError;

/// Reads a `FileDescriptorSet`, in which each file follows those that it imports.
pub(super) fn decode(bytes: &[u8]) -> Result<DescriptorPool, WireError> {
    let files = FileDescriptorSet::decode(bytes)?;
    let mut earlier = BTreeSet::new();
    for file in &files.file {
        let refuse = |why: &str| Err(WireError(format!("the schema's {:?} {why}", file.name())));
        if !matches!(file.syntax.as_deref(), None | Some("proto2" | "proto3")) {
            return refuse("is neither proto2 nor proto3");
        }
        if !file.dependency.iter().all(|it| earlier.contains(&**it)) {
            return refuse("imports a file that does not come before it");
        }
        if !earlier.insert(file.name()) {
            return refuse("is there twice");
        }
    }
    let pool = guarded(|| DescriptorPool::from_file_descriptor_set(files))?
        .map_err(|error| WireError(error.to_string()))?;
    let is_misshapen = |message: &MessageDescriptor| message.is_map_entry() && !is_pair(message);
    if let Some(entry) = pool.all_messages().find(is_misshapen) {
        let name = entry.full_name();
        return Err(WireError(format!(
            "the map entry {name} is not a key and a value"
        )));
    }
    Ok(pool)
}

/// Runs work that relies on the descriptors, for the faults that [`decode`] does not know of.
pub(super) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, WireError> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| WireError("the schema's descriptors are not valid".into()))
}

fn is_pair(entry: &MessageDescriptor) -> bool {
    let single = |number| {
        let field = entry.get_field(number);
        field.filter(|field| field.cardinality() != Cardinality::Repeated)
    };
    let key = single(1).zip(single(2)).map(|(key, _)| key.kind());
    !matches!(
        key,
        None | Some(Kind::Float | Kind::Double | Kind::Bytes | Kind::Enum(_) | Kind::Message(_))
    )
}

#[cfg(test)]
mod tests {
    use prost_reflect::prost_types::{FileDescriptorProto, field_descriptor_proto::Type};

    use super::*;
    use crate::{proto::world, wire::Schema};

    fn compile(source: &str) -> FileDescriptorSet {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("bag.proto"), source).unwrap();
        protox::compile(["bag.proto"], [folder.path()]).unwrap()
    }

    fn decode_changed(change: fn(&mut Vec<FileDescriptorProto>)) -> Result<(), WireError> {
        let source = r#"syntax = "proto3"; message Bag { map<string, uint32> items = 1; }"#;
        let mut files = compile(source);
        change(&mut files.file);
        decode(&files.encode_to_vec()).map(drop)
    }

    #[track_caller]
    fn assert_refused(cause: &str, change: fn(&mut Vec<FileDescriptorProto>)) {
        let error = decode_changed(change).unwrap_err();
        assert!(error.0.contains(cause), "{error}");
    }

    #[test]
    fn what_no_compiler_writes_is_refused_by_name() {
        assert_eq!(decode_changed(|_| {}), Ok(()));
        assert_refused("neither proto2", |files| {
            files[0].syntax = Some("editions".into())
        });
        assert_refused("twice", |files| files.push(files[0].clone()));
        assert_refused("imports", |files| {
            files[0].dependency.push("bag.proto".into());
            files[0].public_dependency.push(0);
        });
        assert_refused("map entry", |files| {
            files[0].message_type[0].nested_type[0].field.pop();
        });
        assert_refused("map entry", |files| {
            files[0].message_type[0].nested_type[0].field[0].set_type(Type::Float);
        });
    }

    /// `guarded` is for the library's bugs. No input that we know of may need it.
    #[test]
    fn no_damaged_schema_is_refused_by_a_panic() {
        let source = r#"syntax = "proto2"; package a;
            message Bag {
              map<string, Bag> items = 1;
              repeated sint32 counts = 2 [packed = true];
              oneof kind { Size size = 3 [default = BIG]; bytes tag = 4 [default = "x"]; }
              optional group Lid = 5 { optional float width = 1; }
              enum Size { option allow_alias = true; BIG = 0; HUGE = 0; reserved 7; }
              reserved 9; extensions 20 to 30;
            }
            extend Bag { optional bool is_open = 20; }
            service Shop { rpc Buy(Bag) returns (Bag); }"#;
        let mut files = compile(source);
        files.file[0].source_code_info = None;
        let whole = files.encode_to_vec();
        let bag = b"\x0a\x05\x0a\x01k\x12\x00\x12\x01\x03\x18\x00\x2b\x2c\xa0\x01\x01";
        let read = |descriptors: Vec<u8>| {
            let schema = Schema::new(world::Schema {
                descriptors: descriptors.into(),
                ..world::Schema::default()
            });
            schema.to_json("a.Bag", bag)
        };
        read(whole.clone()).unwrap();
        let panicked = guarded(|| panic!("out of bounds")).map(|()| serde_json::Value::Null);
        let mut culprits = Vec::new();
        for (index, &byte) in whole.iter().enumerate() {
            let flips = (0..8).map(|bit| byte ^ 1 << bit);
            for damaged in flips.chain([0, 1, 2, 3, 10, 11, 14, b'.']) {
                let mut bytes = whole.clone();
                bytes[index] = damaged;
                if read(bytes) == panicked {
                    culprits.push((index, damaged));
                }
            }
        }
        assert_eq!(culprits, []);
    }

    #[test]
    fn a_panic_of_the_library_is_an_error() {
        assert!(guarded(|| panic!("out of bounds")).is_err());
    }
}
