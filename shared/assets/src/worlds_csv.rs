//! What the columns of `worlds.csv` mean.

use std::collections::BTreeMap;

use evershard_protocol::terrain::Point;

use super::{
    Agent, AssetError, MapKind, MapRow, cell,
    files::normalise,
    map_row::is_level,
    sheet::{Row, Sheet, keyword},
};

pub(super) const FILE: &str = "worlds.csv";

const COLUMNS: [&str; 15] = [
    "name",
    "kind",
    "map",
    "start",
    "spawn_x",
    "spawn_z",
    "capacity",
    "plugins",
    "walls",
    "spawn_y",
    "agent_radius",
    "agent_height",
    "step_height",
    "max_slope",
    "region_size",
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
    for column in COLUMNS {
        columns.extend(sheet.column(FILE, column)?.map(|index| (column, index)));
    }
    let columns = &columns;
    let parse_row = |row: &Row| {
        sheet.check_width(FILE, row, "plugins with spaces")?;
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
    AssetError::cell(FILE, row, column, reason)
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
        row.start = self.parse("start", cell::flag)?.unwrap_or(false);
        row.spawn = match (
            self.parse("spawn_x", cell::float)?,
            self.parse("spawn_z", cell::float)?,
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
        row.region_size = self.parse("region_size", cell::whole)?;
        if row.file.as_deref().is_some_and(is_level) {
            self.read_3d(&mut row)?;
        }
        Ok(row)
    }

    fn read_3d(&self, row: &mut MapRow) -> Result<(), AssetError> {
        let refuse = |column, reason: &str| Err(cell_error(self.row.number, column, reason));
        row.spawn_y = self.parse("spawn_y", cell::float)?;
        if row.spawn_y.is_some() && row.spawn.is_none() {
            return refuse("spawn_x", "it is empty, but spawn_y is given");
        }
        let (number, usual) = (|column| self.parse(column, cell::float), row.agent);
        let height = number("agent_height")?.unwrap_or(usual.height);
        row.agent = Agent {
            radius: number("agent_radius")?.unwrap_or(usual.radius),
            height,
            step_height: number("step_height")?.unwrap_or(usual.step_height.min(height / 2.0)),
            max_slope: number("max_slope")?.unwrap_or(usual.max_slope),
        };
        (row.agent.fault()).map_or(Ok(()), |(column, reason)| refuse(column, &reason))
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

fn parse_capacity(text: &str) -> Result<u32, &'static str> {
    match cell::whole(text) {
        Err(reason) if reason == cell::AMBIGUOUS_WHOLE => Err(reason),
        number => number.map_err(|_| "is not a whole number of characters"),
    }
}
