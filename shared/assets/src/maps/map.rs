use std::sync::OnceLock;

use bytes::Bytes;
use evershard_protocol::{
    proto::world,
    regions::{Region, RegionGrid},
    terrain::{Grid, NavMesh, PLANE_LIMIT, Point, Terrain},
};

use super::{MapError, MapObject, Portal, Solids};
use crate::MapRow;

/// A row of `worlds.csv` and what its file holds. Every world of the map shares one.
#[derive(Clone, Debug)]
pub struct Map {
    /// Its name, kind and settings.
    pub row: MapRow,
    /// Its walls. On a 3D map, this is the open plane.
    pub grid: Grid,
    /// Its floors, if it is a 3D map.
    pub mesh: Option<NavMesh>,
    /// What stops rays, if it is a 3D map from a file.
    pub solids: Option<Solids>,
    /// The row's spawn, else the free tile nearest the centre.
    pub spawn: Point,
    /// The objects of class `portal` or `warp`, inert ones included, in the file's order.
    pub portals: Vec<Portal>,
    /// Every other object, in the file's order.
    pub objects: Vec<MapObject>,
    pub(super) encoded_terrain: OnceLock<Bytes>,
}

impl Map {
    /// A map without walls or edges in sight.
    pub fn open_plane(row: MapRow) -> Self {
        Self::with_grid(row, Grid::open_plane())
    }

