//! What the text of a spreadsheet's cell means. An error is a phrase that follows the quoted text.

pub(super) const AMBIGUOUS_WHOLE: &str =
    "is ambiguous: the mark may be for thousands or decimals; write digits only";

/// Yes or no, as people write those.
pub fn flag(text: &str) -> Result<bool, &'static str> {
    match text.to_lowercase().as_str() {
        "yes" | "y" | "true" | "1" | "x" => Ok(true),
        "no" | "n" | "false" | "0" | "-" => Ok(false),
        _ => Err("is neither yes nor no"),
    }
}

/// A finite number, with a decimal point or comma.
pub fn float<T: std::str::FromStr + Into<f64> + Copy>(text: &str) -> Result<T, &'static str> {
    let text = with_plain_minus(text);
    if text.contains(',') && looks_grouped(&text) {
        return Err(
            "is ambiguous: the comma may mark thousands or decimals; write it without, or with a point",
        );
    }
    let number = text.replace(',', ".").parse::<T>().ok();
    (number.filter(|&number| number.into().is_finite())).ok_or("is not a number")
}

/// A whole number, which may have spaces in it and zeros after a decimal mark.
pub fn whole<T: TryFrom<i128>>(text: &str) -> Result<T, &'static str> {
    let mut text = with_plain_minus(text);
    if looks_grouped(&text) {
        return Err(AMBIGUOUS_WHOLE);
    }
    text.retain(|it| !it.is_whitespace());
    let (whole, decimals) = text.split_once(['.', ',']).unwrap_or((&text, ""));
    let is_whole = decimals.bytes().all(|digit| digit == b'0');
    let number = whole.parse::<i128>().ok().filter(|_| is_whole);
    let number = number.ok_or("is not a whole number")?;
    T::try_from(number).map_err(|_| match number {
        ..0 => "is too low for this column",
        _ => "is too high for this column",
    })
}

/// Some locales write a true minus sign.
fn with_plain_minus(text: &str) -> String {
    text.replace('\u{2212}', "-")
}

/// Whether this reads as thousands in one country and as decimals in another, like `2,000`.
fn looks_grouped(text: &str) -> bool {
    let Some((before, after)) = text.trim_start_matches('-').split_once([',', '.']) else {
        return false;
    };
    let is_digits = (before.bytes().chain(after.bytes())).all(|byte| byte.is_ascii_digit());
    is_digits && (1..=3).contains(&before.len()) && !before.starts_with('0') && after.len() == 3
}
