//! Reads and amends the attributes of an XML element.

use std::str::FromStr;

use anyhow::{Context, Result};
use quick_xml::events::BytesStart;

/// Leaves an element with malformed attributes as it is, for the `tiled` crate to refuse.
pub(super) fn set(element: &mut BytesStart<'_>, name: &str, value: &str) {
    let old = element.clone();
    let Ok(attributes) = old.attributes().collect::<Result<Vec<_>, _>>() else {
        return;
    };
    element.clear_attributes();
    for attribute in attributes {
        let key = attribute.key.local_name();
        // By way of its text, since the writer's quotes may not be those of the file.
        if key.as_ref() != name.as_bytes()
            && let (Ok(key), Ok(value)) = (
                str::from_utf8(attribute.key.as_ref()),
                attribute.unescape_value(),
            )
        {
            element.push_attribute((key, &*value));
        }
    }
    element.push_attribute((name, value));
}

/// The `tiled` crate finds a file's neighbours by cutting its path at the last slash.
pub(super) fn use_slashes(element: &mut BytesStart<'_>, name: &str) {
    let path = text(element, name);
    if path.contains('\\') {
        set(element, name, &path.replace('\\', "/"));
    }
}

/// Empty if the attribute is absent.
pub(super) fn text(element: &BytesStart<'_>, name: &str) -> String {
    let attribute = element.try_get_attribute(name).ok().flatten();
    attribute
        .and_then(|attribute| Some(attribute.unescape_value().ok()?.into_owned()))
        .unwrap_or_default()
}

pub(super) fn number<T: FromStr>(element: &BytesStart<'_>, name: &str) -> Result<T> {
    let value = text(element, name);
    whole(&value).with_context(|| format!("{name} must be a whole number in range, not {value:?}"))
}

/// Some generators write every number as a float, such as `1.0` or `2.147483649E9`.
pub(super) fn whole<T: FromStr>(text: &str) -> Option<T> {
    let as_float = || text.parse::<f64>().ok()?.to_string().parse().ok();
    text.parse().ok().or_else(as_float)
}

/// Rewrites those of the attributes that are whole numbers in the only form that the `tiled` crate reads.
pub(super) fn use_digits(element: &mut BytesStart<'_>, names: &[&str]) {
    for name in names {
        let written = text(element, name);
        let digits = whole::<i64>(&written).map(|number| number.to_string());
        if let Some(digits) = digits.filter(|digits| *digits != written) {
            set(element, name, &digits);
        }
    }
}
