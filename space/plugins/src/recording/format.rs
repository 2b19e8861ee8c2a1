//! The file around the frames of `recording.proto`. Numbers are little-endian.
//!
//! ```text
//! file  = "EVSHDREC" version:u32 frame*
//! frame = length:u32 checksum:u32 Frame     the checksum is the low half of the Frame's XXH3-64
//! ```

use std::{io::Read, sync::LazyLock};

use bytes::Bytes;
use evershard_protocol::proto::{
    RECORDING_DESCRIPTORS,
    recording::{Frame, frame},
};
use prost::{
    Message,
    encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field},
};
use prost_reflect::{DescriptorPool, Kind, MessageDescriptor};
use xxhash_rust::xxh3::xxh3_64;

const MAGIC: &[u8; 8] = b"EVSHDREC";
/// Raise it when an older build would misread a file. Every earlier version must still be read.
pub(super) const VERSION: u32 = 2;
pub(super) const MAX_FRAME_BYTES: usize = 64 << 20;
/// Two bytes of an empty message decode to a struct of a hundred or more, so a frame's length
/// alone does not bound its memory.
pub(super) const MAX_FRAME_MESSAGES: usize = 1 << 20;

static FRAME: LazyLock<MessageDescriptor> = LazyLock::new(|| {
    let pool = DescriptorPool::decode(RECORDING_DESCRIPTORS).ok();
    pool.and_then(|pool| pool.get_message_by_name("evershard.recording.Frame"))
        .expect("the build script has compiled recording.proto")
});

/// Why bytes cannot be read as a recording.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    /// It does not begin as one.
    #[error("this is not a recording")]
    NotARecording,
    /// It has this version of the format, which no build so far has written.
    #[error(
        "the recording has format version {0}, and this build reads up to version {VERSION}: replay it with a newer one"
    )]
    Version(u32),
    /// A frame is there in full, and is not what was written.
    #[error("the recording is damaged at byte {offset}: {why}")]
    Damaged {
        /// Where the frame begins.
        offset: u64,
        /// What is wrong with it.
        why: String,
    },
    /// The reader failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub(super) fn header() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

/// `None` if a reader would refuse it as too large.
pub(super) fn encode(kind: frame::Kind) -> Option<Vec<u8>> {
    let body = Frame { kind: Some(kind) }.encode_to_vec();
    (body.len() <= MAX_FRAME_BYTES && is_bounded(&body)).then(|| enclose(&body))
}

pub(super) fn enclose(body: &[u8]) -> Vec<u8> {
    let length = body.len() as u32;
    [&length.to_le_bytes(), &checksum(body).to_le_bytes(), body].concat()
}

fn checksum(body: &[u8]) -> u32 {
    xxh3_64(body) as u32
}

/// Reads a frame at a time, and trusts none.
pub(super) struct FrameReader<R> {
    source: R,
    pub version: u32,
    /// Of the frame that was read last.
    offset: u64,
    next_offset: u64,
}

impl<R: Read> FrameReader<R> {
    pub fn new(source: R) -> Result<Self, FormatError> {
        let mut reader = Self {
            source,
            version: 0,
            offset: 0,
            next_offset: 0,
        };
        match reader.take_words()? {
            Some([first, second, version]) if [first, second].as_flattened() == MAGIC => {
                match u32::from_le_bytes(version) {
                    0 => Err(FormatError::NotARecording),
                    version @ 1..=VERSION => Ok(Self { version, ..reader }),
                    other => Err(FormatError::Version(other)),
                }
            }
            _ => Err(FormatError::NotARecording),
        }
    }

    /// `None` where the bytes end, within a frame or after one.
    pub fn next(&mut self) -> Result<Option<frame::Kind>, FormatError> {
        self.offset = self.next_offset;
        let Some(words) = self.take_words()? else {
            return Ok(None);
        };
        let [length, expected] = words.map(u32::from_le_bytes);
        if length as usize > MAX_FRAME_BYTES {
            return Err(self.damaged(format!("a frame claims {length} bytes")));
        }
        let Some(body) = self.take(length as usize)? else {
            return Ok(None);
        };
        if checksum(&body) != expected {
            return Err(self.damaged("a frame does not match its checksum"));
        }
        if !is_bounded(&body) {
            return Err(self.damaged(format!(
                "a frame is malformed, or has over {MAX_FRAME_MESSAGES} messages"
            )));
        }
        let frame = Frame::decode(Bytes::from(body)).map_err(|error| self.damaged(error))?;
        let unknown = || self.damaged("a frame is of no known kind");
        frame.kind.map(Some).ok_or_else(unknown)
    }

    /// Blames the frame that was read last.
    pub fn damaged(&self, why: impl ToString) -> FormatError {
        FormatError::Damaged {
            offset: self.offset,
            why: why.to_string(),
        }
    }

    fn take_words<const N: usize>(&mut self) -> std::io::Result<Option<[[u8; 4]; N]>> {
        let bytes = self.take(4 * N)?;
        Ok(bytes.and_then(|bytes| bytes.as_chunks().0.try_into().ok()))
    }

    /// It allocates for the bytes that are there, and not for those that are claimed.
    fn take(&mut self, count: usize) -> std::io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        (self.source.by_ref().take(count as u64)).read_to_end(&mut bytes)?;
        self.next_offset += bytes.len() as u64;
        Ok((bytes.len() == count).then_some(bytes))
    }
}

/// Whether decoding it makes at most [`MAX_FRAME_MESSAGES`], each of which takes two bytes or more.
fn is_bounded(body: &[u8]) -> bool {
    body.len() <= 2 * MAX_FRAME_MESSAGES
        || allowance_after(&FRAME, body, MAX_FRAME_MESSAGES).is_some()
}

/// Counts the nested messages off an allowance. `None` if it runs out, or the bytes are malformed.
/// No message of a frame contains itself, which bounds the depth.
fn allowance_after(
    message: &MessageDescriptor,
    mut bytes: &[u8],
    mut left: usize,
) -> Option<usize> {
    while !bytes.is_empty() {
        let (number, wire_type) = decode_key(&mut bytes).ok()?;
        match message.get_field(number).map(|field| field.kind()) {
            Some(Kind::Message(inner)) if wire_type == WireType::LengthDelimited => {
                let length = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
                left = allowance_after(&inner, bytes.split_off(..length)?, left.checked_sub(1)?)?;
            }
            _ => skip_field(wire_type, number, &mut bytes, DecodeContext::default()).ok()?,
        }
    }
    Some(left)
}
