//! Turns a file that a spreadsheet saved into rows of cells, whatever its encoding and separator.

use super::{NotText, decode_text};

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// Room for a spreadsheet that saves all of its million rows, though they are empty.
const MAX_SHEET_BYTES: usize = 16 << 20;
/// Put after the text, where it is a row of its own unless a quote was left open.
const END: &str = "\0";

#[derive(Debug, thiserror::Error)]
pub(super) enum SheetError {
    #[error("it is a workbook, not CSV text; save it as \"CSV UTF-8\"")]
    Workbook,
    #[error("larger than {} MiB", MAX_SHEET_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    NotText(#[from] NotText),
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error("the header in row {row} has no column `{column}`")]
    MissingColumn { row: usize, column: &'static str },
    #[error("no header row with the columns `{}`, separated by commas, semicolons or tabs", .0.join("` and `"))]
    NoHeader(&'static [&'static str]),
    #[error("row {0} has a quote that is never closed")]
    OpenQuote(usize),
}

/// A row that has something in it.
pub(super) struct Row {
    /// Counted from 1, empty rows included.
    pub number: usize,
    pub cells: Vec<String>,
}

pub(super) struct Sheet {
    /// Its cells are [`keyword`]s.
    pub header: Row,
    pub rows: Vec<Row>,
}

impl Sheet {
    /// The header is the first row that has every `required` column under one of the separators.
    pub fn parse(bytes: &[u8], required: &'static [&'static str]) -> Result<Self, SheetError> {
        if let [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] = bytes {
            return Err(SheetError::Workbook);
        }
        if bytes.len() > MAX_SHEET_BYTES {
            return Err(SheetError::TooLarge);
        }
        let text = format!("{}\n{END}", decode_text(bytes)?);
        // The first missing column of the row that comes nearest to being a header.
        let mut nearest_miss = None;
        for separator in SEPARATORS {
            let mut rows = split(&text, separator)?.into_iter();
            while let Some(mut header) = rows.next() {
                header.cells = header.cells.iter().map(|cell| keyword(cell)).collect();
                let has = |column: &&str| header.cells.iter().any(|cell| cell == column);
                let Some(column) = required.iter().find(|column| !has(column)) else {
                    return Self::closed(header, rows.collect());
                };
                if required.iter().any(has) {
                    let row = header.number;
                    nearest_miss.get_or_insert(SheetError::MissingColumn { row, column });
                }
            }
        }
        Err(nearest_miss.unwrap_or(SheetError::NoHeader(required)))
    }

    /// Takes off the [`END`]. An open quote would silently swallow the rows after it.
    fn closed(header: Row, mut rows: Vec<Row>) -> Result<Self, SheetError> {
        match rows.pop() {
            Some(last) if last.cells == [END] => Ok(Self { header, rows }),
            last => Err(SheetError::OpenQuote(last.unwrap_or(header).number)),
        }
    }
}

/// A header or keyword without its letter case and spacing: `Spawn X` and `spawn_x` are the same.
pub(super) fn keyword(text: &str) -> String {
    let is_spacing = |c: char| c.is_whitespace() || c == '_' || c == '-';
    text.replace(is_spacing, "").to_lowercase()
}

fn split(text: &str, separator: u8) -> Result<Vec<Row>, SheetError> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut rows = Vec::new();
    let mut number = 0;
    for record in reader.records() {
        let record = record?;
        // The reader skips blank lines, which a spreadsheet shows as rows.
        let start = record.position().map_or(0, |it| it.byte() as usize);
        let ahead = text.as_bytes()[start..].iter();
        number += 1 + ahead.take_while(|&&byte| byte == b'\n').count();
        let cells: Vec<String> = record.iter().map(|cell| unpad(cell).to_owned()).collect();
        if cells.iter().any(|cell| !cell.is_empty()) {
            rows.push(Row { number, cells });
        }
    }
    Ok(rows)
}

/// Quotes that follow a space are still in the cell, since the reader takes them for text.
fn unpad(cell: &str) -> &str {
    let trimmed = cell.trim();
    let quoted = trimmed.strip_prefix('"');
    match quoted.and_then(|rest| rest.strip_suffix('"')) {
        Some(quoted) if cell.starts_with(' ') => quoted.trim(),
        _ => trimmed,
    }
}
