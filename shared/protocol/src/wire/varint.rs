//! Protobuf's variable-length integers and fixed-size reads, over plain slices.

use super::WireError;

#[inline]
pub fn put(out: &mut Vec<u8>, mut value: u64) {
    // prost's goes through `BufMut`, which copies each byte with a call.
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn put_signed(out: &mut Vec<u8>, value: i32) {
    put(out, u64::from(((value << 1) ^ (value >> 31)) as u32));
}

#[inline]
pub fn take(input: &mut &[u8]) -> Result<u64, WireError> {
    Ok(prost::encoding::decode_varint(input)?)
}

pub fn take_u32(input: &mut &[u8]) -> Result<u32, WireError> {
    u32::try_from(take(input)?).map_err(|_| WireError("a number is too large".into()))
}

pub fn take_signed(input: &mut &[u8]) -> Result<i32, WireError> {
    let zigzag = take_u32(input)?;
    Ok((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32))
}

#[inline]
pub fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], WireError> {
    let (head, rest) = input.split_first_chunk().ok_or_else(WireError::truncated)?;
    *input = rest;
    Ok(*head)
}

/// A length, and then that many bytes.
pub fn take_delimited<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], WireError> {
    let length = take_u32(input)? as usize;
    input.split_off(..length).ok_or_else(WireError::truncated)
}
