use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::prelude::*;

/// No two of them look or sound much alike.
const CODE_LETTERS: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";
const CODE_LENGTH: usize = 8;

/// A code of 40 random bits, from a stream of the world's seed that is this character's alone.
pub(super) fn new_code(info: &WorldInfo, creator: CharacterId) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(info.seed);
    random.set_stream(!creator.0);
    random.set_word_pos(u128::from(info.tick()) * CODE_LENGTH as u128);
    let letter = |byte: u8| char::from(CODE_LETTERS[usize::from(byte) % CODE_LETTERS.len()]);
    random
        .random::<[u8; CODE_LENGTH]>()
        .map(letter)
        .iter()
        .collect()
}

/// A code as a player may have typed it: in any case, with spaces or dashes.
pub(super) fn read_code(typed: &str) -> Option<String> {
    let letters = typed.chars().filter(|&it| it != '-' && !it.is_whitespace());
    let code: String = letters.map(|it| it.to_ascii_uppercase()).collect();
    let is_valid = code.len() == CODE_LENGTH && code.bytes().all(|it| CODE_LETTERS.contains(&it));
    is_valid.then_some(code)
}
