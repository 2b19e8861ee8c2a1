//! State packets: the datagrams that a world sends.
//!
//! ```text
//! header
//!   view     u8: the low byte of the view
//!   number   varint, from 1 in each view; or 0 if it only tells the tick, and is not acknowledged
//!   tick     varint
//!   frames   varint: how many frames the world had sent on lane 0
//!   settled  varint: the number of the last call on channel 0 that this state reflects
//!   rpcs     varint count; each a varint length and an `Rpc`
//! body (also the `state` of a frame)
//!   count    u16 LE; each:
//!     group  varint: it stands for the eight slots from group * 8
//!     mask   u8: a bit for each of them, lowest first, whose motion record follows
//!   then to the end, each:
//!     slot   varint
//!     kind   varint: the component's id * 2, + 1 if it was removed
//!     value  varint length and bytes, unless it was removed
//! ```

use prost::Message;

use super::{WireError, motion::Motion, varint};
use crate::proto::world::Rpc;

/// The largest state packet. It fits the smallest datagram that QUIC and WebTransport allow.
pub const MAX_PACKET: usize = 1100;

/// The number of a packet that only tells the tick.
pub const UNNUMBERED: u64 = 0;

/// How many slots share the two bytes that say which of them have a motion record.
pub const GROUP_SLOTS: usize = 8;

/// What precedes a packet's body.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    /// The low byte of the view.
    pub view: u8,
    /// What the client acknowledges.
    pub number: u64,
    /// When the body was true.
    pub tick: u64,
    /// The body may name entities that this many frames on lane 0 have spawned.
    pub frames: u64,
    /// The last call on channel 0 that the world has applied.
    pub settled: u64,
    /// Unreliable calls.
    pub rpcs: Vec<Rpc>,
}

impl Header {
    /// Appends the header.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.push(self.view);
        for number in [
            self.number,
            self.tick,
            self.frames,
            self.settled,
            self.rpcs.len() as u64,
        ] {
            varint::put(out, number);
        }
        for rpc in &self.rpcs {
            rpc.encode_length_delimited(out).expect("a vector grows");
        }
    }

    /// Reads a header, leaving the body in `input`.
    pub fn decode(input: &mut &[u8]) -> Result<Self, WireError> {
        let [view] = varint::take_array(input)?;
        let mut header = Self {
            view,
            number: varint::take(input)?,
            tick: varint::take(input)?,
            frames: varint::take(input)?,
            settled: varint::take(input)?,
            rpcs: Vec::new(),
        };
        for _ in 0..varint::take(input)? {
            header
                .rpcs
                .push(Rpc::decode(varint::take_delimited(input)?)?);
        }
        Ok(header)
    }
}

/// Assembles a body from bytes that were encoded once for all clients.
#[derive(Default)]
pub struct Body {
    group_count: u16,
    /// The last group, and where its mask is.
    last_group: Option<(u32, usize)>,
    motions: Vec<u8>,
    components: Vec<u8>,
}

impl Body {
    /// The most that an entry adds to the bytes that it is given.
    pub const ENTRY_OVERHEAD: usize = 10;

    /// What a body has besides its entries.
    pub const COUNT_BYTES: usize = 2;

    /// Adds a motion record. It is shorter if it follows that of a lower slot of its group.
    #[inline]
    pub fn put_motion(&mut self, slot: u32, record: &[u8]) {
        let (group, bit) = (
            slot / GROUP_SLOTS as u32,
            1 << (slot as usize % GROUP_SLOTS),
        );
        match self.last_group {
            Some((last, mask)) if last == group && self.motions[mask] < bit => {
                self.motions[mask] |= bit;
            }
            _ => self.begin_group(group, bit),
        }
        self.motions.extend_from_slice(record);
    }

    /// Adds the motion records of the slots that `mask` picks from a group. `write` puts them at
    /// the start of its buffer, and returns their length.
    #[inline]
    pub fn put_motions<const ROOM: usize>(
        &mut self,
        group: u32,
        mask: u8,
        write: impl FnOnce(&mut [u8; ROOM]) -> usize,
    ) {
        self.begin_group(group, mask);
        let start = self.motions.len();
        self.motions.extend_from_slice(&[0; ROOM]);
        let length = self.motions.last_chunk_mut().map_or(0, write);
        self.motions.truncate(start + length);
    }

    /// A body holds at most 65,535 groups.
    #[inline]
    fn begin_group(&mut self, group: u32, mask: u8) {
        self.group_count += 1;
        varint::put(&mut self.motions, group.into());
        self.last_group = Some((group, self.motions.len()));
        self.motions.push(mask);
    }

    /// Adds a component's value, or its removal.
    pub fn put_component(&mut self, slot: u32, component: u32, value: Option<&[u8]>) {
        let out = &mut self.components;
        varint::put(out, slot.into());
        varint::put(out, u64::from(component) << 1 | u64::from(value.is_none()));
        if let Some(value) = value {
            varint::put(out, value.len() as u64);
            out.extend_from_slice(value);
        }
    }

    /// The size of its entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.motions.len() + self.components.len()
    }

    /// Whether it has no entry.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Appends the body, and empties it for the next.
    #[inline]
    pub fn drain_into(&mut self, out: &mut Vec<u8>) {
        self.last_group = None;
        out.extend(std::mem::take(&mut self.group_count).to_le_bytes());
        out.append(&mut self.motions);
        out.append(&mut self.components);
    }
}

/// One change in a body.
#[derive(Debug, PartialEq)]
pub enum Entry<'a> {
    /// `None` if the entity has no position.
    Motion(Option<Motion>),
    /// A component's id, and its value unless it was removed.
    Component(u32, Option<&'a [u8]>),
}

/// Hands each entry of a body of `tick` to `apply`, with its slot.
pub fn read_body(
    mut input: &[u8],
    tick: u64,
    mut apply: impl FnMut(u32, Entry<'_>) -> Result<(), WireError>,
) -> Result<(), WireError> {
    let input = &mut input;
    for _ in 0..u16::from_le_bytes(varint::take_array(input)?) {
        let first = varint::take_u32(input)?.checked_mul(GROUP_SLOTS as u32);
        let first = first.ok_or_else(|| WireError("a slot is too large".into()))?;
        let [mask] = varint::take_array(input)?;
        for offset in (0..GROUP_SLOTS as u32).filter(|offset| mask >> offset & 1 == 1) {
            apply(first + offset, Entry::Motion(Motion::decode(input, tick)?))?;
        }
    }
    while !input.is_empty() {
        let (slot, kind) = (varint::take_u32(input)?, varint::take_u32(input)?);
        let value = (kind & 1 == 0)
            .then(|| varint::take_delimited(input))
            .transpose()?;
        apply(slot, Entry::Component(kind >> 1, value))?;
    }
    Ok(())
}
