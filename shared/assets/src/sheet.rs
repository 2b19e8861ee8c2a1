//! Turns a file that a spreadsheet saved into rows of cells, whatever its encoding and separator.

use std::borrow::Cow;

use super::{AssetError, NotText, decode_text};

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// Room for a spreadsheet that saves all of its million rows, though they are empty.
const MAX_SHEET_BYTES: usize = 16 << 20;
/// Rows with something in them. Each takes far more memory than its text may.
const MAX_ROWS: usize = 1_000_000;
/// Put after the text, where it is a row of its own unless a quote was left open.
const END: &str = "\0";

/// Why a file is no sheet. Show it after the file's name and a colon.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum SheetError {
    #[error("it is a workbook, not CSV text; save it as \"CSV UTF-8\"")]
    Workbook,
    #[error("larger than {} MiB", MAX_SHEET_BYTES >> 20)]
    TooLarge,
    #[error("it has more than {MAX_ROWS} rows")]
    TooManyRows,
    #[error(transparent)]
    NotText(#[from] NotText),
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error("the header in row {row} has no column `{column}`")]
    MissingColumn { row: usize, column: String },
    #[error("no header row with the columns `{}`, separated by commas, semicolons or tabs", .0.join("` and `"))]
    NoHeader(Vec<String>),
    #[error("row {0} has a quote that is never closed")]
    OpenQuote(usize),
}

/// A row that has something in it.
pub struct Row {
    /// Counted from 1, empty rows included.
    pub number: usize,
    /// Without the spaces around them.
    pub cells: Vec<String>,
}

/// A CSV file.
pub struct Sheet {
    /// Its cells are [`keyword`]s.
    pub header: Row,
    /// Those below the header.
    pub rows: Vec<Row>,
}

impl Sheet {
    /// The text of a file that is meant to be a sheet.
    pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, SheetError> {
        if let [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] = bytes {
            return Err(SheetError::Workbook);
        }
        if bytes.len() > MAX_SHEET_BYTES {
            return Err(SheetError::TooLarge);
        }
        Ok(decode_text(bytes)?)
    }

    /// The header is the first row that has every `required` column under one of the separators.
    pub fn parse(bytes: &[u8], required: &[&str]) -> Result<Self, SheetError> {
        let text = format!("{}\n{END}", Self::decode(bytes)?);
        let keywords: Vec<_> = required.iter().map(|column| keyword(column)).collect();
        // The first missing column of the row that comes nearest to being a header.
        let mut nearest_miss = None;
        for separator in SEPARATORS {
            let mut rows = split(&text, separator)?.into_iter();
            while let Some(mut header) = rows.next() {
                header.cells = header.cells.iter().map(|cell| keyword(cell)).collect();
                let has = |column: &String| header.cells.contains(column);
                let Some(missing) = keywords.iter().position(|column| !has(column)) else {
                    return Self::closed(header, rows.collect());
                };
                if keywords.iter().any(has) {
                    let (row, column) = (header.number, required[missing].to_owned());
                    nearest_miss.get_or_insert(SheetError::MissingColumn { row, column });
                }
            }
        }
        let required = required.iter().map(|&column| column.to_owned());
        Err(nearest_miss.unwrap_or_else(|| SheetError::NoHeader(required.collect())))
    }

    /// Where a column's cells are in the rows, if the header has it.
    pub fn column(&self, file: &str, name: &str) -> Result<Option<usize>, AssetError> {
        let (Row { number, cells }, wanted) = (&self.header, keyword(name));
        let mut found = (0..cells.len()).filter(|&index| cells[index] == wanted);
        let (first, reason) = (found.next(), "the header has this column twice");
        (found.next()).map_or(Ok(first), |_| {
            Err(AssetError::cell(file, *number, name, reason))
        })
    }

    /// Refuses a row that goes on beyond the header, since its cells have probably shifted.
    /// `lists` says how to separate the items of a list instead.
    pub fn check_width(&self, file: &str, row: &Row, lists: &str) -> Result<(), AssetError> {
        let mut beyond = self.header.cells.len()..row.cells.len();
        let Some(extra) = beyond.find(|&index| !row.cells[index].is_empty()) else {
            return Ok(());
        };
        let reason = format!(
            "the row has more cells than the header; separate {lists}, and put quotes round a value with a comma in it"
        );
        Err(AssetError::cell(
            file,
            row.number,
            &(extra + 1).to_string(),
            reason,
        ))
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
pub fn keyword(text: &str) -> String {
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
        // The header and the end are rows too.
        if rows.len() > MAX_ROWS + 2 {
            return Err(SheetError::TooManyRows);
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
