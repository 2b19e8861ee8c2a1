//! Components whose float fields travel in fewer bits than protobuf's 32.
//!
//! A value starts with each [`PackedField`] in the schema's order, little-endian in as many
//! whole bytes as its bits need. The message's other fields follow as protobuf.

use half::f16;
use prost::encoding::{self, DecodeContext, WireType};

use super::WireError;
use crate::proto::world::PackedField;

/// The most bits that a quantised field may have: more than a float holds.
pub const MAX_BITS: u32 = 24;

/// Turns a message's protobuf bytes into their packed form. Values outside a range are clamped.
pub fn pack(fields: &[PackedField], mut protobuf: &[u8]) -> Result<Vec<u8>, WireError> {
    let mut floats = vec![0.0; fields.len()];
    let mut rest = Vec::new();
    while !protobuf.is_empty() {
        let start = protobuf;
        let (number, wire_type) = encoding::decode_key(&mut protobuf)?;
        let context = DecodeContext::default();
        if let Some(index) = fields.iter().position(|field| field.number == number) {
            encoding::float::merge(wire_type, &mut floats[index], &mut protobuf, context)?;
        } else {
            encoding::skip_field(wire_type, number, &mut protobuf, context)?;
            rest.extend_from_slice(&start[..start.len() - protobuf.len()]);
        }
    }
    let mut packed = Vec::new();
    for (field, float) in fields.iter().zip(floats) {
        let code = match field.bits {
            0 => f16::from_f32(float).to_bits().into(),
            _ => {
                let share = f64::from(float - field.min) / f64::from(field.max - field.min);
                (share.clamp(0.0, 1.0) * steps(field)).round() as u32
            }
        };
        packed.extend_from_slice(&code.to_le_bytes()[..width(field)]);
    }
    packed.append(&mut rest);
    Ok(packed)
}

/// Turns a packed value back into protobuf bytes.
pub fn unpack(fields: &[PackedField], mut packed: &[u8]) -> Result<Vec<u8>, WireError> {
    let mut protobuf = Vec::new();
    for field in fields {
        if field.bits > MAX_BITS || !(encoding::MIN_TAG..=encoding::MAX_TAG).contains(&field.number)
        {
            return Err(WireError(
                "the schema has an impossible packed field".into(),
            ));
        }
        let mut code = [0; 4];
        code[..width(field)].copy_from_slice(
            packed
                .split_off(..width(field))
                .ok_or_else(WireError::truncated)?,
        );
        let code = u32::from_le_bytes(code);
        let float = match field.bits {
            0 => f16::from_bits(code as u16).to_f32(),
            _ => {
                (f64::from(field.min)
                    + f64::from(field.max - field.min) * f64::from(code) / steps(field))
                    as f32
            }
        };
        encoding::encode_key(field.number, WireType::ThirtyTwoBit, &mut protobuf);
        protobuf.extend(float.to_le_bytes());
    }
    protobuf.extend_from_slice(packed);
    Ok(protobuf)
}

fn width(field: &PackedField) -> usize {
    match field.bits {
        0 => 2,
        bits => bits.div_ceil(8) as usize,
    }
}

fn steps(field: &PackedField) -> f64 {
    f64::from((1_u32 << field.bits) - 1)
}
