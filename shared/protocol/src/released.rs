//! Holds the `.proto` files to `proto/released.txt`, which lists all that a release has sent or stored.

use std::{collections::BTreeSet, fs, path::Path};

use prost_reflect::{DescriptorPool, FieldDescriptor, Kind};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/proto");

/// A line for each field and each value of an enum.
fn declared() -> BTreeSet<String> {
    let files = fs::read_dir(FOLDER).unwrap().map(|it| it.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|it| it == "proto"));
    let pool = DescriptorPool::from_file_descriptor_set(protox::compile(files, [FOLDER]).unwrap());
    let (pool, mut lines) = (pool.unwrap(), BTreeSet::new());
    for message in pool.all_messages() {
        lines.insert(message.full_name().to_owned());
        lines.extend(message.fields().map(|field| describe(&field)));
    }
    for names in pool.all_enums() {
        let values = names.values();
        lines.extend(values.map(|it| format!("{} = {}", it.full_name(), it.number())));
    }
    lines
}

fn describe(field: &FieldDescriptor) -> String {
    let kind = match field.kind() {
        Kind::Message(message) => message.full_name().to_owned(),
        Kind::Enum(names) => names.full_name().to_owned(),
        scalar => format!("{scalar:?}"),
    };
    let many = if field.is_list() { "repeated " } else { "" };
    format!("{} = {} {many}{kind}", field.full_name(), field.number())
}

#[test]
fn nothing_that_was_released_has_changed_and_all_that_is_new_is_listed() {
    let released = fs::read_to_string(Path::new(FOLDER).join("released.txt")).unwrap();
    let (released, declared) = (released.lines().map(str::to_owned).collect(), declared());
    let list = |one: &BTreeSet<String>, other| Vec::from_iter(one.difference(other).cloned());
    let (broken, new) = (list(&released, &declared), list(&declared, &released));
    assert!(broken.is_empty(), "gone or changed:\n{}", broken.join("\n"));
    assert!(new.is_empty(), "add to released.txt:\n{}", new.join("\n"));
}
