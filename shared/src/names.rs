//! The keys that accounts and characters are stored under.

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

/// What the key of a guest's account starts with. No other account's does.
pub const GUEST_PREFIX: &str = "guest:";

/// The same for all names that differ only in letter case, Unicode form or surrounding space.
pub fn key(name: &str) -> String {
    folded(name).collect()
}

/// Whether two names have the same [`key`]. It stops at the first difference.
pub fn are_same(one: &str, other: &str) -> bool {
    folded(one).eq(folded(other))
}

fn folded(name: &str) -> impl Iterator<Item = char> {
    // Unicode's compatibility caseless match, which needs both rounds.
    let folded = name.trim().nfd().default_case_fold().nfkd();
    folded.default_case_fold().nfkc()
}