    /// A map for tests: a line a row, where `#` blocks and anything else is free. Indentation and
    /// empty lines are ignored, and a short line is filled up with walls.
    ///
    /// # Panics
    ///
    /// If the drawing is empty, or larger than a map may be.
    pub fn from_ascii(row: MapRow, drawing: &str) -> Self {
        let lines = drawing
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty());
        let lines: Vec<Vec<char>> = lines.map(|line| line.chars().collect()).collect();
        let width = lines.iter().map(Vec::len).max().unwrap_or(0);
        let grid = Grid::from_fn(width as u32, lines.len() as u32, |i, j| {
            lines[j as usize]
                .get(i as usize)
                .is_none_or(|&tile| tile == '#')
        });
        Self::with_grid(row, grid)
    }

    /// A map with these walls and nothing else.
    pub fn with_grid(row: MapRow, grid: Grid) -> Self {
        let (width, height) = grid.size().unwrap_or_default();
        let centre = Point::tile_centre(width as i32 / 2, height as i32 / 2);
        let spawn = row
            .spawn
            .or_else(|| grid.nearest_free(centre))
            .unwrap_or(centre);
        Self {
            row,
            grid,
            mesh: None,
            solids: None,
            spawn,
            portals: Vec::new(),
            objects: Vec::new(),
            encoded_terrain: OnceLock::new(),
        }
    }

    /// A 3D map with these floors and nothing else. Its spawn is put on the floor.
    pub fn with_mesh(row: MapRow, mesh: NavMesh) -> Self {
        let snapped = |spawn| Terrain::Mesh(mesh.clone()).snap(spawn).unwrap_or(spawn);
        Self {
            spawn: row.spawn.map_or_else(|| mesh.centre(), snapped),
            mesh: Some(mesh),
            ..Self::open_plane(row)
        }
    }

    /// Its mesh if it has one, else its grid.
    pub fn terrain(&self) -> Terrain {
        (self.mesh.clone()).map_or_else(|| self.grid.clone().into(), Terrain::Mesh)
    }

    /// Its regions, if its row has a `region_size`.
    pub fn regions(&self) -> Option<RegionGrid> {
        Some(self.regions_of_size(self.row.region_size?))
    }

    /// The regions that it would have with this `region_size`.
    #[doc(hidden)]
    pub fn regions_of_size(&self, size: u32) -> RegionGrid {
        let corners = match (&self.mesh, self.grid.size()) {
            (Some(mesh), _) => mesh.bounds(),
            (_, Some((width, height))) => {
                (Point::default(), Point::new(width as f32, height as f32))
            }
            _ => [-PLANE_LIMIT, PLANE_LIMIT]
                .map(|it| Point::new(it, it))
                .into(),
        };
        RegionGrid::covering(size, corners, self.spawn)
    }

    /// The same map with only the objects whose centres are in a region. It shares the terrain.
    #[doc(hidden)]
    pub fn in_region(&self, region: Region) -> Self {
        let grid = self.regions_of_size(region.size);
        let objects = (self.objects.iter()).filter(|it| grid.region_at(it.area.centre()) == region);
        Self {
            row: self.row.clone(),
            grid: self.grid.clone(),
            mesh: self.mesh.clone(),
            solids: self.solids.clone(),
            spawn: self.spawn,
            portals: self.portals.clone(),
            objects: objects.cloned().collect(),
            encoded_terrain: self.encoded_terrain().clone().into(),
        }
    }

    /// The index in `portals` of the first portal that a straight leg walks into.
    #[doc(hidden)]
    pub fn portal_entered(&self, from: Point, to: Point) -> Option<usize> {
        if self.mesh.is_some() {
            let working = self.portals.iter().enumerate().filter(|(_, it)| !it.inert);
            let entered = working.filter_map(|(index, it)| Some((it.area.entry(from, to)?, index)));
            return Some(entered.min_by(|one, other| one.0.total_cmp(&other.0))?.1);
        }
        let (i, j) = Some(from.tile()).filter(|&tile| tile != to.tile())?;
        let (mut standing_on, mut entered) = (self.portal_at(i, j), None);
        self.grid.visit_tiles(from, to, |i, j| {
            let portal = self.portal_at(i, j);
            if std::mem::replace(&mut standing_on, portal) != portal {
                entered = entered.or(portal);
            }
        });
        entered
    }

    /// Has routes keep off the portals that lead somewhere.
    pub(super) fn mark_portals(&mut self) {
        if self.mesh.is_some() {
            self.portals.iter_mut().for_each(|it| it.area.widen());
        }
        let areas = self.portals.iter().filter(|it| !it.inert).map(|it| it.area);
        match self.mesh.take() {
            Some(mesh) => self.mesh = Some(mesh.with_portals(areas.map(|it| it.solid()))),
            None => self.grid = self.grid.clone().with_portals(areas.map(|it| it.tiles())),
        }
    }

    /// The index in `portals` of the first portal on tile (i, j) that is not inert.
    pub fn portal_at(&self, i: i32, j: i32) -> Option<usize> {
        self.portals
            .iter()
            .position(|portal| !portal.inert && portal.area.covers_tile(i, j))
    }

    /// The walls as they are sent, or `None` for an open plane.
    pub fn grid_message(&self) -> Option<world::Grid> {
        self.grid.size().map(|(width, height)| world::Grid {
            width,
            height,
            blocked: self.grid.to_bits().into(),
        })
    }

    /// The portals as they are sent, without the inert ones.
    pub fn portal_messages(&self) -> Vec<world::Portal> {
        let working = self.portals.iter().filter(|portal| !portal.inert);
        let messages = working.map(|portal| world::Portal {
            x: portal.area.x,
            z: portal.area.z,
            width: portal.area.width,
            height: portal.area.height,
            dest_map: portal.dest_map.clone(),
            y: portal.area.y,
            rise: portal.area.rise,
        });
        messages.collect()
    }

    /// The grid or the mesh's hash, and the portals, as those fields of `Entered`.
    pub fn encoded_terrain(&self) -> &Bytes {
        self.encoded_terrain.get_or_init(|| {
            let terrain = world::Entered {
                grid: self.grid_message(),
                portals: self.portal_messages(),
                mesh_hash: (self.mesh.iter().flat_map(NavMesh::hash)).collect(),
                ..world::Entered::default()
            };
            prost::Message::encode_to_vec(&terrain).into()
        })
    }

    /// The last of those alone, for a client that has the rest.
    #[doc(hidden)]
    pub fn encoded_mesh_hash(&self) -> Bytes {
        let terrain = world::Entered {
            mesh_hash: (self.mesh.iter().flat_map(NavMesh::hash)).collect(),
            ..world::Entered::default()
        };
        prost::Message::encode_to_vec(&terrain).into()
    }

    pub(super) fn check_spawn(&self) -> Result<(), MapError> {
        let terrain = self.terrain();
        if terrain.is_free(self.spawn) {
            return Ok(());
        }
        let Point { x, y, z } = self.spawn;
        let file = self.row.file.as_deref().unwrap_or("the map");
        let reason = match terrain.nearest_free(self.spawn) {
            Some(free) if self.mesh.is_some() => format!(
                "the spawn ({x}, {y}, {z}) is not on a floor of {file}; the nearest is at ({:.2}, {:.2}, {:.2})",
                free.x, free.y, free.z
            ),
            None if self.spawn.is_finite() => format!("{file} has no free tile"),
            Some(free) if self.grid.contains(self.spawn) => format!(
                "the spawn ({x}, {z}) is on a blocked tile of {file}; the nearest free one is at ({}, {})",
                free.x, free.z
            ),
            _ => format!("the spawn ({x}, {z}) is outside {file}"),
        };
        Err(MapError::Spawn {
            map: self.row.name.clone(),
            reason,
        })
    }
}
