//! Text as editors and spreadsheets save it.

use std::borrow::Cow;

/// Why a file is not text. Show it after the file's name and a colon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotText {
    /// A line is in a legacy code page, which cannot be told from the others.
    #[error("line {0} is in an unknown encoding, neither UTF-8 nor UTF-16; save the file as UTF-8")]
    Line(usize),
    /// It is UTF-32, UTF-16 without a byte-order mark, or no text at all.
    #[error(
        "it is in an unknown encoding, neither UTF-8 nor UTF-16 with a byte-order mark; save it as UTF-8"
    )]
    Whole,
}

/// The text of a file, with `\n` for each line end. It is UTF-8, unless it starts with the
/// byte-order mark of UTF-16.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (mut text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    if text.contains('\0') {
        return Err(NotText::Whole);
    }
    if is_malformed {
        let (before, _) = text
            .split_once(char::REPLACEMENT_CHARACTER)
            .unwrap_or_default();
        return Err(NotText::Line(before.split('\n').count()));
    }
    Ok(text)
}
