//! A test's worlds beyond the first. Each takes the first one's place for its tick, so that all are
//! served by the same code.

use std::mem::swap;

use evershard_assets::MapKind;
use evershard_protocol::{
    proto::{
        node::Route,
        placement::{FindSeat, FindWorld},
        store::{FindPlace, OpenWorld, WorldLoaded, reserve_seat::Target},
    },
    regions::Region,
    services::match_instance,
};

use super::{
    TestWorld,
    store::region_request,
    world::{ActorHost, Other},
};
use crate::prelude::*;

impl TestWorld {
    pub(super) fn current_id(&self) -> u64 {
        self.hosted.info().row.id
    }

    pub(crate) fn hosted_world_mut(&mut self, id: u64) -> &mut HostedWorld {
        (self.others.get_mut(&id)).map_or(&mut self.hosted, |it| &mut it.hosted)
    }

    pub(crate) fn hosted_world(&self, id: u64) -> Option<&HostedWorld> {
        match id == self.current_id() {
            true => Some(&self.hosted),
            false => Some(&self.others.get(&id)?.hosted),
        }
    }

    pub(crate) fn world_ids(&self) -> Vec<u64> {
        [self.current_id()]
            .into_iter()
            .chain(self.others.keys().copied())
            .collect()
    }

    /// Puts something in a world's next inbox, if it runs.
    pub(super) fn post(&mut self, world: u64, input: Input) {
        match world == self.current_id() {
            true => self.inbox.push(input),
            false => _ = self.others.get_mut(&world).map(|it| it.inbox.push(input)),
        }
    }

    /// Makes `world` the current one for the while, if it runs.
    #[track_caller]
    pub(crate) fn in_turn<T>(
        &mut self,
        world: u64,
        work: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let before = self.current_id();
        self.make_current(world)?;
        let result = work(self);
        self.make_current(before);
        Some(result)
    }

    fn make_current(&mut self, world: u64) -> Option<()> {
        if world != self.current_id() {
            let mut other = self.others.remove(&world)?;
            swap(&mut self.hosted, &mut other.hosted);
            swap(&mut self.inbox, &mut other.inbox);
            swap(&mut self.jobs, &mut other.jobs);
            self.others.insert(other.hosted.info().row.id, other);
        }
        Some(())
    }

    /// The world of a map, or of a party on it, which is opened if need be.
    #[track_caller]
    pub(super) fn open_map(&mut self, map: &str, party: &str) -> u64 {
        let Some(found) = self.game.maps.get(map) else {
            panic!("there is no map named {map:?}");
        };
        if let Some(spawn) = found.regions().and_then(|it| it.spawn) {
            return self.open_region(map, spawn);
        }
        let dungeon = found.row.kind == MapKind::Dungeon;
        if map == self.map && (!dungeon || party.is_empty()) {
            return self.store.open_first(map);
        }
        let open = OpenWorld {
            map: map.to_owned(),
            dungeon,
            instance: if dungeon { party } else { "0" }.to_owned(),
            ..OpenWorld::default()
        };
        self.run_world(open).unwrap_or_else(|why| panic!("{why}"))
    }

    #[track_caller]
    pub(crate) fn open_region(&mut self, map: &str, region: Region) -> u64 {
        let opened = self.run_world(region_request(map, region));
        opened.unwrap_or_else(|why| panic!("{why}"))
    }

    /// What appmgr gives for a request that names a map in regions.
    pub(super) fn find_region(&mut self, find: &FindWorld) -> Option<Option<u64>> {
        let grid = self.game.maps.get(&find.map)?.regions()?;
        let (character, map) = (find.character, find.map.clone());
        let saved = || self.store.call(&FindPlace { character, map }).place;
        let region =
            (find.region).or_else(|| saved().map(|it| grid.region_at(Point::new(it.x, it.z))));
        let region = region.or(grid.spawn)?;
        let mut rows = self
            .world_ids()
            .into_iter()
            .filter_map(|id| Some(&self.hosted_world(id)?.info().row));
        let is_open = rows.any(|it| it.map == find.map && it.region() == Some(region));
        drop(rows);
        Some((is_open || !find.if_open).then(|| self.open_region(&find.map, region)))
    }

    pub(super) fn route_to(&self, world: u64) -> Route {
        let epoch = self.hosted_world(world).map_or(0, |it| it.info().row.epoch);
        Route {
            world,
            epoch,
            ..Route::default()
        }
    }

    /// The world of the match that a request would open, if it is such a request.
    pub(super) fn open_match(&mut self, find: &FindSeat) -> Option<u64> {
        let (seat, terms) = find.seat.as_ref().zip(find.create.clone())?;
        let Some(Target::Code(code)) = &seat.target else {
            return None;
        };
        let open = OpenWorld {
            map: seat.maps.first()?.clone(),
            dungeon: true,
            instance: match_instance(code),
            terms: Some(terms),
            ..OpenWorld::default()
        };
        Some(self.run_world(open).unwrap_or_else(|why| panic!("{why}")))
    }

    pub(super) fn run_world(&mut self, open: OpenWorld) -> Result<u64, LoadError> {
        let id = self.store.open(open);
        if self.hosted_world(id).is_none() {
            let (hosted, inbox, jobs) = (self.load(id)?, Vec::new(), Vec::new());
            self.others.insert(
                id,
                Other {
                    hosted,
                    inbox,
                    jobs,
                },
            );
        }
        Ok(id)
    }

    /// Begins a world's next epoch.
    pub(super) fn load(&mut self, id: u64) -> Result<HostedWorld, LoadError> {
        let loaded = WorldLoaded {
            now: self.now().unix_millis(),
            ..self.store.load(id)
        };
        let epoch = loaded.world.as_ref().map_or(0, |row| row.epoch);
        let seed = self.seed ^ epoch.rotate_left(48) ^ (id - 1).rotate_left(24);
        let hosted = HostedWorld::load(&self.game, loaded, seed)?;
        if hosted.info().is_actor() {
            // Its first tick is due at once.
            let host = ActorHost {
                next_tick: Some(0),
                ..ActorHost::default()
            };
            if let Some(old) = self.actors.insert(id, host) {
                self.fail_questions(old);
            }
        }
        Ok(hosted)
    }
}
