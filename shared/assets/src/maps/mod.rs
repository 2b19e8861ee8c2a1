//! A game's maps: each row of `worlds.csv` with the walls, portals and objects of its file.

mod drawing;
mod error;
mod hash;
mod ldtk;
mod level;
mod map;
mod object;
mod reach;
mod tmx;
mod wall_rule;
mod walls;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::anyhow;
pub use error::MapError;
pub use level::{Solids, SurfaceHit};
pub use map::Map;
pub use object::{Area, MapObject, Portal, Property};

use self::{
    drawing::{Drawing, Level},
    wall_rule::WallRule,
};
use crate::{AssetError, Assets, MapList, MapRow, map_row::is_level};

/// Every map of a game, with its portals checked against the others. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Maps(Arc<Loaded>);

#[derive(Debug)]
struct Loaded {
    list: MapList,
    by_name: BTreeMap<String, Arc<Map>>,
    warnings: Vec<String>,
}

impl Maps {
    /// Reads `worlds.csv` and each file that it names.
    pub fn load(assets: &Assets) -> Result<Self, MapError> {
        let list = MapList::load(assets)?;
        let mut warnings = list.warnings().to_vec();
        let mut maps = Vec::new();
        let (mut shifts, mut arrivals) = (BTreeMap::new(), Vec::new());
        let projects = tmx::Projects::new(assets);
        for row in list.iter() {
            let Some(file) = &row.file else {
                maps.push(Map::open_plane(row.clone()));
                continue;
            };
            let Drawing {
                grid,
                level,
                shift,
                contents,
            } = read(assets, &projects, row, file)?;
            warnings.extend(contents.warnings.iter().map(|it| format!("{file}: {it}")));
            let mut row = row.clone();
            row.spawn = row.spawn.map(|spawn| shift.apply(spawn));
            shifts.insert(row.name.clone(), shift);
            let portals = contents.arrivals.into_iter().enumerate();
            arrivals.extend(portals.map(|(portal, it)| (maps.len(), portal, it)));
            let ground = match level {
                Some(Level {
                    mesh,
                    solids,
                    spawn,
                }) => Map {
                    solids: Some(solids),
                    ..Map::with_mesh(MapRow { spawn, ..row }, mesh)
                },
                None => Map::with_grid(row, grid),
            };
            maps.push(Map {
                portals: contents.portals,
                objects: contents.objects,
                ..ground
            });
        }
        let indexes = BTreeMap::from_iter(list.iter().zip(0..).map(|(row, at)| (&row.name, at)));
        for (map, portal, arrival) in arrivals {
            let Portal {
                name,
                dest_map,
                dest,
                ..
            } = &maps[map].portals[portal];
            let Some(there) = indexes.get(dest_map).map(|&at: &usize| &maps[at]) else {
                continue;
            };
            let shift = shifts.get(dest_map).copied().unwrap_or_default();
            let found = arrival.find(there, dest.map(|it| shift.apply(it)));
            let file = maps[map].row.file.as_deref().unwrap_or_default();
            maps[map].portals[portal].dest = found.unwrap_or_else(|reason| {
                warnings.push(format!("{file}: portal {name:?} {reason}"));
                None
            });
        }
        Self::connect(maps, warnings)
    }

    /// Maps built in code, checked as loaded ones are.
    pub fn new(maps: Vec<Map>) -> Result<Self, MapError> {
        Self::connect(maps, Vec::new())
    }

    /// The rows of `worlds.csv`.
    pub fn list(&self) -> &MapList {
        &self.0.list
    }

    /// The map with exactly this name.
    pub fn get(&self, name: &str) -> Option<&Arc<Map>> {
        self.0.by_name.get(name)
    }

    /// Every map, in the order of `worlds.csv`.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Map>> {
        self.0.list.iter().map(|row| &self.0.by_name[&row.name])
    }

    /// What is probably a mistake but stops nothing, a line each.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// Checks the spawns, and joins each portal to its destination.
    fn connect(maps: Vec<Map>, mut warnings: Vec<String>) -> Result<Self, MapError> {
        let list = MapList::new(maps.iter().map(|map| map.row.clone()).collect())?;
        maps.iter().try_for_each(Map::check_spawn)?;
        let terrains: BTreeMap<_, _> = maps
            .iter()
            .map(|map| (map.row.name.clone(), map.terrain()))
            .collect();
        let mut by_name = BTreeMap::new();
        for mut map in maps {
            map.row.start = map.row.name == list.start().name;
            let file = map.row.file.as_ref().unwrap_or(&map.row.name);
            for portal in &mut map.portals {
                if let Some(warning) = portal.connect(terrains.get(&portal.dest_map)) {
                    let Area { x, z, .. } = portal.area;
                    warnings.push(format!(
                        "{file}: portal {:?} at ({x}, {z}) {warning}",
                        portal.name
                    ));
                }
            }
            map.cut_terrain()?;
            map.mark_portals();
            by_name.insert(map.row.name.clone(), Arc::new(map));
        }
        let mut arrivals = BTreeMap::<&str, Vec<_>>::new();
        for portal in by_name.values().flat_map(|map| &map.portals) {
            arrivals
                .entry(&portal.dest_map)
                .or_default()
                .extend(portal.dest);
        }
        for (name, map) in &by_name {
            let file = map.row.file.as_ref().unwrap_or(name);
            let unreached = reach::warnings(map, arrivals.entry(name).or_default());
            warnings.extend(unreached.iter().map(|it| format!("{file}: {it}")));
        }
        let contents = by_name
            .iter()
            .map(|(name, map)| (name.clone(), (hash::of(map), map.regions())));
        Ok(Self(Arc::new(Loaded {
            list: list.with_contents(contents.collect()),
            by_name,
            warnings,
        })))
    }
}

fn read(
    assets: &Assets,
    projects: &tmx::Projects<'_>,
    row: &MapRow,
    file: &str,
) -> Result<Drawing, MapError> {
    // A file's own name may have a `#` in it.
    let (path, level) = match file.rsplit_once('#') {
        Some((path, level)) if assets.read(file).is_err() => (path, Some(level.trim())),
        _ => (file, None),
    };
    let bytes = assets.read(path).map_err(|error| MapError::File {
        file: match error {
            AssetError::Missing { .. } => format!("worlds.csv, map {}, column map", row.name),
            _ => file.into(),
        },
        reason: error.to_string(),
    })?;
    let rule = WallRule::new(row.walls.as_deref());
    let drawing = if ldtk::is_project(path, &bytes) {
        ldtk::read(assets, path, &bytes, level, rule)
    } else if level.is_some() {
        Err(anyhow!("only an LDtk project has levels to name after a #"))
    } else if is_level(path) {
        level::read(assets, path, &bytes, row)
    } else {
        tmx::read(assets, projects, path, rule)
    };
    drawing.map_err(|error| MapError::File {
        file: file.into(),
        reason: format!("{error:#}"),
    })
}
