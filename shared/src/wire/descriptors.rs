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

    fn decode_changed(change: fn(&mut Vec<FileDescriptorProto>)) -> Result<(), WireError> {
        let source = r#"syntax = "proto3"; message Bag { map<string, uint32> items = 1; }"#;
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("bag.proto"), source).unwrap();
        let mut files = protox::compile(["bag.proto"], [folder.path()]).unwrap();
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

    #[test]
    fn a_panic_of_the_library_is_an_error() {
        assert!(guarded(|| panic!("out of bounds")).is_err());
    }
}
