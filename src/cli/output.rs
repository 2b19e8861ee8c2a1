//! What commands print on stdout.

use std::{
    fmt::Display,
    io::{ErrorKind, Write},
};

use anyhow::Context;
use serde::Serialize;

/// Prints a line. A reader that has had enough, such as `head`, is no failure.
pub(crate) fn line(text: impl Display) -> anyhow::Result<()> {
    match writeln!(std::io::stdout().lock(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

/// Prints `value` if `--json` was given, and otherwise `text`.
pub(crate) fn either(json: bool, value: impl Serialize, text: impl Display) -> anyhow::Result<()> {
    match json {
        true => line(serde_json::to_string(&value)?),
        false => line(text),
    }
}

/// Text without control characters, for what players, scripts or a file's author chose.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Prints rows in columns, under a header.
pub(crate) fn table(
    header: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> anyhow::Result<()> {
    let header = header.iter().map(|title| title.to_uppercase()).collect();
    let clean = |row: Vec<String>| row.iter().map(|cell| printable(cell)).collect();
    let rows: Vec<Vec<String>> = std::iter::once(header).chain(rows).map(clean).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<usize> = (0..rows[0].len()).filter_map(width).collect();
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(&widths);
        let cells = cells.map(|(cell, &width)| format!("{cell:width$}  "));
        line(cells.collect::<String>().trim_end())
    })
}

/// An error and its causes, without those that an outer message already quotes.
pub(crate) fn describe(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
