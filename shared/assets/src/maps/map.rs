use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use evershard_protocol::{
    proto::world,
    regions::{Region, RegionGrid},
    terrain::{Chunks, Grid, MAX_TERRAIN_FRAME, NavMesh, PLANE_LIMIT, Point, Terrain},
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
    pub(super) chunks: Option<Arc<Chunks>>,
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
            chunks: None,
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
            chunks: self.chunks.clone(),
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

    /// Its terrain in parts, if a client fetches only what is near it.
    #[doc(hidden)]
    pub fn chunks(&self) -> Option<&Arc<Chunks>> {
        self.chunks.as_ref()
    }

    /// Cuts the terrain of a map in regions, and a mesh that does not fit in a frame.
    pub(super) fn cut_terrain(&mut self) -> Result<(), MapError> {
        let is_large = |it: &NavMesh| it.to_bytes().len() > MAX_TERRAIN_FRAME;
        let is_cut = self.row.region_size.is_some() || self.mesh.as_ref().is_some_and(is_large);
        self.chunks = is_cut
            .then(|| Chunks::of(&self.terrain()))
            .flatten()
            .map(Arc::new);
        self.encoded_terrain.take();
        let mut sizes = self
            .chunks
            .iter()
            .flat_map(|it| it.encoded())
            .map(Bytes::len);
        sizes
            .find(|&size| size > MAX_TERRAIN_FRAME)
            .map_or(Ok(()), |size| {
                Err(MapError::File {
                    file: self.row.file.clone().unwrap_or(self.row.name.clone()),
                    reason: format!(
                        "its navigation mesh takes {size} bytes in one place, and the limit is \
                     {MAX_TERRAIN_FRAME}; raise agent_radius"
                    ),
                })
            })
    }

    /// The field of `Entered` that names the terrain which a client fetches, if there is any.
    fn terrain_to_fetch(&self) -> world::Entered {
        let whole = self.mesh.iter().filter(|_| self.chunks.is_none());
        world::Entered {
            mesh_hash: whole.flat_map(NavMesh::hash).collect(),
            chunks: self.chunks.as_ref().map(|it| it.layout().clone()),
            ..world::Entered::default()
        }
    }

    /// The terrain or its name, and the portals, as those fields of `Entered`.
    pub fn encoded_terrain(&self) -> &Bytes {
        self.encoded_terrain.get_or_init(|| {
            let terrain = world::Entered {
                grid: self.grid_message().filter(|_| self.chunks.is_none()),
                portals: self.portal_messages(),
                ..self.terrain_to_fetch()
            };
            prost::Message::encode_to_vec(&terrain).into()
        })
    }

    /// Only the terrain's name, for a client that has the rest.
    #[doc(hidden)]
    pub fn encoded_terrain_name(&self) -> Bytes {
        prost::Message::encode_to_vec(&self.terrain_to_fetch()).into()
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
