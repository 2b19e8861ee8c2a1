use std::fmt;

use evershard_protocol::terrain::Point;

use crate::Agent;

/// Who shares a world of a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MapKind {
    /// Everyone, up to the capacity; then another copy opens.
    Public,
    /// One party.
    Dungeon,
}

impl fmt::Display for MapKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Public => "public",
            Self::Dungeon => "dungeon",
        })
    }
}

/// A row of `worlds.csv`.
#[derive(Clone, Debug, PartialEq)]
pub struct MapRow {
    /// The map's stable key.
    pub name: String,
    /// Public or dungeon.
    pub kind: MapKind,
    /// The file's path among the assets, with `#LEVEL` for one of LDtk's; `None` for an open plane.
    pub file: Option<String>,
    /// Whether new characters begin here. In a list, exactly one row says so.
    pub start: bool,
    /// Where characters arrive, unless a portal or a saved position says otherwise.
    pub spawn: Option<Point>,
    /// The height of `spawn`, on a 3D map; `None` to find a floor there.
    pub spawn_y: Option<f32>,
    /// The most characters in one world: by default 2,000 if public, 5 in a dungeon.
    pub capacity: u32,
    /// The plugins that its worlds run; `None` for the game's default set.
    pub plugins: Option<Vec<String>>,
    /// The layers that block, which may be none; `None` to find the walls in the file.
    pub walls: Option<Vec<String>>,
    /// Who walks it, if it is a 3D map.
    pub agent: Agent,
    /// The side of the squares that a public map is cut into, each a world; `None` for one world.
    pub region_size: Option<u32>,
}

impl MapRow {
    /// A row with every other column empty.
    pub fn new(name: impl Into<String>, kind: MapKind) -> Self {
        let capacity = match kind {
            MapKind::Public => 2000,
            MapKind::Dungeon => 5,
        };
        Self {
            name: name.into(),
            kind,
            file: None,
            start: false,
            spawn: None,
            spawn_y: None,
            capacity,
            plugins: None,
            walls: None,
            agent: Agent::default(),
            region_size: None,
        }
    }
}

/// Whether a map's file is a 3D one. An editor's own format counts, to be told how to export it.
pub(crate) fn is_level(path: &str) -> bool {
    ["glb", "gltf", "obj", "blend", "fbx", "tscn"].contains(&extension(path).as_str())
}

pub(crate) fn extension(path: &str) -> String {
    path.rsplit('.').next().unwrap_or_default().to_lowercase()
}
