//! Regions in a [`TestWorld`].

use evershard_assets::maps::{Map, Maps};
use evershard_protocol::regions::Region;

use super::check::check;
use crate::{prelude::*, testing::TestWorld};

impl TestWorld {
    /// Cuts the test's map into regions, as `region_size` does. The first world is the spawn's.
    ///
    /// # Panics
    ///
    /// If `check` would refuse it.
    #[must_use]
    #[track_caller]
    pub fn in_regions(self, size: u32) -> Self {
        let maps = self.game.maps.iter().map(|map| {
            let mut map = Map::clone(map);
            map.row.region_size = (map.row.name == self.map)
                .then_some(size)
                .or(map.row.region_size);
            map
        });
        let maps = Maps::new(maps.collect()).unwrap_or_else(|error| panic!("{error}"));
        let map = self.map.clone();
        let cut = self.on_maps(maps, &map);
        check(&cut.game).unwrap_or_else(|why| panic!("{why}"));
        cut
    }

    /// The Bevy world of the region that has this point, to look into or to set a scene in. It is
    /// loaded if it is closed.
    ///
    /// # Panics
    ///
    /// If the test's map has no regions.
    #[track_caller]
    pub fn region_at(&mut self, point: Point) -> &mut World {
        let id = self.open_region(&self.map.clone(), self.region_with(point));
        self.hosted_world_mut(id).world_mut()
    }

    /// The regions that are loaded, each with its Bevy world.
    pub fn regions(&self) -> impl Iterator<Item = (Region, &World)> {
        let worlds = self
            .world_ids()
            .into_iter()
            .filter_map(|id| self.hosted_world(id));
        worlds.filter_map(|it| Some((it.info().region()?, it.world())))
    }

    /// Has the region at a point stand still, as if its space had hung, or lets it go on.
    #[track_caller]
    pub fn set_region_away(&mut self, point: Point, is_away: bool) {
        let id = self.open_region(&self.map.clone(), self.region_with(point));
        match is_away {
            true => self.stalled.insert(id),
            false => self.stalled.remove(&id),
        };
    }

    /// Throws the region at a point away, and loads it from its last commit.
    #[track_caller]
    pub fn crash_region(&mut self, point: Point) {
        let id = self.open_region(&self.map.clone(), self.region_with(point));
        self.in_turn(id, Self::reload);
    }

    #[track_caller]
    fn region_with(&self, point: Point) -> Region {
        let grid = self.game.maps.get(&self.map).and_then(|it| it.regions());
        grid.expect("the test's map has no regions")
            .region_at(point)
    }
}
