//! Turns a file that a spreadsheet saved into rows of cells, whatever its encoding and separator.

use super::decode_text;

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// Room for a spreadsheet that saves all of its million rows, though they are empty.
const MAX_SHEET_BYTES: usize = 16 << 20;
/// Put after the text, where it is a row of its own unless a quote was left open.
const END: &str = "\0";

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
    pub fn parse(bytes: &[u8], required: &[&str]) -> Result<Self, String> {
        if let [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] = bytes {
            return Err("it is a workbook, not CSV text; save it as \"CSV UTF-8\"".into());
        }
        if bytes.len() > MAX_SHEET_BYTES {
            return Err(format!("larger than {} MiB", MAX_SHEET_BYTES >> 20));
        }
        let text = decode_text(bytes).map_err(|error| error.to_string())?;
        let text = format!("{text}\n{END}");
        // The first missing column of the row that comes nearest to being a header.
        let mut nearest_miss = None;
        for separator in SEPARATORS {
            let mut rows = split(&text, separator)?.into_iter();
            while let Some(mut header) = rows.next() {
                header.cells = header.cells.iter().map(|cell| keyword(cell)).collect();
                let has = |column: &&str| header.cells.iter().any(|cell| cell == column);
                let Some(missing) = required.iter().find(|column| !has(column)) else {
                    return Self::closed(header, rows.collect());
                };
                if required.iter().any(has) {
                    nearest_miss.get_or_insert((header.number, missing));
                }
            }
        }
        Err(match nearest_miss {
            Some((row, column)) => format!("the header in row {row} has no column `{column}`"),
            None => format!(
                "no header row with the columns `{}`, separated by commas, semicolons or tabs",
                required.join("` and `")
            ),
        })
    }

    /// Takes off the [`END`]. An open quote would silently swallow the rows after it.
    fn closed(header: Row, mut rows: Vec<Row>) -> Result<Self, String> {
        match rows.pop() {
            Some(last) if last.cells == [END] => Ok(Self { header, rows }),
            last => Err(format!(
                "row {} has a quote that is never closed",
                last.unwrap_or(header).number
            )),
        }
    }
}

/// A header or keyword without its letter case and spacing: `Spawn X` and `spawn_x` are the same.
pub(super) fn keyword(text: &str) -> String {
    let is_spacing = |c: char| c.is_whitespace() || c == '_' || c == '-';
    text.replace(is_spacing, "").to_lowercase()
}

fn split(text: &str, separator: u8) -> Result<Vec<Row>, String> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut rows = Vec::new();
    let mut number = 0;
    for record in reader.records() {
        let record = record.map_err(|error| error.to_string())?;
        // The reader skips blank lines, which a spreadsheet shows as rows.
        let start = record
            .position()
            .map_or(0, |position| position.byte() as usize);
        number += 1 + text.as_bytes()[start..]
            .iter()
            .take_while(|&&byte| byte == b'\n')
            .count();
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
    match trimmed
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        Some(quoted) if cell.starts_with(' ') => quoted.trim(),
        _ => trimmed,
    }
}
