//! Setting a test world up. Each step starts it afresh, so they come before the first join.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use evershard_assets::{
    Assets, MapKind, MapRow,
    maps::{Map, Maps},
};
use evershard_protocol::{
    actors::next_plugin_name,
    proto::{builtin::Enter, store::WorldLoaded},
};

use super::{
    TestWorld,
    store::{TestStore, region_request},
};
use crate::prelude::*;

const MAP: &str = "test";
/// The wall clock as a test begins: noon on 1 January 2030, in UTC.
const START: u64 = 1_893_499_200_000;

impl Default for TestWorld {
    fn default() -> Self {
        Self::new()
    }
}

impl TestWorld {
    /// An open plane with the built-in plugins. Characters start at (0, 0).
    pub fn new() -> Self {
        let spawn = Some(Point::default());
        let maps = only(Map::open_plane(MapRow { spawn, ..row() }));
        Self::from_game_spec(GameSpec::new(crate::catalog(), maps))
    }

    #[doc(hidden)]
    #[track_caller]
    pub fn from_game_spec(game: GameSpec) -> Self {
        let map = game.maps.list().start().name.clone();
        let mut store = TestStore::new(Default::default(), None);
        Self {
            hosted: start(&game, &map, &mut store, 0),
            game,
            map,
            seed: 0,
            recovers: false,
            store,
            inbox: Vec::new(),
            clients: Vec::new(),
            ticks: 0,
            jobs: Vec::new(),
            job_stubs: BTreeMap::new(),
            panics: Vec::new(),
            strikes: Default::default(),
            published: Vec::new(),
            others: BTreeMap::new(),
            actors: BTreeMap::new(),
            follows_teleports: false,
            stalled: Default::default(),
            clock: u128::from(START) * 1_000_000,
        }
    }

    /// Runs a plugin, named after its type in lower case and without `Plugin`: `MinesPlugin` is `mines`.
    ///
    /// # Panics
    ///
    /// If the plugin is refused, like every step here.
    #[must_use]
    #[track_caller]
    pub fn with<P: Plugin>(self, plugin: P) -> Self {
        let path = std::any::type_name::<P>().split('<').next().unwrap_or("");
        let name = path.rsplit("::").next().unwrap_or(path);
        let mut name = name.trim_end_matches("Plugin").to_lowercase();
        name.retain(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        if name.is_empty() || self.game.catalog.get(&name).is_some() {
            name = format!("{name}-{}", self.game.catalog.iter().count());
        }
        self.with_spec(PluginSpec::new(name, plugin))
    }

    /// Runs a plugin in the actors of a kind, as `Game::actor` does.
    #[must_use]
    #[track_caller]
    pub fn with_actor(self, kind: &str, plugin: impl Plugin) -> Self {
        let taken = self.game.catalog.iter().map(PluginSpec::name);
        let spec = PluginSpec::new(next_plugin_name(kind, taken), plugin);
        self.with_spec(spec)
    }

    /// Runs a feature's plugins, as `Game::feature` does.
    #[must_use]
    #[track_caller]
    pub fn with_feature(self, feature: impl Feature) -> Self {
        feature.plugins().into_iter().fold(self, Self::with_spec)
    }

    /// Puts a plugin in the catalog. It runs unless it is [`optional`](PluginSpec::optional).
    #[must_use]
    #[track_caller]
    pub fn with_spec(mut self, spec: PluginSpec) -> Self {
        if let Err(error) = self.game.catalog.insert(spec) {
            panic!("{error}");
        }
        self.restarted()
    }

    /// Starts without one of the plugins that would run.
    #[must_use]
    #[track_caller]
    pub fn without(mut self, plugin: &str) -> Self {
        let is_known = self.game.catalog.get(plugin).is_some();
        assert!(is_known, "{}", self.game.no_such_plugin(plugin));
        self.store_rule(self.rule(plugin, false));
        self.restarted()
    }

    /// Uses a map drawn in text, a line a row, with `#` for a wall. Characters start on the
    /// free tile nearest its centre.
    #[must_use]
    #[track_caller]
    pub fn on_drawing(self, drawing: &str) -> Self {
        self.on_maps(only(Map::from_ascii(row(), drawing)), MAP)
    }

    /// Uses a map of an assets folder, and that folder's tables.
    #[must_use]
    #[track_caller]
    pub fn on_assets(mut self, folder: impl AsRef<std::path::Path>, map: &str) -> Self {
        let assets = Assets::folder(folder);
        let tables = TableFiles::read(&assets).unwrap_or_else(|error| panic!("{error}"));
        self.game.catalog.add_extension(tables);
        match Maps::load(&assets) {
            Ok(maps) => self.on_maps(maps, map),
            Err(error) => panic!("{error}"),
        }
    }

    /// Uses another of the maps that it already has.
    #[must_use]
    #[track_caller]
    pub fn on_map(mut self, map: &str) -> Self {
        map.clone_into(&mut self.map);
        self.restarted()
    }

    #[doc(hidden)]
    #[track_caller]
    pub fn on_maps(mut self, maps: Maps, map: &str) -> Self {
        self.game.maps = maps;
        self.on_map(map)
    }

    /// Seeds the world's randomness and its bad links. The default is 0.
    #[must_use]
    #[track_caller]
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self.restarted()
    }

