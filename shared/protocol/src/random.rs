use std::sync::Arc;

use parking_lot::Mutex;
use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha20Rng;

/// A shared random source, strong enough for tokens and salts when the system seeds it.
#[derive(Clone)]
pub struct Random(Arc<Mutex<ChaCha20Rng>>);

impl Random {
    /// Seeded by the operating system.
    pub fn from_system() -> Self {
        Self::wrap(ChaCha20Rng::from_os_rng())
    }

    /// Gives the same numbers for the same seed.
    pub fn from_seed(seed: u64) -> Self {
        Self::wrap(ChaCha20Rng::seed_from_u64(seed))
    }

    /// A source that others' draws from this one no longer affect.
    pub fn fork(&self) -> Self {
        Self::wrap(ChaCha20Rng::from_seed(self.bytes()))
    }

    /// `N` random bytes.
    pub fn bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.lock().fill_bytes(&mut bytes);
        bytes
    }

    /// A number in `0..limit`, or 0 if that is empty.
    pub fn below(&self, limit: u64) -> u64 {
        self.0.lock().random_range(0..limit.max(1))
    }

    /// A number in `0.0..1.0`.
    pub fn fraction(&self) -> f32 {
        self.0.lock().random()
    }

    fn wrap(rng: ChaCha20Rng) -> Self {
        Self(Arc::new(Mutex::new(rng)))
    }
}
