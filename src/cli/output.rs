//! What commands print on stdout.

use std::io::{ErrorKind, Write};

use anyhow::Context;

/// Prints a line. A reader that has had enough, such as `head`, is no failure.
pub(crate) fn line(text: impl std::fmt::Display) -> anyhow::Result<()> {
    match writeln!(std::io::stdout().lock(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

/// Prints rows in columns, under a header.
pub(crate) fn table(
    header: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> anyhow::Result<()> {
    let header = header.iter().map(|title| title.to_uppercase()).collect();
    // Players and scripts choose some of these cells.
    let printable = |row: Vec<String>| {
        row.iter()
            .map(|cell| cell.replace(char::is_control, " "))
            .collect()
    };
    let rows: Vec<Vec<String>> = std::iter::once(header).chain(rows).map(printable).collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    rows.iter().try_for_each(|row| {
        let cells: Vec<String> = row
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| format!("{cell:width$}"))
            .collect();
        line(cells.join("  ").trim_end())
    })
}

/// An error and its causes, without those that an outer message already quotes.
pub(crate) fn describe(error: &anyhow::Error) -> String {
    error
        .chain()
        .skip(1)
        .map(ToString::to_string)
        .fold(error.to_string(), |text, cause| {
            if text.contains(&cause) {
                text
            } else {
                format!("{text}: {cause}")
            }
        })
}