    /// How long a character stays without a connection. The default is 30 seconds.
    #[must_use]
    #[track_caller]
    pub fn grace(mut self, grace: Duration) -> Self {
        self.game.grace = grace;
        self.restarted()
    }

    /// Decides which `Enter` calls are allowed, as `Game::allow_enter` does.
    #[must_use]
    #[track_caller]
    pub fn allow_enter(
        mut self,
        policy: impl Fn(EntityRef<'_>, &Enter) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.game.enter_policy = Some(Arc::new(policy));
        self.restarted()
    }

    /// Opens the worlds that teleports lead to, and takes the players there. Without this, a player
    /// who teleports is left with the status `Teleported`.
    #[must_use]
    pub fn follow_teleports(mut self) -> Self {
        self.follows_teleports = true;
        self
    }

    /// Treats a plugin's panic as a server does, by going back to the last commit. Without this,
    /// it fails the test.
    #[must_use]
    pub fn recover_from_panics(mut self) -> Self {
        self.recovers = true;
        self
    }

    #[track_caller]
    pub(crate) fn restarted(mut self) -> Self {
        assert!(
            self.ticks == 0,
            "set a test world up before it ticks; use `add_plugin` afterwards"
        );
        if self.clients.is_empty() {
            self.store = TestStore::new(self.store.rules.clone(), self.store.terms.take());
        }
        self.hosted = start(&self.game, &self.map, &mut self.store, self.seed);
        self
    }
}

fn row() -> MapRow {
    MapRow::new(MAP, MapKind::Public)
}

fn only(map: Map) -> Maps {
    Maps::new(vec![map]).expect("one public map is a valid list")
}

#[track_caller]
fn start(game: &GameSpec, map: &str, store: &mut TestStore, seed: u64) -> HostedWorld {
    let spawn = game.maps.get(map).and_then(|it| it.regions()?.spawn);
    let world = match spawn {
        Some(region) => store.open(region_request(map, region)),
        None => store.open_first(map),
    };
    let loaded = WorldLoaded {
        now: START,
        ..store.load(world)
    };
    let hosted = match HostedWorld::load(game, loaded, seed) {
        Ok(hosted) => hosted,
        Err(why) => panic!("{why}"),
    };
    let report = hosted.report();
    let bad_data = report.data.iter().filter(|it| !it.problem.is_empty());
    if let Some(refused) = (report
        .plugins
        .iter()
        .filter(|it| !it.running)
        .chain(bad_data))
    .next()
    {
        panic!("{}", refused.problem);
    }
    hosted
}
