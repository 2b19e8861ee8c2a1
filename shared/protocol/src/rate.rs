//! Rate limits, as token buckets.
//!
//! A limiter reads no clock. It is handed `now`, the time since any fixed moment, so a world can
//! use its tick time.

use std::{collections::BTreeMap, mem, time::Duration};

/// About three years. A rate of zero refills this slowly, which keeps the arithmetic finite.
const MAX_NANOS_PER_TOKEN: f64 = 1e17;

/// How fast a bucket refills, and how many tokens it holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    nanos_per_token: f64,
    burst: u32,
}

impl Rate {
    /// `count` tokens in each `period`, and up to `burst` at once after a quiet time.
    pub fn new(count: impl Into<f64>, period: Duration, burst: u32) -> Self {
        let nanos_per_token = period.as_nanos() as f64 / count.into().max(0.0);
        Self {
            nanos_per_token: nanos_per_token.min(MAX_NANOS_PER_TOKEN),
            burst: burst.max(1),
        }
    }

    /// `count` tokens a second, and up to `burst` at once.
    pub fn per_second(count: impl Into<f64>, burst: u32) -> Self {
        Self::new(count, Duration::from_secs(1), burst)
    }

    fn time_for(self, tokens: usize) -> Duration {
        Duration::from_nanos_u128((tokens as f64 * self.nanos_per_token) as u128)
    }
}

/// A token bucket. It starts full.
#[derive(Clone, Copy, Debug)]
pub struct RateLimiter {
    rate: Rate,
    /// When the bucket will be full again.
    full_at: Duration,
}

impl RateLimiter {
    /// A full bucket.
    pub fn new(rate: Rate) -> Self {
        let full_at = Duration::ZERO;
        Self { rate, full_at }
    }

    /// Takes one token, or says how long it is until there is one.
    pub fn try_take(&mut self, now: Duration) -> Result<(), Duration> {
        match self.delay(1, now) {
            Duration::ZERO => self.spend(1, now),
            delay => return Err(delay),
        }
        Ok(())
    }

    /// How long it is until the bucket has this many tokens.
    pub fn delay(&self, tokens: usize, now: Duration) -> Duration {
        let owed = self.full_at.saturating_sub(now) + self.rate.time_for(tokens);
        owed.saturating_sub(self.rate.time_for(self.rate.burst as usize))
    }

    /// Takes tokens whether or not they are there, for a caller that waits out the
    /// [`delay`](Self::delay). Later callers then wait longer.
    pub fn spend(&mut self, tokens: usize, now: Duration) {
        self.full_at = self.full_at.max(now) + self.rate.time_for(tokens);
    }

    /// Puts back a token that was taken for something that did not happen.
    pub fn refund(&mut self) {
        self.full_at = self.full_at.saturating_sub(self.rate.time_for(1));
    }
}

/// A [`RateLimiter`] for each key, in bounded memory: the keys that were used longest ago are
/// forgotten, and start again with a full bucket.
#[derive(Debug)]
pub struct KeyedRateLimiter<K> {
    rate: Rate,
    capacity: usize,
    /// Once this has `capacity` keys, it replaces `older`.
    recent: BTreeMap<K, RateLimiter>,
    older: BTreeMap<K, RateLimiter>,
}

impl<K: Ord> KeyedRateLimiter<K> {
    /// Remembers at least the latest `capacity` keys, and at most twice as many.
    pub fn new(rate: Rate, capacity: usize) -> Self {
        Self {
            rate,
            capacity,
            recent: BTreeMap::new(),
            older: BTreeMap::new(),
        }
    }

    /// The bucket of `key`.
    pub fn of(&mut self, key: K) -> &mut RateLimiter {
        if self.recent.len() >= self.capacity {
            self.older = mem::take(&mut self.recent);
        }
        let remembered = |key: &K| {
            self.older
                .remove(key)
                .unwrap_or(RateLimiter::new(self.rate))
        };
        self.recent.entry(key).or_insert_with_key(remembered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn a_burst_passes_at_once_and_tokens_come_back_one_by_one() {
        let ms = Duration::from_millis;
        let mut limiter = RateLimiter::new(Rate::per_second(4, 3));
        let mut passing = |now| (0..9).filter(|_| limiter.try_take(now).is_ok()).count();
        let passed = [0, 249, 250, 800, 60_000].map(|now| passing(ms(now)));
        assert_eq!(passed, [3, 0, 1, 2, 3]);
        assert_eq!(limiter.try_take(ms(60_100)), Err(ms(150)));
        limiter.refund();
        assert_eq!(limiter.try_take(ms(60_100)), Ok(()));
    }

    #[test]
    fn a_rate_of_zero_allows_only_its_burst() {
        let mut limiter = RateLimiter::new(Rate::per_second(0, 2));
        let passed = [0, 1, 9000].map(|hours| limiter.try_take(HOUR * hours).is_ok());
        assert_eq!(passed, [true, true, false]);
    }

    #[test]
    fn many_keys_take_bounded_memory_and_one_that_keeps_trying_stays_limited() {
        let mut limiter = KeyedRateLimiter::new(Rate::new(1, HOUR, 1), 500);
        for key in 0..1500 {
            assert_eq!(limiter.of(key).try_take(HOUR), Ok(()));
            if key % 100 == 0 {
                assert_eq!(limiter.of(0).try_take(HOUR), Err(HOUR));
            }
        }
        assert!(limiter.recent.len() + limiter.older.len() <= 1000);
    }
}
