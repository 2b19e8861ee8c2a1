//! Waiting for a condition, with a deadline.

use std::time::{Duration, Instant};

/// Only a failing test waits this long, so it has room for a very busy machine.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// Tries `probe` until it gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let mut found = None;
    wait_until(what, || {
        found = probe();
        found.is_some()
    });
    found.expect("the wait has ended")
}

/// Tries `condition` until it holds.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(comes_true(condition), "gave up waiting for {what}");
}

pub(crate) fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > TIMEOUT {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}
