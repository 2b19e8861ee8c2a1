//! What reaches beyond one world. A world that uses none of it runs no system for it.

pub mod achievements;
pub mod channels;
pub mod leaderboards;
pub(crate) mod ledger;
pub mod mail;
pub mod matches;
pub mod storage;

/// Checks the name of a leaderboard or an achievement, which is its key in the store.
#[track_caller]
const fn check_name(name: &str) {
    let (bytes, mut index) = (name.as_bytes(), 0);
    let mut is_valid = !bytes.is_empty() && bytes.len() <= 64;
    while index < bytes.len() {
        let byte = bytes[index];
        is_valid &= byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
        index += 1;
    }
    assert!(
        is_valid,
        "a name has 1 to 64 letters, digits, `_`, `-` or `.`"
    );
}
