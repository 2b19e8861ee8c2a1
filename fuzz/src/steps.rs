//! An input that has several parts. A separator, unlike a length, survives an insertion.

const SEPARATOR: &[u8] = b"\n~~\n";

pub fn split(mut input: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some(at) = input
        .windows(SEPARATOR.len())
        .position(|it| it == SEPARATOR)
    {
        parts.push(&input[..at]);
        input = &input[at + SEPARATOR.len()..];
    }
    parts.push(input);
    parts
}

pub fn join(parts: &[Vec<u8>]) -> Vec<u8> {
    parts.join(SEPARATOR)
}

/// A part whose first byte says what to do with the rest.
pub fn step(kind: u8, bytes: &[u8]) -> Vec<u8> {
    [&[kind], bytes].concat()
}

/// The kind and the bytes of each step.
pub fn read(input: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let parts = split(input).into_iter();
    parts.filter_map(|part| part.split_first().map(|(&kind, bytes)| (kind, bytes)))
}
