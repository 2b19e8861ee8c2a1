//! PostgreSQL's text cannot hold a NUL, and would refuse the commit that has one for ever. So NUL
//! is stored as [`ESCAPE`] and `0`, and `ESCAPE` as itself and `1`.

use std::borrow::Cow;

use crate::dbmgr::store::values::Value;

/// A noncharacter, which Unicode keeps for a program's own use.
const ESCAPE: char = '\u{FDD0}';
const ESCAPED_NUL: &str = "\u{FDD0}0";
const ESCAPED_ESCAPE: &str = "\u{FDD0}1";

pub fn escape<'a>(value: &Value<'a>) -> Value<'a> {
    match value {
        Value::Text(Some(text)) if text.contains(['\0', ESCAPE]) => {
            let text = (text.replace(ESCAPE, ESCAPED_ESCAPE)).replace('\0', ESCAPED_NUL);
            Value::Text(Some(text.into()))
        }
        other => other.clone(),
    }
}

pub fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains(ESCAPE) {
        return text.into();
    }
    let text = text.replace(ESCAPED_NUL, "\0");
    text.replace(ESCAPED_ESCAPE, "\u{FDD0}").into()
}
