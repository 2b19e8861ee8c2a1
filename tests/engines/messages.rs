//! Generated messages against prost's.

use std::process::Command;

use evershard::{
    Described,
    prost::{Message, Name},
};
use fastrand::Rng;
use prost_reflect::{DescriptorPool, DynamicMessage, Kind, MessageDescriptor, Value};

use crate::{
    protos::{
        Everything, Keywords, Older,
        everything::{Crate, Grade, Owner},
        keywords,
    },
    support::Process,
};

/// The program reads lines of `TYPE HEX`. For each it decodes an `Everything` or an `Older`, and
/// prints it encoded again, or `malformed`. For `sample` it prints [`sample`], made by its own code.
pub fn assert_round_trips(mut command: Command) {
    let (mut random, mut program) = (Rng::with_seed(1), Process::spawn(command.arg("messages")));
    let pool = DescriptorPool::decode(Everything::DESCRIPTORS).unwrap();
    let descriptor = pool.get_message_by_name(&Everything::full_name()).unwrap();
    let mut draw = || message(&descriptor, &mut random, 0).encode_to_vec();
    // Two messages in a row are read as one, merged.
    let inputs =
        (0..300).map(|index| [draw(), if index % 3 == 0 { draw() } else { Vec::new() }].concat());
    let inputs = Vec::from_iter(inputs);
    let cut = |bytes: &Vec<u8>| bytes[..bytes.len() * 2 / 3].to_vec();
    let deep = (0..200).fold(Vec::new(), |inner, _| nested(&[0x12], &inner));
    let damaged = inputs.iter().map(cut).chain([nested(&[0x8A, 0x01], &deep)]);
    let lines = Vec::from_iter(inputs.iter().cloned().chain(damaged));

    program.write_line("sample -");
    for (name, bytes) in lines
        .iter()
        .flat_map(|it| [("everything", it), ("older", it)])
    {
        program.write_line(&format!("{name} {}-", hex::encode(bytes)));
    }
    let finished = program.finish();
    assert!(finished.status.success(), "{}", finished.stderr);
    let mut answers = finished.stdout.iter().map(|line| hex::decode(line).ok());
    let mut next = || answers.next().expect("each line is answered");
    assert_eq!(Everything::decode(&*next().unwrap()), Ok(sample()));
    let mut malformed = 0;
    for bytes in &lines {
        let expected = Everything::decode(&**bytes).ok();
        assert_eq!(next().map(|it| Everything::decode(&*it).unwrap()), expected);
        let older = next().map(|it| Older::decode(&*it).unwrap());
        match expected {
            Some(Everything { i32, text, .. }) => {
                let i64 = String::new();
                assert_eq!(older, Some(Older { i32, i64, text }));
            }
            None => malformed += 1,
        }
    }
    assert!((100..=301).contains(&malformed), "{malformed}");
}

/// A round trip alone would not notice two fields that are mistaken for each other.
fn sample() -> Everything {
    Everything {
        i32: i32::MIN,
        i64: i64::MIN,
        u64: u64::MAX,
        s64: -9_007_199_254_740_993,
        single: 0.5,
        text: "é😀".into(),
        grade: Grade::Below.into(),
        counts: vec![-1, 2],
        stock: [("ore".into(), u64::MAX)].into(),
        limit: Some(0),
        owner: Some(Owner::Cargo(Crate {
            label: "inner".into(),
            ..Crate::default()
        })),
        keywords: Some(Keywords {
            class: 1,
            namespace: "n".into(),
            keywords: "k".into(),
            items: vec![7],
            items_count: 12,
            has_value: true,
            union: Some(keywords::Union::Delete(0)),
            union_case: 17,
            ..Keywords::default()
        }),
        ..Everything::default()
    }
}

fn nested(tag: &[u8], inner: &[u8]) -> Vec<u8> {
    let mut bytes = tag.to_vec();
    evershard::prost::encode_length_delimiter(inner.len(), &mut bytes).unwrap();
    [&bytes, inner].concat()
}

fn message(descriptor: &MessageDescriptor, random: &mut Rng, depth: u32) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    for field in descriptor.fields() {
        if depth > 3 || random.bool() {
            continue;
        }
        let count = random.usize(..6);
        let mut draw = |kind: Kind| value(&kind, random, depth);
        let value = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let (key, value) = (entry.map_entry_key_field(), entry.map_entry_value_field());
                let pair = |_| (draw(key.kind()).into_map_key().unwrap(), draw(value.kind()));
                Value::Map((0..count).map(pair).collect())
            }
            kind if field.is_list() => {
                Value::List((0..count).map(|_| draw(kind.clone())).collect())
            }
            kind => draw(kind),
        };
        message.set_field(&field, value);
    }
    message
}

fn value(kind: &Kind, random: &mut Rng, depth: u32) -> Value {
    let any = random.u64(..) >> random.u32(..64);
    let bits = random
        .choice([0, u64::MAX, 1 << 63, 1 << 31, any, any, !any])
        .unwrap();
    let length = random.choice([0, 1, 5, 200]).unwrap();
    match kind {
        Kind::Double => Value::F64(bits as i64 as f64 / 3.0),
        Kind::Float => Value::F32(bits as i32 as f32 / 3.0),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Value::I32(bits as i32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Value::I64(bits as i64),
        Kind::Uint32 | Kind::Fixed32 => Value::U32(bits as u32),
        Kind::Uint64 | Kind::Fixed64 => Value::U64(bits),
        Kind::Bool => Value::Bool(random.bool()),
        Kind::Enum(_) => Value::EnumNumber(random.i32(-1..4)),
        Kind::String => {
            let letters = (0..length).map(|_| random.choice(['a', '\0', 'é', '😀']).unwrap());
            Value::String(letters.collect())
        }
        Kind::Bytes => Value::Bytes((0..length).map(|_| random.u8(..)).collect()),
        Kind::Message(inner) => Value::Message(message(inner, random, depth + 1)),
    }
}
