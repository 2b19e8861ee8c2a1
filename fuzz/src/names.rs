//! The name of an account or a character, as a login gateway reads it.

use evershard_protocol::typed_name::Name;

use crate::{Target, damage};

/// The input is what a player typed.
pub const NAMES: Target = Target {
    check,
    seeds,
    damage: damage::bytes,
};

const MAX_CHARACTERS: usize = 32;

fn check(input: &[u8]) -> bool {
    let typed = String::from_utf8_lossy(input);
    let Ok(name) = Name::parse(&typed, MAX_CHARACTERS) else {
        return false;
    };
    assert!((1..=MAX_CHARACTERS).contains(&name.shown.chars().count()));
    assert!(!name.shown.contains(char::is_control));
    // Whoever types what is shown must get the same account.
    let again = Name::parse(&name.shown, MAX_CHARACTERS).unwrap();
    assert_eq!((&again.shown, &again.key), (&name.shown, &name.key));
    assert_eq!(evershard_protocol::names::key(&typed), name.key);
    true
}

fn seeds() -> Vec<Vec<u8>> {
    let names = [
        " Ada Byron ",
        "Straße",
        "e\u{301}\u{323}",
        "ΟΔΥΣΣΕΥΣ",
        "山田\u{3000}太郎",
        "한글",
        "ﷺ",
    ];
    names.map(Vec::from).into()
}
