//! Others' text, made safe for a terminal.

use std::fmt::Write;

/// Escapes every character that could move the cursor, start an escape sequence or reverse the
/// direction of the text. The escapes are JSON's, so that JSON text keeps its meaning.
pub(crate) fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let is_break_or_bidi =
            matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || is_break_or_bidi {
            write!(safe, "\\u{:04x}", u32::from(character)).expect("a string grows");
        } else {
            safe.push(character);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_and_json_keeps_its_meaning() {
        let text = "größer\x1b[2J\n\u{9b}\u{202e}";
        assert_eq!(printable(text), r"größer\u001b[2J\u000a\u009b\u202e");
        let json = printable(&serde_json::to_string(text).unwrap());
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
