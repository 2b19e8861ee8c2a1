//! Deltas: how one version of a large value is made from the one before.
//!
//! ```text
//! to the end, each:
//!   head    varint: a length * 2, + 1 if it copies
//!   offset  varint, if it copies: append that many bytes of the old value from here
//!   bytes   if not: append these
//! ```
//!
//! They work on bytes, so a field, a list's item and a map's entry are all alike to them.

use super::{MAX_VALUE_BYTES, WireError, varint};

/// How many deltas one patch may have.
pub const MAX_DELTAS: usize = 64;
/// A shorter copy saves next to nothing.
const MIN_COPY: usize = 8;
/// How many bytes are looked up together. A list's items look alike, so fewer would often find the wrong one.
const WINDOW: usize = 32;
/// Of a longer value, only every so many positions are indexed.
const MAX_INDEXED: usize = 1 << 12;

/// The delta that makes `new` from `old`, in time linear in their lengths.
pub fn encode(old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut delta, index) = (Vec::new(), Index::of(old));
    // The last copy ended at `copied` in `old`, and at `written` in `new`.
    let (mut copied, mut written, mut at) = (0, 0, 0);
    while let Some(start) = new[at..].first_chunk::<MIN_COPY>() {
        let in_place = copied + at - written;
        let from_the_end = (old.len() + at).saturating_sub(new.len());
        let moved = new[at..].first_chunk().map(|window| index.find(window));
        let longest = ([in_place, from_the_end].into_iter().chain(moved))
            .filter(|&from| old.get(from..).and_then(<[u8]>::first_chunk) == Some(start))
            .map(|from| (common(old[from..].iter(), new[at..].iter()), from))
            .max();
        let Some((length, from)) = longest else {
            at += 1;
            continue;
        };
        let before = common(old[..from].iter().rev(), new[written..at].iter().rev());
        put_bytes(&mut delta, &new[written..at - before]);
        varint::put(&mut delta, (before + length) as u64 * 2 + 1);
        varint::put(&mut delta, (from - before) as u64);
        (copied, written, at) = (from + length, at + length, at + length);
    }
    put_bytes(&mut delta, &new[written..]);
    delta
}

/// What `delta` makes of `old`.
pub fn apply(old: &[u8], mut delta: &[u8]) -> Result<Vec<u8>, WireError> {
    let mut new = Vec::with_capacity(old.len());
    while !delta.is_empty() {
        let head = varint::take_u32(&mut delta)? as usize;
        let part = match head & 1 {
            0 => delta.split_off(..head / 2),
            _ => (old.get(varint::take_u32(&mut delta)? as usize..))
                .and_then(|it| it.get(..head / 2)),
        };
        let part = part.ok_or_else(|| WireError("a delta reads past the end".into()))?;
        if new.len() + part.len() > MAX_VALUE_BYTES {
            return Err(WireError("a delta makes too large a value".into()));
        }
        new.extend_from_slice(part);
    }
    Ok(new)
}

fn put_bytes(delta: &mut Vec<u8>, bytes: &[u8]) {
    if !bytes.is_empty() {
        varint::put(delta, bytes.len() as u64 * 2);
        delta.extend_from_slice(bytes);
    }
}

fn common<'a>(one: impl Iterator<Item = &'a u8>, other: impl Iterator<Item = &'a u8>) -> usize {
    one.zip(other)
        .take_while(|(one, other)| one == other)
        .count()
}

/// For the hash of some bytes, a position at which a value may have them.
struct Index(Vec<u32>);

impl Index {
    fn of(value: &[u8]) -> Self {
        let mut index = Self(vec![
            0;
            (value.len().min(MAX_INDEXED) * 2).next_power_of_two()
        ]);
        // Odd, or it would keep step with the items of many lists.
        let stride = (value.len() / MAX_INDEXED) | 1;
        for at in (0..value.len()).step_by(stride) {
            if let Some(window) = value[at..].first_chunk() {
                let bucket = index.bucket(window);
                index.0[bucket] = at as u32;
            }
        }
        index
    }

    fn find(&self, window: &[u8; WINDOW]) -> usize {
        self.0[self.bucket(window)] as usize
    }

    fn bucket(&self, window: &[u8; WINDOW]) -> usize {
        let mix = |hash: u64, word: &[u8; 8]| {
            (hash.rotate_left(29) ^ u64::from_le_bytes(*word)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        };
        let hash = window.as_chunks().0.iter().fold(0, mix);
        (hash >> 48) as usize & (self.0.len() - 1)
    }
}
