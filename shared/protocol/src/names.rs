//! The keys that accounts and characters are stored under.

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

/// What the key of a guest's account starts with. No other account's does.
pub const GUEST_PREFIX: &str = "guest:";

/// What the key of an account that the studio's service or identity provider knows starts with.
pub const EXTERNAL_PREFIX: &str = "external:";

/// ZWNJ and ZWJ. They shape the letters around them, and are no letters themselves.
pub const JOINERS: [char; 2] = ['\u{200c}', '\u{200d}'];

/// The same for all names that differ only in letter case, Unicode form, joiners or surrounding space.
pub fn key(name: &str) -> String {
    folded(name).collect()
}

/// Whether two names have the same [`key`]. It stops at the first difference.
pub fn are_same(one: &str, other: &str) -> bool {
    // A game may compare one name with everyone's, and folding is slow.
    if one.is_ascii() && other.is_ascii() {
        return one.trim().eq_ignore_ascii_case(other.trim());
    }
    folded(one).eq(folded(other))
}

fn folded(name: &str) -> impl Iterator<Item = char> {
    // Unicode's compatibility caseless match, which needs both rounds.
    let letters = name.trim().chars().filter(|c| !JOINERS.contains(c));
    let folded = letters.nfd().default_case_fold().nfkd();
    folded.default_case_fold().nfkc()
}
