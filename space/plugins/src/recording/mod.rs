//! Records a world's start and inboxes, and runs them again. `docs/guides/replay.md` is the manual.
//!
//! A `Recorder` monitors one epoch of a world and writes to a `Buffer` in memory. A [`Replay`]
//! reads those bytes, and after each tick compares hashes of the state that the registry finds.

mod buffer;
mod calls;
mod format;
mod hashes;
mod inputs;
mod provenance;
mod recorder;
mod replay;
#[cfg(test)]
mod tests;
mod version_1;

pub use format::FormatError;
pub use replay::{Replay, ReplayError, Step};

pub(crate) fn register(catalog: &mut evershard_kernel::Catalog) {
    catalog.add_extension(evershard_space::Routes(calls::route));
}
