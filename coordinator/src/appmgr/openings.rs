//! How many dungeons one account can make exist. A world cannot keep this count, since opening
//! another takes the player out of it.

use std::{collections::BTreeMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

pub const MAX_NEW_MATCHES: usize = 3;
pub const MAX_PARTIES: usize = 10;
const WINDOW: Duration = Duration::from_secs(15);

/// When each account asked for its recent worlds, by their names, so that a retry counts once.
#[derive(Default)]
pub struct Openings<const MOST: usize>(Mutex<BTreeMap<(u64, String), Instant>>);

impl<const MOST: usize> Openings<MOST> {
    /// Returns false if the account has asked for too many.
    pub fn count(&self, account: u64, name: &str) -> bool {
        let (mut opened, key) = (self.0.lock(), (account, name.to_owned()));
        opened.retain(|_, at| at.elapsed() < WINDOW);
        let others = opened.keys().filter(|it| it.0 == account && **it != key);
        let is_allowed = others.count() < MOST;
        if is_allowed {
            opened.entry(key).or_insert_with(Instant::now);
        }
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_account_opens_so_many_worlds_in_a_window_and_a_retry_is_free() {
        let new = Openings::<3>::default();
        let allowed = ["A", "A", "B", "C", "D", "C"].map(|code| new.count(1, code));
        assert_eq!(allowed, [true, true, true, true, false, true]);
        assert!(new.count(2, "E"));
        tokio::time::advance(WINDOW).await;
        assert!(new.count(1, "D"));
    }
}
