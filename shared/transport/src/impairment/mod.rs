//! A simulated bad link.
//!
//! An [`Impairment`] describes one direction, and a [`Pipe`] applies it to packets of any type.
//! A pipe does no I/O and reads no clock, so the same seed always gives the same losses and delays.

mod pipe;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use pipe::Pipe;

/// What one direction of a link does to packets. The default does nothing, and a method named as
/// each field sets it: `Impairment::default().latency(delay).loss(0.05)`.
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

impl Impairment {
    /// Sets [`latency`](field@Self::latency).
    #[must_use]
    pub fn latency(self, latency: Duration) -> Self {
        Self { latency, ..self }
    }

    /// Sets [`jitter`](field@Self::jitter).
    #[must_use]
    pub fn jitter(self, jitter: Duration) -> Self {
        Self { jitter, ..self }
    }

    /// Sets [`loss`](field@Self::loss).
    #[must_use]
    pub fn loss(self, loss: f32) -> Self {
        Self { loss, ..self }
    }

    /// Sets [`duplication`](field@Self::duplication).
    #[must_use]
    pub fn duplication(self, duplication: f32) -> Self {
        Self {
            duplication,
            ..self
        }
    }

    /// Sets [`reordering`](field@Self::reordering).
    #[must_use]
    pub fn reordering(self, reordering: f32) -> Self {
        Self { reordering, ..self }
    }

    /// Sets [`bandwidth`](field@Self::bandwidth).
    #[must_use]
    pub fn bandwidth(self, bytes_per_second: u64) -> Self {
        let bandwidth = Some(bytes_per_second);
        Self { bandwidth, ..self }
    }
}
