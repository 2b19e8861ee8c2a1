//! What the columns of `worlds.csv` mean.

use std::collections::BTreeMap;

use evershard_protocol::terrain::Point;

use super::{
    AssetError, MapKind, MapRow,
    files::normalise,
    sheet::{Row, Sheet, keyword},
};

pub(super) const FILE: &str = "worlds.csv";

const COLUMNS: [&str; 9] = [
    "name", "kind", "map", "start", "spawn_x", "spawn_z", "capacity", "plugins", "walls",
];

pub(super) struct Parsed {
    /// Each map's row, with its number.
    pub rows: Vec<(usize, MapRow)>,
    pub warnings: Vec<String>,
}

pub(super) fn parse(bytes: &[u8]) -> Result<Parsed, AssetError> {
    let sheet = Sheet::parse(bytes, &["name", "kind"]).map_err(|it| AssetError::file(FILE, it))?;
    let header = &sheet.header;
    let mut columns = BTreeMap::new();
    for (index, cell) in header.cells.iter().enumerate() {
        if let Some(column) = COLUMNS.into_iter().find(|column| keyword(column) == *cell)
            && columns.insert(column, index).is_some()
        {
            let reason = "the header has this column twice";
            return Err(cell_error(header.number, column, reason));
        }
    }
    let columns = &columns;
    let parse_row = |row: &Row| {
        if let Some(extra) =
            (header.cells.len()..row.cells.len()).find(|&index| !row.cells[index].is_empty())
        {
            let reason = "the row has more cells than the header; separate plugins with spaces, and put quotes round a value with a comma in it";
            return Err(cell_error(row.number, &(extra + 1).to_string(), reason));
        }
        Ok((row.number, Cells { row, columns }.map_row()?))
    };
    let absent = COLUMNS.iter().filter(|it| !columns.contains_key(*it));
    Ok(Parsed {
        rows: sheet.rows.iter().map(parse_row).collect::<Result<_, _>>()?,
        warnings: absent.filter_map(|it| misspelling(header, it)).collect(),
    })
}

/// Other columns are ignored, so a misspelt header would otherwise go unnoticed.
fn misspelling(header: &Row, absent: &str) -> Option<String> {
    let is_known = |cell: &str| COLUMNS.iter().any(|column| keyword(column) == cell);
    let is_near = |cell: &str| {
        cell.len() <= 2 * absent.len()
            && strsim::damerau_levenshtein(cell, &keyword(absent)) <= absent.len().div_ceil(5)
    };
    let cell = (header.cells.iter()).find(|cell| !is_known(cell) && is_near(cell))?;
    Some(format!(
        "{FILE}: the column {cell:?} is ignored; is it meant to be `{absent}`?"
    ))
}

pub(super) fn cell_error(row: usize, column: &str, reason: &str) -> AssetError {
    AssetError::Cell {
        file: FILE.into(),
        row,
        column: column.into(),
        reason: reason.into(),
    }
}

struct Cells<'a> {
    row: &'a Row,
    columns: &'a BTreeMap<&'static str, usize>,
}

impl Cells<'_> {
    fn map_row(&self) -> Result<MapRow, AssetError> {
        let missing = |column, reason| cell_error(self.row.number, column, reason);
        let name = self
            .text("name")
            .ok_or_else(|| missing("name", "a map needs a name"))?;
        let kind = self.parse("kind", parse_kind)?;
        let kind = kind.ok_or_else(|| missing("kind", "a map needs a kind: public or dungeon"))?;
        let mut row = MapRow::new(name, kind);
        row.file = self.text("map").map(normalise);
        row.start = self.parse("start", parse_flag)?.unwrap_or(false);
        row.spawn = match (
            self.parse("spawn_x", parse_coordinate)?,
            self.parse("spawn_z", parse_coordinate)?,
        ) {
            (Some(x), Some(z)) => Some(Point::new(x, z)),
            (None, None) => None,
            (None, Some(_)) => return Err(missing("spawn_x", "it is empty, but spawn_z is given")),
            (Some(_), None) => return Err(missing("spawn_z", "it is empty, but spawn_x is given")),
        };
        row.capacity = self
            .parse("capacity", parse_capacity)?
            .unwrap_or(row.capacity);
        row.plugins = self.text("plugins").map(|names| {
            let names = names.split(|c: char| c.is_whitespace() || c == ',' || c == ';');
            names
                .filter(|name| !name.is_empty())
                .map(str::to_lowercase)
                .collect()
        });
        row.walls = self.parse("walls", parse_walls)?;
        Ok(row)
    }

    /// `None` if the cell is empty or absent.
    fn text(&self, column: &str) -> Option<&str> {
        let cell = self.row.cells.get(*self.columns.get(column)?)?;
        (!cell.is_empty()).then_some(cell)
    }

    fn parse<T>(
        &self,
        column: &str,
        parse: fn(&str) -> Result<T, &'static str>,
    ) -> Result<Option<T>, AssetError> {
        let parse = |text| {
            parse(text).map_err(|reason| {
                cell_error(self.row.number, column, &format!("{text:?} {reason}"))
            })
        };
        self.text(column).map(parse).transpose()
    }
}

fn parse_kind(text: &str) -> Result<MapKind, &'static str> {
    match keyword(text).as_str() {
        "public" => Ok(MapKind::Public),
        "dungeon" => Ok(MapKind::Dungeon),
        _ => Err("is not a kind: write public or dungeon"),
    }
}

fn parse_walls(text: &str) -> Result<Vec<String>, &'static str> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(Vec::new());
    }
    let names = text.split('|').map(str::trim).filter(|it| !it.is_empty());
    Some(names.map(String::from).collect::<Vec<_>>())
        .filter(|names| !names.is_empty())
        .ok_or("names no layer: write their names with | between them, or none")
}

fn parse_flag(text: &str) -> Result<bool, &'static str> {
    match text.to_lowercase().as_str() {
        "yes" | "y" | "true" | "1" | "x" => Ok(true),
        "no" | "n" | "false" | "0" | "-" => Ok(false),
        _ => Err("is neither yes nor no"),
    }
}

fn parse_coordinate(text: &str) -> Result<f32, &'static str> {
    // Some locales write a true minus sign.
    let text = text.replace('\u{2212}', "-");
    if text.contains(',') && looks_grouped(&text) {
        return Err(
            "is ambiguous: the comma may mark thousands or decimals; write it without, or with a point",
        );
    }
    let number = text.replace(',', ".").parse::<f32>().ok();
    number
        .filter(|number| number.is_finite())
        .ok_or("is not a number")
}

fn parse_capacity(text: &str) -> Result<u32, &'static str> {
    if looks_grouped(text) {
        return Err("is ambiguous: the mark may be for thousands or decimals; write digits only");
    }
    let digits = text.replace(char::is_whitespace, "");
    let (whole, decimals) = digits.split_once(['.', ',']).unwrap_or((&digits, ""));
    let number = whole
        .parse()
        .ok()
        .filter(|_| decimals.bytes().all(|digit| digit == b'0'));
    number.ok_or("is not a whole number of characters")
}

/// Whether this reads as thousands in one country and as decimals in another, like `2,000`.
fn looks_grouped(text: &str) -> bool {
    let Some((before, after)) = text.trim_start_matches('-').split_once([',', '.']) else {
        return false;
    };
    let is_digits = (before.bytes().chain(after.bytes())).all(|byte| byte.is_ascii_digit());
    is_digits && (1..=3).contains(&before.len()) && !before.starts_with('0') && after.len() == 3
}
