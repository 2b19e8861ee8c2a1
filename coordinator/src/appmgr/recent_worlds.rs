//! Limits how many different dungeons one account can open or visit within a window. Asking for
//! the same one again is free, so this is no token bucket. A world cannot keep this count, since
//! the player leaves it with each request.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

pub const MAX_NEW_MATCHES: usize = 3;
pub const MAX_DUNGEONS: usize = 10;
const WINDOW: Duration = Duration::from_secs(15);

/// The worlds that each account has asked for lately, by name, so that a retry counts once.
pub struct RecentWorlds<Name, const MOST: usize>(Mutex<Recent<Name>>);

struct Recent<Name> {
    /// Oldest first.
    names: BTreeMap<u64, VecDeque<Name>>,
    /// The time and the account of every name, oldest first.
    times: VecDeque<(Instant, u64)>,
}

impl<Name: PartialEq, const MOST: usize> RecentWorlds<Name, MOST> {
    pub fn new() -> Self {
        Self(Mutex::new(Recent {
            names: BTreeMap::new(),
            times: VecDeque::new(),
        }))
    }

    /// Returns false if the account has asked for too many.
    pub fn count(&self, account: u64, name: Name) -> bool {
        let Recent { names, times } = &mut *self.0.lock();
        while let Some((_, expired)) = times.pop_front_if(|(at, _)| at.elapsed() >= WINDOW) {
            let own = names.entry(expired).or_default();
            own.pop_front();
            if own.is_empty() {
                names.remove(&expired);
            }
        }
        let own = names.entry(account).or_default();
        if own.contains(&name) {
            return true;
        }
        if own.len() == MOST {
            return false;
        }
        own.push_back(name);
        times.push_back((Instant::now(), account));
        true
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_account_opens_so_many_worlds_in_a_window_and_a_retry_is_free() {
        let new = RecentWorlds::<_, 3>::new();
        let allowed = ["A", "A", "B", "C", "D", "C"].map(|code| new.count(1, code));
        assert_eq!(allowed, [true, true, true, true, false, true]);
        assert!(new.count(2, "E"));
        tokio::time::advance(WINDOW).await;
        assert!(new.count(1, "D"));
        assert_eq!(new.0.lock().names.len(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_looks_only_at_its_own_account_s_names() {
        struct Name<'a>(usize, &'a Cell<usize>);
        impl PartialEq for Name<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.1.set(self.1.get() + 1);
                self.0 == other.0
            }
        }
        let comparisons = &Cell::new(0);
        let new = RecentWorlds::<_, MAX_DUNGEONS>::new();
        for account in 0..200_000 {
            assert!(new.count(account, Name(0, comparisons)));
            assert!(new.count(account, Name(1, comparisons)));
        }
        assert_eq!(comparisons.get(), 200_000);
    }
}
