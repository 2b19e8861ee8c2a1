//! Which names are allowed, and which count as the same.

use icu_properties::{
    CodePointMapData, CodePointSetData,
    props::{DefaultIgnorableCodePoint, JoiningType},
};
use unicode_normalization::{
    UnicodeNormalization,
    char::{canonical_combining_class, is_combining_mark, is_public_assigned},
};

use crate::names::{self, JOINERS};

/// The most characters in an account's name.
pub const MAX_ACCOUNT_NAME: usize = 64;
/// The most characters in a character's name.
pub const MAX_CHARACTER_NAME: usize = 32;
/// Folding can make a name many times longer, and the store indexes the result.
const MAX_KEY_BYTES: usize = 512;
/// The combining class of the mark that joins two consonants in the scripts of India.
const VIRAMA: u8 = 9;

/// A name that can be shown and told from others.
#[derive(Debug)]
pub struct Name {
    /// As typed, without surrounding white space, in NFC.
    pub shown: String,
    /// The same for all names that differ only in letter case or Unicode form.
    pub key: String,
}

/// Why a name is not allowed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum NameError {
    #[error("a name cannot be empty")]
    Empty,
    #[error("a name can have at most {0} characters")]
    TooLong(usize),
    #[error("a name cannot contain U+{:04X}, which does not show as a character", u32::from(*.0))]
    Invisible(char),
    #[error("a name cannot start with an accent, or have two spaces in a row")]
    Misshapen,
}

impl Name {
    /// Reads what a player typed.
    pub fn parse(typed: &str, max_characters: usize) -> Result<Self, NameError> {
        let shown: String = typed.trim().nfc().take(max_characters + 1).collect();
        let first = shown.chars().next().ok_or(NameError::Empty)?;
        for (at, c) in shown.char_indices() {
            let around = || (&shown[..at], &shown[at + c.len_utf8()..]);
            if !(is_visible(c) || is_word_gap(c) || JOINERS.contains(&c) && shapes(around())) {
                return Err(NameError::Invisible(c));
            }
        }
        let key = names::key(&shown);
        if shown.chars().count() > max_characters || key.len() > MAX_KEY_BYTES {
            return Err(NameError::TooLong(max_characters));
        }
        if is_combining_mark(first) || key.contains("  ") {
            return Err(NameError::Misshapen);
        }
        Ok(Self { shown, key })
    }
}

/// The space of Latin keyboards, and that of East Asian ones.
fn is_word_gap(c: char) -> bool {
    matches!(c, ' ' | '\u{3000}')
}

/// Whether a joiner has work to do between these: beside a virama, or between letters that join.
fn shapes((before, after): (&str, &str)) -> bool {
    let (before, after) = (before.chars().next_back(), after.chars().next());
    let is_virama = |c: Option<char>| c.is_some_and(|c| canonical_combining_class(c) == VIRAMA);
    let joins = |c: Option<char>| {
        let kind = c.map(|c| CodePointMapData::<JoiningType>::new().get(c));
        matches!(
            kind,
            Some(JoiningType::DualJoining | JoiningType::RightJoining)
        )
    };
    is_virama(before) || (before.is_some() && is_virama(after)) || (joins(before) && joins(after))
}

fn is_visible(c: char) -> bool {
    // This includes the bidirectional controls.
    let is_ignorable = CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c);
    // Blanks, placeholders and layout controls that have no such property.
    let is_blank =
        matches!(u32::from(c), 0x2800 | 0xFFF9..=0xFFFD | 0x13430..=0x13442 | 0x16FE4 | 0x1D159);
    is_public_assigned(c) && !(c.is_control() || c.is_whitespace() || is_ignorable || is_blank)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(typed: &str) -> String {
        Name::parse(typed, 32).unwrap().key
    }

    #[test]
    fn letter_case_and_unicode_form_make_no_new_name() {
        for (one, other) in [
            ("Ada", " aDA "),
            ("Zoë", "ZOE\u{308}"),
            ("Straße", "STRASSE"),
            ("ａｄａ", "𝐀da"),
            ("ΟΔΥΣΣΕΥΣ", "οδυσσευς"),
            ("山田\u{3000}太郎", "山田 太郎"),
        ] {
            assert_eq!(key(one), key(other));
        }
        assert_ne!(key("Zoe"), key("Zoë"));
    }

    #[test]
    fn any_script_is_allowed_and_shown_as_typed() {
        for typed in [
            "Ада",
            "محمد",
            "अर्जुन",
            "김민준",
            "สมชาย",
            "O'Neil; --",
            "a@b.example",
        ] {
            assert_eq!(Name::parse(typed, 32).unwrap().shown, typed);
        }
    }

    #[test]
    fn a_joiner_is_allowed_only_where_it_shapes_letters_and_makes_no_new_name() {
        for typed in ["علی\u{200c}رضا", "ශ්\u{200d}රී", "क्\u{200c}ष", "র\u{200d}্যাব"]
        {
            assert_eq!(Name::parse(typed, 32).unwrap().shown, typed);
            assert_eq!(key(typed), key(&typed.replace(JOINERS, "")));
        }
        for typed in ["a\u{200c}b", "علی\u{200c}", "علی\u{200c}\u{200c}رضا"] {
            let error = Name::parse(typed, 32).unwrap_err();
            assert_eq!(error, NameError::Invisible('\u{200c}'));
        }
    }

    #[test]
    fn what_cannot_be_seen_or_is_too_long_is_refused() {
        let error = |typed: &str| Name::parse(typed, 32).unwrap_err();
        for c in "\0\n\u{1b}\u{a0}\u{ad}\u{200b}\u{202e}\u{2066}\u{3164}\u{e000}\u{ffff}".chars() {
            assert_eq!(error(&format!("a{c}b")), NameError::Invisible(c));
        }
        assert_eq!(error(" \t"), NameError::Empty);
        assert_eq!(error("a  b"), NameError::Misshapen);
        assert_eq!(error("\u{301}a"), NameError::Misshapen);
        assert_eq!(error(&"é".repeat(33)), NameError::TooLong(32));
        assert_eq!(error(&"\u{fdfa}".repeat(32)), NameError::TooLong(32));
        assert!(Name::parse(&"e\u{301}".repeat(32), 32).is_ok());
    }
}
