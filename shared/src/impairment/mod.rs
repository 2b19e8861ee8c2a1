//! A simulated bad link.
//!
//! An [`Impairment`] describes one direction, and a [`Pipe`] applies it to packets of any type.
//! A pipe does no I/O and reads no clock, so the same seed always gives the same fate.

mod pipe;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use pipe::Pipe;

/// What one direction of a link does to packets. The default does nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Impairment {
    /// The least time that a packet takes, one way.
    pub latency: Duration,
    /// A packet takes up to this much longer, without passing or being passed by another.
    pub jitter: Duration,
    /// The share of packets that are lost, from 0 to 1.
    pub loss: f32,
    /// The share of packets that arrive twice, from 0 to 1.
    pub duplication: f32,
    /// The share of packets that are held for up to 100 ms while later ones pass, from 0 to 1.
    pub reordering: f32,
    /// Bytes a second. Packets queue for their turn, and one that would wait 250 ms is lost.
    pub bandwidth: Option<u64>,
}
