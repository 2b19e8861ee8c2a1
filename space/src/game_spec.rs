//! What all of a space's worlds are made from.

use std::{sync::Arc, time::Duration};

use bevy_ecs::world::EntityRef;
use evershard_assets::{MapRow, maps::Maps};
use evershard_protocol::proto::{builtin::Enter, node::Offer};

use crate::{
    basics::BasicsPlugin,
    movement::MovementPlugin,
    persistence::PersistencePlugin,
    plugin_host::{Catalog, PluginSpec},
    replication::ReplicationPlugin,
};

/// The plugin that every world runs, and no listing shows.
pub(crate) const BASICS: &str = "basics";
pub(crate) const PERSISTENCE: &str = "persistence";
pub(crate) const REPLICATION: &str = "replication";
const MOVEMENT: &str = "movement";
const BUILT_IN: [&str; 3] = [PERSISTENCE, REPLICATION, MOVEMENT];

/// Decides whether a character may go where its client asks. The error is shown to the player.
pub type EnterPolicy = Arc<dyn Fn(EntityRef<'_>, &Enter) -> Result<(), String> + Send + Sync>;

/// A game, as a space knows it.
#[derive(Clone)]
pub struct GameSpec {
    /// The game's name and version, which recordings note.
    pub game: String,
    /// The plugins that a world can run. Start from [`GameSpec::built_in_plugins`].
    pub catalog: Catalog,
    /// The maps that a world can be an instance of.
    pub maps: Maps,
    /// Who may `enter` what. Without one, nobody may.
    pub enter_policy: Option<EnterPolicy>,
    /// Ticks a second.
    pub tick_hz: u32,
    /// How long a character stays without a connection.
    pub grace: Duration,
    /// For a simulation.
    pub probe: Option<crate::world::Probe>,
}

impl GameSpec {
    /// The default tick rate.
    pub const TICK_HZ: u32 = 20;
    /// The highest tick rate.
    pub const MAX_TICK_HZ: u32 = 240;
    /// The default grace period.
    pub const GRACE: Duration = Duration::from_secs(30);

    /// These plugins on these maps, with default settings.
    pub fn new(catalog: Catalog, maps: Maps) -> Self {
        Self {
            game: String::new(),
            catalog,
            maps,
            enter_policy: None,
            tick_hz: Self::TICK_HZ,
            grace: Self::GRACE,
            probe: None,
        }
    }

    /// A catalog of the built-in plugins, for a game to add its own to.
    pub fn built_in_plugins() -> Catalog {
        let mut catalog = Catalog::default();
        // In this order: sections are restored before calls are looked at.
        for spec in [
            PluginSpec::new(BASICS, BasicsPlugin),
            PluginSpec::new(PERSISTENCE, PersistencePlugin),
            PluginSpec::new(REPLICATION, ReplicationPlugin),
            PluginSpec::new(MOVEMENT, MovementPlugin),
        ] {
            let spec = spec.version(env!("CARGO_PKG_VERSION"));
            catalog
                .insert(spec)
                .expect("the built-in names are valid and distinct");
        }
        catalog
    }

    /// Names a plugin that a map's row lists and the catalog lacks.
    pub fn check(&self) -> Result<(), String> {
        for row in self.maps.list().iter() {
            let mut listed = row.plugins.iter().flatten();
            if let Some(unknown) = listed.find(|name| self.catalog.get(name).is_none()) {
                return Err(format!(
                    "worlds.csv, map {}, column plugins: {}",
                    row.name,
                    self.no_such_plugin(unknown)
                ));
            }
        }
        Ok(())
    }

    /// What is probably a mistake in the assets but stops nothing, a line each.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.maps.warnings().to_vec();
        for row in self.maps.list().iter() {
            let plugins = self.plugins_of(row);
            for (plugin, loss) in [(PERSISTENCE, "saves"), (REPLICATION, "shows its players")] {
                if !plugins.iter().any(|name| name == plugin) {
                    warnings.push(format!(
                        "worlds.csv, map {}, column plugins: without `{plugin}` it {loss} nothing",
                        row.name
                    ));
                }
            }
        }
        warnings
    }

    /// What a space of this game can run.
    pub(crate) fn offer(&self) -> Offer {
        let list = self.maps.list();
        let has_plugins = |row: &MapRow| {
            (row.plugins.iter().flatten()).all(|name| self.catalog.get(name).is_some())
        };
        let versions = list
            .versions()
            .filter(|map| list.get(&map.name).is_some_and(has_plugins));
        let versions: Vec<_> = versions.collect();
        Offer {
            maps: versions.iter().map(|map| map.name.clone()).collect(),
            plugins: self
                .catalog
                .iter()
                .map(|spec| spec.name().to_owned())
                .collect(),
            versions,
        }
    }

    /// What a map's worlds run until an operator says otherwise. A list that names no built-in
    /// plugin is about the game's own, and keeps them all.
    pub(crate) fn plugins_of(&self, row: &MapRow) -> Vec<String> {
        match row.plugins.clone() {
            None => self.catalog.default_set(),
            Some(listed) if listed.iter().any(|name| BUILT_IN.contains(&name.as_str())) => listed,
            Some(listed) => (BUILT_IN.into_iter().map(String::from).chain(listed)).collect(),
        }
    }

    pub(crate) fn no_such_plugin(&self, name: &str) -> String {
        let known: Vec<&str> = self
            .catalog
            .iter()
            .map(PluginSpec::name)
            .filter(|&known| known != BASICS)
            .collect();
        format!(
            "there is no plugin named `{name}`; the catalog has {}",
            known.join(", ")
        )
    }

    pub(crate) fn step(&self) -> Duration {
        Duration::from_secs(1) / self.tick_hz
    }
}
