mod crossing;
mod entity;
mod updates;

use std::{collections::BTreeMap, sync::Arc};

use prost::Name;
use serde_json::{Value, json};

pub use self::entity::EntityView;
use self::entity::Secondary;
use super::{Schema, Tables, WireError, obstacles::ViewedObstacles};
use crate::{
    ids::{NetId, WorldId},
    proto::world::{Entered, Portal},
    terrain::{Grid, Obstacle, Point, Terrain, TileRect},
};

/// In place of the slot of an entity that is among [`View::kept`].
const NO_SLOT: u32 = u32::MAX;

/// What one client sees of one world, or of a map in regions.
#[derive(Debug)]
pub struct View {
    entered: Entered,
    grid: Grid,
    /// Without obstacles.
    walls: Terrain,
    obstacles: ViewedObstacles,
    schema: Arc<Schema>,
    pub(super) tables: Tables,
    tick: u64,
    slots: Vec<Option<Secondary>>,
    slot_of: BTreeMap<NetId, u32>,
    /// Those from before a crossing, until the new region has sent them again.
    kept: BTreeMap<NetId, Secondary>,
    /// Added to the region's ticks, so that the view's go on across a crossing.
    tick_offset: u64,
}

impl View {
    pub(super) fn new(entered: Entered, terrain: Terrain, tick: u64) -> Self {
        let (grid, walls) = with_portals(terrain, &entered.portals);
        Self {
            entered,
            obstacles: ViewedObstacles::over(walls.clone()),
            walls,
            grid,
            schema: Arc::default(),
            tables: Tables::default(),
            tick,
            slots: Vec::new(),
            slot_of: BTreeMap::new(),
            kept: BTreeMap::new(),
            tick_offset: 0,
        }
    }

    pub(super) fn set_terrain(&mut self, terrain: Terrain) {
        (self.grid, self.walls) = with_portals(terrain, &self.entered.portals);
        self.obstacles.lay_over(self.walls.clone());
    }

    /// The world's id. On a map in regions, it changes at each crossing.
    pub fn world(&self) -> WorldId {
        WorldId(self.entered.world)
    }

    /// The name of the world's map.
    pub fn map(&self) -> &str {
        &self.entered.map
    }

    /// The map's walls. On a 3D map, this is the open plane.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The grid or the mesh, and over it the `Blocks` of every entity in view. Of a map in regions,
    /// or a very large mesh, it is the part round the character.
    pub fn terrain(&self) -> &Terrain {
        &self.obstacles.terrain
    }

    /// The map's portals that lead somewhere.
    pub fn portals(&self) -> &[Portal] {
        &self.entered.portals
    }

    /// Whether this is the first view since a teleport.
    #[doc(hidden)]
    pub fn follows_teleport(&self) -> bool {
        self.entered.teleported
    }

    /// Why a teleport brought the character here, if it was meant to lead somewhere else.
    pub fn teleport_failure(&self) -> Option<&str> {
        Some(self.entered.teleport_failure.as_str()).filter(|why| !why.is_empty())
    }

    /// The speed of the client's character when it entered, in units a second.
    pub fn speed(&self) -> f32 {
        self.entered.speed
    }

    /// The world's ticks a second.
    pub fn tick_hz(&self) -> u32 {
        self.entered.tick_hz
    }

    /// The latest tick that the client has heard of.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// What the world's plugins replicate and accept.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// The data tables that the game sends to clients.
    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    /// The id of the client's own character.
    pub fn my_id(&self) -> NetId {
        NetId(self.entered.me)
    }

    /// The client's own character, unless the world does not replicate.
    pub fn me(&self) -> Option<EntityView<'_>> {
        self.entity(self.my_id())
    }

    /// An entity, if it is in view.
    pub fn entity(&self, id: NetId) -> Option<EntityView<'_>> {
        self.find(id, *self.slot_of.get(&id)?)
    }

    /// Every entity in view, by id.
    pub fn entities(&self) -> impl Iterator<Item = EntityView<'_>> {
        (self.slot_of.iter()).filter_map(|(&id, &slot)| self.find(id, slot))
    }

    /// Every `C` in view, with its entity.
    pub fn all<C: Name + Default>(&self) -> impl Iterator<Item = (EntityView<'_>, C)> {
        self.entities()
            .filter_map(|entity| Some((entity, entity.get()?)))
    }

    /// How many entities in view have a `C`.
    pub fn count<C: Name + Default>(&self) -> usize {
        self.all::<C>().count()
    }

    /// The whole view, with components under their short names.
    pub fn to_json(&self) -> Result<Value, WireError> {
        let entities = self.entities().map(|entity| entity.to_json());
        Ok(json!({
            "world": self.world(),
            "map": self.map(),
            "tick": self.tick,
            "me": self.my_id(),
            "entities": entities.collect::<Result<Vec<Value>, WireError>>()?,
        }))
    }

    fn find(&self, id: NetId, slot: u32) -> Option<EntityView<'_>> {
        let secondary = match slot {
            NO_SLOT => self.kept.get(&id)?,
            _ => self.at_slot(slot)?,
        };
        Some(EntityView {
            secondary,
            schema: &self.schema,
            walls: &self.walls,
            tick: self.tick,
        })
    }

    fn at_slot(&self, slot: u32) -> Option<&Secondary> {
        self.slots.get(slot as usize)?.as_ref()
    }
}

impl Portal {
    /// Its box on a 3D map.
    #[doc(hidden)]
    pub fn solid(&self) -> Obstacle {
        let size = Point::xyz(self.width, self.rise, self.height);
        let centre = Point::xyz(
            self.x + size.x / 2.0,
            self.y + size.y / 2.0,
            self.z + size.z / 2.0,
        );
        Obstacle { centre, size }
    }
}

/// With its grid, which is the open plane if it is a mesh.
fn with_portals(terrain: Terrain, portals: &[Portal]) -> (Grid, Terrain) {
    let areas = portals
        .iter()
        .map(|it| TileRect::covering(it.x, it.z, it.width, it.height));
    match terrain {
        Terrain::Grid(grid) => {
            let grid = grid.with_portals(areas);
            (grid.clone(), grid.into())
        }
        Terrain::Mesh(mesh) => (
            Grid::open_plane(),
            mesh.with_portals(portals.iter().map(Portal::solid)).into(),
        ),
    }
}
