use std::ops::Range;

use evershard_kernel::prelude::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::SectionType;

/// The world's random source. It is seeded and saved, so a test or a replay repeats, and a
/// rollback cannot be used to roll again.
#[derive(Clone)]
pub struct WorldRandom(Box<ChaCha8Rng>);

table_resource!(WorldRandom);

impl WorldRandom {
    pub(crate) fn new(seed: u64) -> Self {
        Self(Box::new(ChaCha8Rng::seed_from_u64(seed)))
    }

    /// 64 random bits, for seeding a generator of your own.
    pub fn bits(&mut self) -> u64 {
        self.0.random()
    }

    /// A whole number in `0..limit`, or 0 if that is empty.
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0.random_range(0..limit.max(1))
    }

    /// A number from the start of the range up to its end.
    pub fn between(&mut self, range: Range<f32>) -> f32 {
        range.start + (range.end - range.start) * self.0.random::<f32>()
    }

    /// True with this probability, from 0 to 1.
    pub fn chance(&mut self, probability: f32) -> bool {
        self.0.random::<f32>() < probability
    }
}

#[derive(Clone, PartialEq, prost::Message)]
struct Saved {
    #[prost(bytes = "vec", tag = "1")]
    seed: Vec<u8>,
    #[prost(uint64, tag = "2")]
    words_used: u64,
}

pub(super) fn add(app: &mut App) {
    let save = |WorldRandom(random): &WorldRandom| Saved {
        seed: random.get_seed().to_vec(),
        words_used: random.get_word_pos() as u64,
    };
    let restore = |saved: Saved| {
        let mut random = ChaCha8Rng::from_seed(saved.seed.try_into().unwrap_or_default());
        random.set_word_pos(saved.words_used.into());
        WorldRandom(Box::new(random))
    };
    SectionType::built_in_resource("evershard.random", save, restore).declare(app);
    app.insert_resource(WorldRandom::new(app.world().resource::<WorldInfo>().seed));
}
