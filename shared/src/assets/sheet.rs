//! Turns a file that a spreadsheet saved into rows of cells, whatever its encoding and separator.

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];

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
        let text = decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
        // The first missing column of the row that comes nearest to being a header.
        let mut nearest_miss = None;
        for separator in SEPARATORS {
            let mut rows = split(&text, separator)?.into_iter();
            while let Some(mut header) = rows.next() {
                header.cells = header.cells.iter().map(|cell| keyword(cell)).collect();
                let has = |column: &&str| header.cells.iter().any(|cell| cell == column);
                let Some(missing) = required.iter().find(|column| !has(column)) else {
                    return Ok(Self {
                        header,
                        rows: rows.collect(),
                    });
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

fn decode(bytes: &[u8]) -> Result<String, String> {
    const ADVICE: &str = "save it as \"CSV UTF-8\"";
    let text = match bytes {
        [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => {
            return Err(format!("it is a workbook, not CSV text; {ADVICE}"));
        }
        [0xFF, 0xFE, ..] | [1..=255, 0, ..] => decode_utf16(bytes, u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=255, ..] => decode_utf16(bytes, u16::from_be_bytes),
        _ => Some(
            str::from_utf8(bytes)
                .map_err(|error| {
                    let valid = &bytes[..error.valid_up_to()];
                    let line = valid.split(|&byte| byte == b'\n').count();
                    format!(
                        "line {line} is in an unknown encoding, neither UTF-8 nor UTF-16; {ADVICE}"
                    )
                })?
                .to_owned(),
        ),
    };
    text.filter(|text| !text.contains('\0'))
        .map(|text| text.trim_start_matches('\u{FEFF}').to_owned())
        .ok_or_else(|| format!("it is in an unknown encoding, neither UTF-8 nor UTF-16; {ADVICE}"))
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else {
        return None;
    };
    char::decode_utf16(pairs.iter().copied().map(unit))
        .map(Result::ok)
        .collect()
}
