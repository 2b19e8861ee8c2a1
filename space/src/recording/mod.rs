//! Records a world's start and inboxes, and runs them again. `docs/guides/replay.md` is the manual.
//!
//! A `Recorder` rides along with one epoch of a world and writes to a `Tape` in memory. A
//! [`Replay`] reads those bytes, and after each tick compares hashes of what the `Probe`s see.

mod built_in;
mod format;
mod hashes;
mod inputs;
mod probes;
mod provenance;
mod recorder;
mod replay;
mod tape;
#[cfg(test)]
mod tests;

pub use format::FormatError;
#[cfg(feature = "scripting")]
pub(crate) use probes::{Observed, Probe};
pub(crate) use probes::{for_each_component, probe_component, probe_resource};
pub(crate) use recorder::Recorder;
pub use replay::{Replay, ReplayError, Step};
pub(crate) use tape::Tape;
