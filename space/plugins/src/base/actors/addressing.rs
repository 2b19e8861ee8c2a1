//! Limits how fast one character makes actors load. Its player may choose the keys.

use std::{collections::VecDeque, time::Duration};

use evershard_kernel::prelude::*;
use evershard_protocol::{
    actors::Actor,
    rate::{Rate, RateLimiter},
};
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

/// A character can reach this many different actors at once, and then one more each second.
const MAX_RECENT_ACTORS: usize = 64;
pub(crate) const TOO_MANY_ACTORS: &str = "you have reached out to too many actors; wait a moment";

/// On every character. It has a lock, so that a system which sends does not count as one that writes
/// to characters.
#[derive(Component, Default)]
pub(crate) struct RecentActors(Mutex<Option<Box<Recent>>>);

struct Recent {
    /// The hashes of their addresses, the oldest first.
    actors: VecDeque<u64>,
    new: RateLimiter,
}

impl RecentActors {
    /// Whether the character may write to this actor, or ask it.
    pub fn admit(&self, actor: &Actor, info: &WorldInfo) -> bool {
        let (hash, mut recent) = (xxh3_64(actor.to_string().as_bytes()), self.0.lock());
        let Recent { actors, new } = &mut **recent.get_or_insert_with(|| {
            let new = RateLimiter::new(Rate::per_second(1, MAX_RECENT_ACTORS as u32));
            let actors = VecDeque::new();
            Box::new(Recent { actors, new })
        });
        let now = Duration::from_millis(info.tick() * 1000 / u64::from(info.tick_hz()));
        match actors.iter().position(|&it| it == hash) {
            Some(index) => _ = actors.remove(index),
            None if new.try_take(now).is_err() => return false,
            None if actors.len() == MAX_RECENT_ACTORS => _ = actors.pop_front(),
            None => {}
        }
        actors.push_back(hash);
        true
    }
}
