use std::{sync::Arc, time::Duration};

use bevy_ecs::prelude::*;
use evershard_assets::{
    MapKind,
    maps::{Map, Maps},
};
use evershard_protocol::ids::WorldId;

use crate::{GameSpec, game_spec::EnterPolicy};

/// Which world this is, its map, and its tick.
#[derive(Resource)]
pub struct WorldInfo {
    id: WorldId,
    map: Arc<Map>,
    tick: u64,
    tick_hz: u32,
    /// How many a tick may use. It never changes the result.
    pub(crate) threads: usize,
    pub(crate) maps: Maps,
    pub(crate) enter_policy: Option<EnterPolicy>,
}

impl WorldInfo {
    pub(crate) fn new(id: WorldId, map: Arc<Map>, game_spec: &GameSpec) -> Self {
        Self {
            id,
            map,
            tick: 0,
            tick_hz: game_spec.tick_hz,
            threads: 1,
            maps: game_spec.maps.clone(),
            enter_policy: game_spec.enter_policy.clone(),
        }
    }

    pub(crate) fn advance(&mut self) -> u64 {
        self.tick += 1;
        self.tick
    }

    /// The world's id, which no other world ever has.
    pub fn id(&self) -> WorldId {
        self.id
    }

    /// The map: its row, walls, portals and objects.
    pub fn map(&self) -> &Arc<Map> {
        &self.map
    }

    /// Whether the map is a dungeon.
    pub fn is_dungeon(&self) -> bool {
        self.map.row.kind == MapKind::Dungeon
    }

    /// The current tick. It starts from 1 each time the world is loaded, so never save one:
    /// use [`Timers`](super::Timers).
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// Ticks a second.
    pub fn tick_hz(&self) -> u32 {
        self.tick_hz
    }

    /// How many ticks it takes for at least this much time to pass.
    pub fn ticks_in(&self, duration: Duration) -> u64 {
        let ticks = (duration.as_nanos() * u128::from(self.tick_hz)).div_ceil(1_000_000_000);
        u64::try_from(ticks).unwrap_or(u64::MAX).min(u64::MAX / 2)
    }
}
