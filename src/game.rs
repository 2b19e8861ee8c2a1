use std::{path::Path, sync::Arc};

use anyhow::{Context, ensure};
use bevy_app::Plugin;
use bevy_ecs::prelude::EntityRef;
#[cfg(feature = "testing")]
use bevy_ecs::prelude::{Component, Entity, World};
use evershard_assets::{Assets, maps::Maps};
use evershard_client::bots::Behaviour;
use evershard_kernel::EnterPolicy;
use evershard_plugins::{base::TableFiles, scripting::ScriptFile, tables};
use evershard_protocol::actors::{check_kind, next_plugin_name};
use evershard_space::GameSpec;
use include_dir::Dir;

use crate::{Enter, Feature, PluginSpec};
#[cfg(feature = "testing")]
use crate::{
    TestWorld,
    sim::{GameChecks, Invariant},
};

/// A game without assets of its own has one open plane.
const DEFAULT_MAPS: &[u8] = b"name,kind\nplane,public\n";

/// A game: its plugins, maps, page and bots. [`run`](Self::run) is its whole command line.
///
/// ```no_run
/// use evershard::prelude::*;
/// # struct MinesPlugin;
/// # impl Plugin for MinesPlugin { fn build(&self, _: &mut App) {} }
///
/// fn main() -> std::process::ExitCode {
///     Game::new("my-game").plugin("mines", MinesPlugin).run()
/// }
/// ```
#[must_use]
pub struct Game {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) bots: Behaviour,
    #[cfg(feature = "testing")]
    pub(crate) checks: GameChecks,
    pub(crate) page: Option<Assets>,
    plugins: Vec<PluginSpec>,
    actor_kinds: Vec<String>,
    assets: Assets,
    enter_policy: Option<EnterPolicy>,
    tick_hz: u32,
}

/// A folder inside the binary, from [`embed_assets!`](crate::embed_assets).
pub struct EmbeddedAssets(&'static Dir<'static>);

impl EmbeddedAssets {
    #[doc(hidden)]
    #[inline]
    pub fn __new(folder: &'static Dir<'static>) -> Self {
        Self(folder)
    }
}

/// The files at any depth in an embedded folder.
pub(crate) fn files_of(folder: &'static Dir<'static>) -> Assets {
    let (mut files, mut folders) = (Vec::new(), vec![folder]);
    while let Some(folder) = folders.pop() {
        files.extend(folder.files().map(|file| {
            (
                file.path().to_string_lossy().replace('\\', "/"),
                file.contents(),
            )
        }));
        folders.extend(folder.dirs());
    }
    Assets::embedded(files)
}

