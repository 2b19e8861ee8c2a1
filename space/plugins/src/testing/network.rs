//! One direction of a test client's connection.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use evershard_protocol::wire::{LANES, Transmit};
use evershard_transport::impairment::{Impairment, Pipe};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Datagrams get the impairment as it is. Frames are never lost: each loss costs a round trip,
/// and holds up the rest of its lane, as it would in QUIC.
pub(crate) struct Direction {
    impairment: Impairment,
    datagrams: Pipe<Bytes>,
    lanes: [VecDeque<(Duration, Bytes)>; LANES],
    /// When each lane has got its earlier frames through the bandwidth cap.
    busy_until: [Duration; LANES],
    random: ChaCha8Rng,
}

impl Direction {
    pub fn new(impairment: Impairment, seed: u64) -> Self {
        Self {
            impairment,
            datagrams: Pipe::new(impairment, seed),
            lanes: Default::default(),
            busy_until: Default::default(),
            random: ChaCha8Rng::seed_from_u64(seed),
        }
    }

    pub fn set_impairment(&mut self, impairment: Impairment) {
        self.impairment = impairment;
        self.datagrams.set_impairment(impairment);
    }

    /// Forgets all that is on the way.
    pub fn clear(&mut self) {
        *self = Self::new(self.impairment, self.random.random());
    }

    pub fn has_frames(&self) -> bool {
        self.lanes.iter().any(|lane| !lane.is_empty())
    }

    pub fn push(&mut self, now: Duration, transmit: Transmit) {
        let Impairment {
            latency,
            jitter,
            loss,
            bandwidth,
            ..
        } = self.impairment;
        match transmit {
            Transmit::Datagram(bytes) => {
                self.datagrams.push(now, bytes.len(), bytes);
            }
            Transmit::Frame(lane, bytes) => {
                let busy_until = &mut self.busy_until[usize::from(lane)];
                let sending = bandwidth.map_or(0.0, |bandwidth| {
                    bytes.len() as f64 / bandwidth.max(1) as f64
                });
                *busy_until = now.max(*busy_until) + Duration::from_secs_f64(sending);
                let losses = (0..20)
                    .take_while(|_| self.random.random::<f32>() < loss)
                    .count() as u32;
                let delay = latency
                    + jitter.mul_f32(self.random.random())
                    + (latency * 2 + Duration::from_millis(50)) * losses;
                self.lanes[usize::from(lane)].push_back((*busy_until + delay, bytes));
            }
        }
    }

    /// Datagrams first, as QUIC packs them.
    pub fn pop(&mut self, now: Duration) -> Option<Transmit> {
        self.datagrams.pop(now).map(Transmit::Datagram).or_else(|| {
            let mut lanes = self.lanes.iter_mut().zip(0..);
            lanes.find_map(|(frames, lane)| {
                Some(Transmit::Frame(
                    lane,
                    frames.pop_front_if(|(due, _)| *due <= now)?.1,
                ))
            })
        })
    }
}
