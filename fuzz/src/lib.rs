//! For each parser, what must hold of any input, and inputs to start from.
//!
//! `fuzz/run` gives a [`Target`] to libFuzzer. `cargo test` gives it a few hundred seeded inputs.

mod damage;
pub mod entry_point;
mod frames;
mod harness;
mod levels;
mod lockstep;
mod maps;
mod names;
mod playthrough;
mod recording;
mod steps;
#[cfg(test)]
mod tests;
mod tickets;
mod view;
mod world;
mod worlds_csv;

pub use frames::FRAMES;
pub use levels::{LEVEL, MESH};
pub use lockstep::LOCKSTEP;
pub use maps::{LDTK, TILED_JSON, TILED_XML};
pub use names::NAMES;
pub use recording::RECORDING;
pub use tickets::TICKETS;
pub use view::VIEW;
pub use world::WORLD;
pub use worlds_csv::WORLDS_CSV;

/// One parser under test.
pub struct Target {
    /// Panics if the parser mishandles the input. Returns whether it was accepted.
    pub check: fn(&[u8]) -> bool,
    /// Valid inputs to start from, which exercise much of the parser.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Changes an input in a way that suits its format.
    pub damage: fn(&mut Vec<u8>, &mut fastrand::Rng),
}
