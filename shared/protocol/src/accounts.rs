//! What the roles that look after accounts agree on.

use ring::digest::{SHA256, digest};

use crate::Random;

/// The section in which a character's position is saved. Without it, a character enters at the spawn.
pub const POSITION_SECTION: &str = "evershard.position";
/// A follower is saved as one section of its character, named by this and its id.
pub const FOLLOWER_PREFIX: &str = "evershard.follower.";

/// Crockford's base 32, which has no two characters that look alike.
const CODE_ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

/// What the store keeps of a random secret. Such a secret cannot be guessed, so it needs no salt.
pub fn secret_hash(secret: &[u8]) -> String {
    hex::encode(digest(&SHA256, secret))
}

/// A code of 80 bits that can be read aloud, such as `7G2K-Q9XD-04MA-ZT1B`.
pub fn new_reset_code(random: &Random) -> String {
    let letter = |byte: u8| char::from(CODE_ALPHABET[usize::from(byte % 32)]);
    let group = |()| String::from_iter(random.bytes::<4>().map(letter));
    [(); 4].map(group).join("-")
}

/// The same for a code in any letter case, with any spacing, or with `O`, `I` or `L` for a digit.
pub fn reset_code_hash(typed: &str) -> String {
    let letters = typed.bytes().filter(u8::is_ascii_alphanumeric);
    let letters = letters.map(|letter| match letter.to_ascii_uppercase() {
        b'O' => b'0',
        b'I' | b'L' => b'1',
        other => other,
    });
    secret_hash(&Vec::from_iter(letters))
}
