use std::collections::BTreeMap;

use evershard_protocol::{actors::MAP_PREFIX, proto::node::MapVersion, regions::RegionGrid};

use super::{AssetError, Assets, MapKind, MapRow, worlds_csv};

/// The longest name of a map.
pub const MAX_MAP_NAME_BYTES: usize = 128;

/// A game's maps, in the order of `worlds.csv`. Their names differ, and a public one is the start.
#[derive(Clone, Debug, PartialEq)]
pub struct MapList {
    rows: Vec<MapRow>,
    by_name: BTreeMap<String, usize>,
    start: usize,
    warnings: Vec<String>,
    /// Each map's hash and regions, by name. Empty until the maps' files have been read.
    contents: BTreeMap<String, (u64, Option<RegionGrid>)>,
}

impl MapList {
    /// Reads `worlds.csv`.
    pub fn load(assets: &Assets) -> Result<Self, AssetError> {
        let parsed = worlds_csv::parse(&assets.read(worlds_csv::FILE)?)?;
        Ok(Self {
            warnings: parsed.warnings,
            ..Self::from_numbered(parsed.rows)?
        })
    }

    /// A list of these rows, checked as if they stood under the header of `worlds.csv`.
    pub fn new(rows: Vec<MapRow>) -> Result<Self, AssetError> {
        Self::from_numbered((2..).zip(rows).collect())
    }

    /// The row with exactly this name.
    pub fn get(&self, name: &str) -> Option<&MapRow> {
        self.by_name.get(name).map(|&index| &self.rows[index])
    }

    /// Every row.
    pub fn iter(&self) -> std::slice::Iter<'_, MapRow> {
        self.rows.iter()
    }

    /// Where new characters begin: the marked row, else the first public one.
    pub fn start(&self) -> &MapRow {
        &self.rows[self.start]
    }

    /// What is probably a mistake in the file but stops nothing, a line each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The same list, with what only each map's file can tell.
    pub(crate) fn with_contents(
        self,
        contents: BTreeMap<String, (u64, Option<RegionGrid>)>,
    ) -> Self {
        Self { contents, ..self }
    }

    /// Every map, as a node tells others of it.
    pub fn versions(&self) -> impl Iterator<Item = MapVersion> {
        self.rows.iter().map(|row| MapVersion {
            name: row.name.clone(),
            dungeon: row.kind == MapKind::Dungeon,
            start: row.start,
            capacity: row.capacity,
            hash: self.contents.get(&row.name).map_or(0, |it| it.0),
            regions: self.contents.get(&row.name).and_then(|it| it.1),
        })
    }

    fn from_numbered(numbered: Vec<(usize, MapRow)>) -> Result<Self, AssetError> {
        let (numbers, mut rows): (Vec<_>, Vec<_>) = numbered.into_iter().unzip();
        let mut by_name = BTreeMap::new();
        let mut start = None;
        for (index, row) in rows.iter().enumerate() {
            let refuse =
                |column, reason: &str| Err(worlds_csv::cell_error(numbers[index], column, reason));
            if row.name.is_empty() {
                return refuse("name", "a map needs a name");
            }
            if row.name.len() > MAX_MAP_NAME_BYTES || row.name.contains(char::is_control) {
                let reason = format!("a name is one line of at most {MAX_MAP_NAME_BYTES} bytes");
                return refuse("name", &reason);
            }
            if row.name.starts_with(MAP_PREFIX) {
                let reason = format!("names that begin with {MAP_PREFIX:?} are kept for actors");
                return refuse("name", &reason);
            }
            if let Some(first) = by_name.insert(row.name.clone(), index) {
                let reason = format!(
                    "{:?} is already the name in row {}",
                    row.name, numbers[first]
                );
                return refuse("name", &reason);
            }
            if row.capacity == 0 {
                return refuse("capacity", "the capacity must be at least 1");
            }
            if row.region_size.is_some() && row.kind == MapKind::Dungeon {
                return refuse(
                    "region_size",
                    "a dungeon is one world, so it cannot have regions",
                );
            }
            if row.region_size == Some(0) {
                return refuse(
                    "region_size",
                    "a region cannot have a side of 0; for no regions, leave it empty",
                );
            }
            if row.start && row.kind == MapKind::Dungeon {
                return refuse("start", "the start must be a public map, not a dungeon");
            }
            if row.start
                && let Some(first) = start.replace(index)
            {
                let reason = format!("row {} is already the start", numbers[first]);
                return refuse("start", &reason);
            }
        }
        let Some(start) = start.or(rows.iter().position(|row| row.kind == MapKind::Public)) else {
            let reason = "it lists no public map for characters to begin on";
            return Err(AssetError::file(worlds_csv::FILE, reason));
        };
        rows[start].start = true;
        Ok(Self {
            rows,
            by_name,
            start,
            warnings: Vec::new(),
            contents: BTreeMap::new(),
        })
    }
}
