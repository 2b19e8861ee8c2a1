//! Matches: dungeons with a code, seats and attributes. The store keeps the seats.

mod finding;
mod terms;

pub use finding::{MatchRequest, MatchesPlugin};
pub use terms::{AttributeError, Match};

/// No two of them look or sound much alike.
const CODE_LETTERS: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";
const CODE_LENGTH: usize = 8;

/// A code of 40 random bits.
pub(crate) fn new_code(random: [u8; CODE_LENGTH]) -> String {
    let letter = |byte: u8| char::from(CODE_LETTERS[usize::from(byte) % CODE_LETTERS.len()]);
    random.into_iter().map(letter).collect()
}

/// A code as a player may have typed it: in any case, with spaces or dashes.
fn read_code(typed: &str) -> Option<String> {
    let letters = typed.chars().filter(|&it| it != '-' && !it.is_whitespace());
    let code: String = letters.map(|it| it.to_ascii_uppercase()).collect();
    let is_valid = code.len() == CODE_LENGTH && code.bytes().all(|it| CODE_LETTERS.contains(&it));
    is_valid.then_some(code)
}
