//! Text as editors and spreadsheets save it.

use std::borrow::Cow;

/// Why a file is not text. It reads on from the file's name and a colon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotText {
    /// A line is in a legacy code page, which cannot be told from the others.
    #[error("line {0} is in an unknown encoding, neither UTF-8 nor UTF-16; save the file as UTF-8")]
    Line(usize),
    /// It is UTF-32, damaged UTF-16, or no text at all.
    #[error("it is in an unknown encoding, neither UTF-8 nor UTF-16; save it as UTF-8")]
    Whole,
}

/// The text of a UTF-8 or UTF-16 file, without a byte-order mark and with `\n` for each line end.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] | rest @ [1..=255, 0, ..] => utf16(rest, u16::from_le_bytes)?,
        [0xFE, 0xFF, rest @ ..] | rest @ [0, 1..=255, ..] => utf16(rest, u16::from_be_bytes)?,
        _ => utf8(bytes)?,
    };
    if text.contains('\0') {
        return Err(NotText::Whole);
    }
    if text.contains('\r') {
        return Ok(text.replace("\r\n", "\n").replace('\r', "\n").into());
    }
    Ok(text)
}

fn utf8(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let valid = &bytes[..error.valid_up_to()];
        NotText::Line(valid.split(|&byte| byte == b'\n').count())
    })?;
    Ok(text.trim_start_matches('\u{FEFF}').into())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>, NotText> {
    let (pairs, []) = bytes.as_chunks() else {
        return Err(NotText::Whole);
    };
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.map(Cow::Owned).map_err(|_| NotText::Whole)
}
