//! A game's simulation, and how one frame of it is run by a client or the referee.

use ring::digest::SHA256;

use super::proto::{Frame, operation::Kind};
use crate::ids::CharacterId;

/// The state of a match, which every client works out for itself from the same frames.
///
/// It must come out the same on every machine: use whole numbers and ordered collections, keep
/// the random source in the state, and read no clock.
pub trait Simulation: Sized {
    /// Reads what [`save`](Self::save) wrote, or the bytes that the match was started with.
    fn load(state: &[u8]) -> Result<Self, String>;

    /// All of the state, in at most 1 MiB. Equal states must give equal bytes.
    fn save(&self) -> Vec<u8>;

    /// Runs a frame. Inputs are whatever players sent: one may have none in a frame or several,
    /// and no bytes may cause a panic.
    fn step(&mut self, frame: u64, operations: &[Operation<'_>]);

    /// A number that differs whenever the state does, asked for after a frame. By default it is
    /// made from [`save`](Self::save), so a large state wants a cheaper one.
    fn hash(&self) -> u64 {
        digest(&self.save())
    }
}

/// One thing that happens in a frame. Joins and leaves come first, and then inputs by seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum Operation<'a> {
    /// A character takes a seat, with the data that gameplay gave.
    Join {
        seat: u32,
        character: CharacterId,
        data: &'a [u8],
    },
    /// A seat is given up.
    Leave { seat: u32 },
    /// What the player in a seat submitted.
    Input { seat: u32, data: &'a [u8] },
}

/// What running a frame gave.
pub struct Outcome {
    /// Of the state after it.
    pub hash: u64,
    /// That state, at a checkpoint.
    pub saved: Option<Vec<u8>>,
}

/// A hash that a player cannot find other bytes for.
pub fn digest(bytes: &[u8]) -> u64 {
    let sha = ring::digest::digest(&SHA256, bytes);
    u64::from_le_bytes(std::array::from_fn(|index| sha.as_ref()[index]))
}

/// Whether the state after a frame is saved. Its hash is then the digest of those bytes, so a
/// server can check a snapshot that it cannot read.
pub fn is_checkpoint(number: u64, frame: &Frame, snapshot_every: u32) -> bool {
    frame.end.is_some() || number.is_multiple_of(snapshot_every.into())
}

/// Runs one frame.
pub fn run_frame(
    simulation: &mut impl Simulation,
    number: u64,
    frame: &Frame,
    snapshot_every: u32,
) -> Outcome {
    let operations = frame.operations.iter().filter_map(|operation| {
        let seat = operation.seat;
        Some(match operation.kind.as_ref()? {
            Kind::Input(data) => Operation::Input { seat, data },
            Kind::Join(join) => Operation::Join {
                seat,
                character: CharacterId(join.character),
                data: &join.data,
            },
            Kind::Leave(_) => Operation::Leave { seat },
        })
    });
    simulation.step(number, &operations.collect::<Vec<_>>());
    let saved = is_checkpoint(number, frame, snapshot_every).then(|| simulation.save());
    let hash = saved.as_deref().map_or_else(|| simulation.hash(), digest);
    Outcome { hash, saved }
}
