//! Changes that keep an input's outer layers whole, so that the damage reaches the inner ones.

use fastrand::Rng;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

use crate::steps;

const FLOATS: [f32; 9] = [
    0.0,
    -1.0,
    1e-40,
    1e-20,
    2e9,
    3e38,
    -3e38,
    f32::INFINITY,
    f32::NAN,
];
const NUMERALS: &str = "0 -1 0.0001 4097 2147483647 -2147483648 4294967295 3e38 -3e38 1e-40 NaN";

pub fn bytes(input: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..=input.len());
    match (random.u8(..8), input.get_mut(at)) {
        (0, _) => input.truncate(at),
        (1, _) | (_, None) => input.insert(at, random.u8(..)),
        (2, _) => drop(input.splice(at..=at, pick(&FLOATS, random).to_le_bytes())),
        (3, Some(byte)) => *byte = random.u8(..),
        (_, Some(byte)) => *byte ^= 1 << random.u8(..8),
    }
}

/// Changes a number, a line or a byte.
pub fn text(input: &mut Vec<u8>, random: &mut Rng) {
    match random.u8(..4) {
        0 => bytes(input, random),
        1 => {
            let mut lines: Vec<_> = input.split(|&byte| byte == b'\n').collect();
            rearrange(&mut lines, random);
            *input = lines.join(&b'\n');
        }
        _ => {
            let same = |a: &u8, b: &u8| a.is_ascii_digit() == b.is_ascii_digit();
            let mut runs: Vec<&[u8]> = input.chunk_by(same).collect();
            let numbers = runs.iter_mut().filter(|run| run[0].is_ascii_digit());
            if let Some(number) = random.choice(numbers.collect::<Vec<_>>()) {
                *number = pick(&Vec::from_iter(NUMERALS.split(' ')), random).as_bytes();
            }
            *input = runs.concat();
        }
    }
}

/// Changes the order of [`steps`], or one of their messages.
pub fn script(input: &mut Vec<u8>, random: &mut Rng) {
    let mut parts: Vec<_> = steps::split(input).into_iter().map(Vec::from).collect();
    let with_bytes: Vec<_> = (0..parts.len()).filter(|&at| parts[at].len() > 1).collect();
    match random.choice(with_bytes).filter(|_| random.u8(..4) > 0) {
        Some(at) => {
            let mut rest = parts[at].split_off(1);
            message(&mut rest, random);
            parts[at].append(&mut rest);
        }
        None => rearrange(&mut parts, random),
    }
    *input = steps::join(&parts);
}

#[derive(Clone)]
struct Field {
    number: u32,
    wire_type: WireType,
    /// Without its length.
    value: Vec<u8>,
}

/// Changes one protobuf field at any depth, and the lengths round it. Other bytes change blindly.
pub fn message(input: &mut Vec<u8>, random: &mut Rng) {
    let Some(mut fields) = fields_of(input) else {
        return bytes(input, random);
    };
    let at = random.usize(..fields.len().max(1));
    match (random.u8(..8), fields.get_mut(at)) {
        // A field that is 0 is not there to be changed.
        (0, _) | (_, None) => fields.push(Field {
            number: random.u32(1..15),
            wire_type: WireType::Varint,
            value: varint(random),
        }),
        (1, _) => rearrange(&mut fields, random),
        (
            _,
            Some(Field {
                wire_type, value, ..
            }),
        ) => match wire_type {
            WireType::Varint => *value = varint(random),
            WireType::ThirtyTwoBit => *value = pick(&FLOATS, random).to_le_bytes().into(),
            WireType::SixtyFourBit => *value = number(random).to_le_bytes().into(),
            _ => message(value, random),
        },
    }
    input.clear();
    for field in fields {
        encode_key(field.number, field.wire_type, input);
        if field.wire_type == WireType::LengthDelimited {
            encode_varint(field.value.len() as u64, input);
        }
        input.extend(field.value);
    }
}

fn fields_of(mut input: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !input.is_empty() {
        let (number, wire_type) = decode_key(&mut input).ok()?;
        let length = match wire_type {
            WireType::Varint => input.iter().position(|&byte| byte < 0x80)? + 1,
            WireType::ThirtyTwoBit => 4,
            WireType::SixtyFourBit => 8,
            WireType::LengthDelimited => decode_varint(&mut input).ok()? as usize,
            WireType::StartGroup | WireType::EndGroup => return None,
        };
        let value = input.split_off(..length)?.to_vec();
        fields.push(Field {
            number,
            wire_type,
            value,
        });
    }
    Some(fields)
}

/// Small, or at the edge of a type.
fn number(random: &mut Rng) -> u64 {
    match pick(&[0, 0, 1 << 31, u32::MAX.into(), u64::MAX], random) {
        0 => random.u64(..16),
        edge => edge - random.u64(..3),
    }
}

fn varint(random: &mut Rng) -> Vec<u8> {
    let mut encoded = Vec::new();
    encode_varint(number(random), &mut encoded);
    encoded
}

/// Loses, repeats or moves one of at least one item.
fn rearrange<T: Clone>(items: &mut Vec<T>, random: &mut Rng) {
    let (from, to) = (random.usize(..items.len()), random.usize(..items.len()));
    match random.u8(..3) {
        0 => drop(items.remove(from)),
        1 => items.insert(to, items[from].clone()),
        _ => items.swap(from, to),
    }
}

fn pick<T: Copy>(items: &[T], random: &mut Rng) -> T {
    items[random.usize(..items.len())]
}
