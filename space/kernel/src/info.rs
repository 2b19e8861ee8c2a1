use std::{sync::Arc, time::Duration};

use bevy_ecs::prelude::*;
use evershard_assets::{MapKind, MapRow, maps::Map};
use evershard_protocol::{
    actors::{Actor, AddressError, kind_of_map, kind_of_plugin},
    ids::WorldId,
    proto::store::WorldRow,
    regions::Region,
    terrain::Terrain,
};

use crate::{GameSpec, Hooks, clock::Clock, table_resource};

/// Which world this is, its map, and its tick.
#[derive(Clone)]
pub struct WorldInfo {
    map: Arc<Map>,
    terrain: Terrain,
    pub(crate) tick: u64,
    /// As it was loaded.
    #[doc(hidden)]
    pub row: WorldRow,
    #[doc(hidden)]
    pub game: Arc<GameSpec>,
    /// It differs from that of every other load, and no client learns it.
    #[doc(hidden)]
    pub seed: u64,
    /// With this many characters, the world turns others away.
    #[doc(hidden)]
    pub capacity: u32,
    /// How many a tick may use. It never changes the result.
    #[doc(hidden)]
    pub threads: usize,
    #[doc(hidden)]
    pub clock: Clock,
    /// The entity that stands for the world, if it is an actor.
    #[doc(hidden)]
    pub actor_entity: Option<Entity>,
    /// The kinds of actor that stored plugins add to the catalog's.
    pub(crate) stored_kinds: Vec<String>,
}

table_resource!(WorldInfo);

/// The hooks of a world's features.
pub(crate) fn hooks(world: &World) -> impl Iterator<Item = &'static dyn Hooks> + use<> {
    let hooks = world.resource::<WorldInfo>().game.catalog.hooks.clone();
    (0..hooks.len()).map(move |index| hooks[index])
}

impl WorldInfo {
    /// `None` if the game lacks the row's map.
    pub(crate) fn new(row: WorldRow, game: &GameSpec, seed: u64) -> Option<Self> {
        let map = match kind_of_map(&row.map) {
            Some(_) => Arc::new(Map::open_plane(MapRow::new(&row.map, MapKind::Public))),
            None => game.maps.get(&row.map)?.clone(),
        };
        let map = match row.region() {
            Some(region) => Arc::new(map.in_region(region)),
            None => map,
        };
        Some(Self {
            capacity: map.row.capacity,
            terrain: map.terrain(),
            map,
            tick: 0,
            row,
            game: Arc::new(game.clone()),
            seed,
            threads: 1,
            clock: Clock::default(),
            actor_entity: None,
            stored_kinds: Vec::new(),
        })
    }

    /// The world's id, which no other world ever has.
    pub fn id(&self) -> WorldId {
        WorldId(self.row.id)
    }

    /// Whether the world is only built to try plugins on, and is never committed.
    #[doc(hidden)]
    pub fn is_scratch(&self) -> bool {
        self.row.id == 0
    }

    /// The part of its map that the world runs, if the map has a `region_size`.
    pub fn region(&self) -> Option<Region> {
        self.row.region()
    }

    /// The map: its row, walls, portals and objects. A region has only the objects of its own square.
    pub fn map(&self) -> &Arc<Map> {
        &self.map
    }

    /// The map's grid or mesh, and over it this world's obstacles, such as closed doors.
    pub fn terrain(&self) -> &Terrain {
        &self.terrain
    }

    #[doc(hidden)]
    pub fn terrain_mut(&mut self) -> &mut Terrain {
        &mut self.terrain
    }

    /// Whether the map is a dungeon.
    pub fn is_dungeon(&self) -> bool {
        self.map.row.kind == MapKind::Dungeon
    }

    /// Whether the world is an actor. Its map is then an open plane.
    pub fn is_actor(&self) -> bool {
        self.actor_kind().is_some()
    }

    pub(crate) fn actor_kind(&self) -> Option<&str> {
        kind_of_map(&self.row.map)
    }

    /// Whether there can be an actor at this address.
    pub fn check_address(&self, actor: &Actor) -> Result<(), AddressError> {
        actor.check()?;
        self.check_kind(actor.kind())
    }

    pub(crate) fn check_kind(&self, kind: &str) -> Result<(), AddressError> {
        let compiled = (self.game.catalog.iter()).filter_map(|it| kind_of_plugin(it.name()));
        let mut kinds = compiled.chain(self.stored_kinds.iter().map(String::as_str));
        let unknown = || AddressError::UnknownKind(kind.to_owned());
        kinds.any(|it| it == kind).then_some(()).ok_or_else(unknown)
    }

    /// The current tick. It starts from 1 each time the world is loaded, so never save one:
    /// use `Timers`.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// Ticks a second.
    pub fn tick_hz(&self) -> u32 {
        self.game.tick_hz
    }

    /// How many ticks it takes for at least this much time to pass.
    pub fn ticks_in(&self, duration: Duration) -> u64 {
        let ticks = (duration.as_nanos() * u128::from(self.tick_hz())).div_ceil(1_000_000_000);
        u64::try_from(ticks).unwrap_or(u64::MAX).min(u64::MAX / 2)
    }
}
