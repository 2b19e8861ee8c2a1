//! What all of a space's worlds are made from.

use std::{sync::Arc, time::Duration};

use bevy_ecs::world::EntityRef;
use evershard_assets::{MapRow, maps::Maps};
use evershard_protocol::proto::{builtin::Enter, node::Offer};

use crate::{Catalog, PluginSpec, Probe, Rejection};

/// Decides whether a character may go where its client asks. The error is shown to the player.
pub type EnterPolicy = Arc<dyn Fn(EntityRef<'_>, &Enter) -> Result<(), String> + Send + Sync>;

/// A game, as a space knows it.
#[derive(Clone)]
pub struct GameSpec {
    /// The game's name and version.
    pub game: String,
    /// The plugins that a world can run.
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
    pub probe: Option<Probe>,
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

    /// Names a plugin that a map's row lists and the catalog lacks.
    pub fn check(&self) -> Result<(), Rejection> {
        for row in self.maps.list().iter() {
            if let Some(unknown) = self.unknown_plugin(row) {
                return Err(about_plugins(row, self.no_such_plugin(unknown)).into());
            }
        }
        Ok(())
    }

    /// What is probably a mistake in the assets but stops nothing, a line each.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.maps.warnings().to_vec();
        for row in self.maps.list().iter() {
            let plugins = self.plugins_of(row);
            for name in self.built_in_names().filter(|name| !plugins.contains(name)) {
                let loss = self.catalog.built_in(&name).and_then(|it| it.without_it);
                warnings.extend(
                    loss.map(|loss| about_plugins(row, format!("without `{name}` it {loss}"))),
                );
            }
        }
        warnings
    }

    /// What a space of this game can run.
    pub fn offer(&self) -> Offer {
        let list = self.maps.list();
        let can_run = |row: &MapRow| self.unknown_plugin(row).is_none();
        let versions = list
            .versions()
            .filter(|map| list.get(&map.name).is_some_and(can_run));
        let versions: Vec<_> = versions.collect();
        Offer {
            maps: versions.iter().map(|map| map.name.clone()).collect(),
            plugins: self.catalog.iter().map(|it| it.name().to_owned()).collect(),
            versions,
        }
    }

    pub fn no_such_plugin(&self, name: &str) -> Rejection {
        let known: Vec<_> = self.catalog.listed().map(PluginSpec::name).collect();
        let known = known.join(", ");
        format!("there is no plugin named `{name}`; the catalog has {known}").into()
    }

    /// The time between two ticks.
    pub fn step(&self) -> Duration {
        Duration::from_secs(1) / self.tick_hz
    }

    /// What a map's worlds run until an operator says otherwise. A list that names no built-in
    /// plugin is about the game's own, and keeps them all.
    pub(crate) fn plugins_of(&self, row: &MapRow) -> Vec<String> {
        match row.plugins.clone() {
            None => self.catalog.default_set(),
            Some(listed) if self.built_in_names().any(|it| listed.contains(&it)) => listed,
            Some(listed) => self.built_in_names().chain(listed).collect(),
        }
    }

    fn built_in_names(&self) -> impl Iterator<Item = String> {
        let built_in = self.catalog.listed().filter(|it| it.built_in.is_some());
        built_in.map(|spec| spec.name().to_owned())
    }

    fn unknown_plugin<'a>(&self, row: &'a MapRow) -> Option<&'a String> {
        (row.plugins.iter().flatten()).find(|name| self.catalog.get(name).is_none())
    }
}

fn about_plugins(row: &MapRow, text: impl std::fmt::Display) -> String {
    format!("worlds.csv, map {}, column plugins: {text}", row.name)
}
