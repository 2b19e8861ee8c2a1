//! The keys that accounts and characters are stored under.

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

/// The same for all names that differ only in letter case, Unicode form or surrounding space.
pub fn key(name: &str) -> String {
    // Unicode's compatibility caseless match, which needs both rounds.
    let folded = name.trim().nfd().default_case_fold().nfkd();
    folded.default_case_fold().nfkc().collect()
}