impl Game {
    /// A game with the built-in plugins only. `name` is its command's.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            bots: Behaviour::default(),
            #[cfg(feature = "testing")]
            checks: GameChecks::default(),
            page: None,
            plugins: Vec::new(),
            actor_kinds: Vec::new(),
            assets: Assets::embedded([("worlds.csv".to_owned(), DEFAULT_MAPS)]),
            enter_policy: None,
            tick_hz: GameSpec::TICK_HZ,
        }
    }

    /// What `--version` shows. The default is Evershard's own.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = version.into();
        self
    }

    /// Adds a plugin that worlds run by default. Where nothing else orders two plugins' systems,
    /// the one added first runs first.
    pub fn plugin(self, name: impl Into<String>, plugin: impl Plugin) -> Self {
        self.plugin_spec(PluginSpec::new(name, plugin))
    }

    /// Adds a kind of [actor](crate::actors): a small world for each key, which runs this plugin.
    ///
    /// The plugin is named `actor.KIND`. Call this again to give the kind more plugins, which are
    /// named `actor.KIND.2` and so on. Any plugin or script with such a name runs in those actors only.
    pub fn actor(mut self, kind: &str, plugin: impl Plugin) -> Self {
        let name = next_plugin_name(kind, self.plugins.iter().map(PluginSpec::name));
        self.actor_kinds.push(kind.to_owned());
        self.plugin(name, plugin)
    }

    /// Adds the plugins of a feature, such as those of [`social`](crate::social).
    pub fn feature(self, feature: impl Feature) -> Self {
        feature.plugins().into_iter().fold(self, Self::plugin_spec)
    }

    /// Adds a plugin that has a version, needs another, or runs only when asked for.
    pub fn plugin_spec(mut self, spec: PluginSpec) -> Self {
        self.plugins.push(spec);
        self
    }

    /// The assets to use when `--assets` is not given.
    pub fn assets(mut self, assets: EmbeddedAssets) -> Self {
        self.assets = files_of(assets.0);
        self
    }

    /// The game's own web page: a folder with an `index.html`, which `dev` and appmgr serve at `/`.
    /// Without one, they serve a viewer that works with any game.
    ///
    /// Its scripts can import the web client from `/client/index.js`. Scripts and styles must be
    /// files of the folder, since the content security policy allows no inline or foreign ones.
    ///
    /// Without the cargo feature `web` this does nothing, and an optimised build leaves the folder out.
    ///
    /// ```
    /// # use evershard::{Game, embed_assets};
    /// let game = Game::new("ships").page(embed_assets!("$CARGO_MANIFEST_DIR/demo/page"));
    /// ```
    // Inlined, so that the compiler sees when the folder is unused.
    #[inline(always)]
    pub fn page(mut self, folder: EmbeddedAssets) -> Self {
        self.page = cfg!(feature = "web").then(|| files_of(folder.0));
        self
    }

    /// Decides which of its clients' [`Enter`] calls to grant, given the character. The error is
    /// shown to the player. Without this, only portals and plugins move characters between maps.
    pub fn allow_enter(
        mut self,
        policy: impl Fn(EntityRef<'_>, &Enter) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.enter_policy = Some(Arc::new(policy));
        self
    }

    /// Ticks a second, from 1 to 240. The default is 20.
    pub fn tick_hz(mut self, tick_hz: u32) -> Self {
        self.tick_hz = tick_hz;
        self
    }

    /// What bots do, under the `bots` command and in a simulation. By default they walk.
    pub fn bots(mut self, behaviour: Behaviour) -> Self {
        self.bots = behaviour;
        self
    }

    /// Has every [simulation](crate::sim) check this promise. A server never does.
    #[cfg(feature = "testing")]
    pub fn invariant(mut self, name: impl Into<String>, invariant: impl Invariant + Clone) -> Self {
        self.checks.add_invariant(name.into(), invariant);
        self
    }

    /// Adds a plugin that only [simulations](crate::sim) run, to exercise what bots do not reach.
    #[cfg(feature = "testing")]
    pub fn workload(mut self, name: impl Into<String>, plugin: impl Plugin) -> Self {
        self.checks.workloads.push(PluginSpec::new(name, plugin));
        self
    }

    /// Adds a behaviour that only a simulation's bots have, beside their own: the clients' side of
    /// a [workload](Self::workload).
    #[cfg(feature = "testing")]
    pub fn workload_bots(mut self, behaviour: Behaviour) -> Self {
        self.checks.bot_workloads.push(behaviour);
        self
    }

    /// Has every [simulation](crate::sim) check that a client gets a `C` only while
    /// `may_see(world, its character, the entity with the C)` holds. It hides nothing by itself.
    #[cfg(feature = "testing")]
    pub fn secret<C: Component + prost::Name>(
        mut self,
        may_see: fn(&World, Entity, Entity) -> bool,
    ) -> Self {
        self.checks.add_secret::<C>(may_see);
        self
    }

    /// A test world on the start map, with all of the game's plugins.
    ///
    /// # Panics
    ///
    /// If the game could not start.
    #[cfg(feature = "testing")]
    #[track_caller]
    pub fn test_world(&self) -> TestWorld {
        match self.game_spec(None) {
            Ok(game_spec) => TestWorld::from_game_spec(game_spec),
            Err(error) => panic!("{error:#}"),
        }
    }

    pub(crate) fn assets_in(&self, folder: Option<&Path>) -> Assets {
        folder.map_or_else(|| self.assets.clone(), Assets::folder)
    }

    #[doc(hidden)]
    pub fn game_spec(&self, folder: Option<&Path>) -> anyhow::Result<GameSpec> {
        ensure!(
            (1..=GameSpec::MAX_TICK_HZ).contains(&self.tick_hz),
            "the tick rate is {}; it can be from 1 to {}",
            self.tick_hz,
            GameSpec::MAX_TICK_HZ
        );
        for kind in &self.actor_kinds {
            check_kind(kind).with_context(|| format!("the kind {kind:?}"))?;
        }
        let mut catalog = evershard_plugins::catalog();
        for spec in &self.plugins {
            catalog.insert(spec.clone()).context("the game's plugins")?;
        }
        let assets = self.assets_in(folder);
        for script in ScriptFile::list(&assets) {
            let plugin = script.plugin(&assets)?;
            catalog.insert(plugin).context(script.path)?;
        }
        let table_files = TableFiles::read(&assets)?;
        let has_tables = !table_files.is_empty();
        catalog.add_extension(table_files);
        let game_spec = GameSpec {
            game: format!("{} {}", self.name, self.version),
            enter_policy: self.enter_policy.clone(),
            tick_hz: self.tick_hz,
            ..GameSpec::new(catalog, Maps::load(&assets)?)
        };
        game_spec.check()?;
        evershard_plugins::regions::check(&game_spec)?;
        if has_tables {
            tables::check(&game_spec)?;
        }
        Ok(game_spec)
    }
}
