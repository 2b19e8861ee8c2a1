//! Smooth movement on a bad link. These state machines do no I/O, and are handed `now`: the
//! time since any fixed moment.

mod clock;
mod prediction;

pub(crate) use clock::Clock;
pub(crate) use prediction::{Move, Prediction};
