//! Whether a space can take a world.

use evershard_cluster::calls::{CallError, Caller};
use evershard_protocol::{
    actors::{kind_of_map, kind_of_plugin},
    proto::{
        node::{Lease, MapVersion},
        store::{PluginRules, ReadPluginRules, Scope, WorldRow},
    },
};

/// What a world needs of its space.
pub struct Requirements {
    map: String,
    dungeon: bool,
    /// Whether one of its plugins is in the store. Any space can run an actor of such a kind.
    is_stored: bool,
    /// Beyond those of the map's row. A stored source needs nothing: it comes with the world.
    plugins: Vec<String>,
}

/// Why a space cannot take a world, from the least informative reason to the most.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Mismatch {
    #[error("is draining")]
    Draining,
    #[error("has a tick that does not end")]
    Failing,
    #[error("lacks the map {0:?}, or a plugin that the map lists")]
    NoMap(String),
    #[error("has no kind of actor named `{0}`")]
    NoKind(String),
    #[error("lacks the plugin `{0}`")]
    NoPlugin(String),
}

impl Requirements {
    pub async fn of(caller: &Caller, row: &WorldRow) -> Result<Self, CallError> {
        Self::read(caller, &row.map, row.dungeon, row.id).await
    }

    /// Reads what an open world needs, or with `world` 0, what a new one would.
    pub async fn read(
        caller: &Caller,
        map: &str,
        dungeon: bool,
        world: u64,
    ) -> Result<Self, CallError> {
        let map = map.to_owned();
        let rules = read_rules(caller, &map, world).await?.rules;
        let kind = kind_of_map(&map);
        let rules = rules
            .into_iter()
            .filter(|it| kind_of_plugin(&it.name) == kind);
        let rules: Vec<_> = rules.collect();
        let is_stored = rules.iter().any(|it| it.source.is_some());
        let compiled = (rules.into_iter()).filter(|rule| rule.enabled && rule.source.is_none());
        let plugins = compiled.map(|rule| rule.name).collect();
        Ok(Self {
            map,
            dungeon,
            is_stored,
            plugins,
        })
    }

    pub fn version_on<'a>(&self, space: &'a Lease) -> Option<&'a MapVersion> {
        version_on(space, &self.map)
    }

    pub fn check(&self, space: &Lease) -> Result<(), Mismatch> {
        if space.draining {
            return Err(Mismatch::Draining);
        }
        if space.failing {
            return Err(Mismatch::Failing);
        }
        // A space that is known only from a world's route has no offer. Trying it is the only way.
        let Some(offer) = &space.offer else {
            return Ok(());
        };
        let version = self.version_on(space);
        let is_other_kind = version.is_some_and(|map| map.dungeon != self.dungeon);
        if let Some(kind) = kind_of_map(&self.map) {
            let mut kinds = offer.plugins.iter().filter_map(|it| kind_of_plugin(it));
            if !self.is_stored && !kinds.any(|it| it == kind) {
                return Err(Mismatch::NoKind(kind.to_owned()));
            }
        } else if !offer.maps.contains(&self.map) || is_other_kind {
            return Err(Mismatch::NoMap(self.map.clone()));
        }
        let mut needed = self.plugins.iter();
        match needed.find(|name| !offer.plugins.contains(name)) {
            Some(name) => Err(Mismatch::NoPlugin(name.clone())),
            None => Ok(()),
        }
    }
}

/// The plugin rules that apply to a world, or with `world` 0, to a map.
pub async fn read_rules(caller: &Caller, map: &str, world: u64) -> Result<PluginRules, CallError> {
    let map = map.to_owned();
    let scope = Some(Scope { world, map });
    caller.call(&ReadPluginRules { scope }).await
}

/// The version of a map that a space has, if it says.
pub fn version_on<'a>(space: &'a Lease, map: &str) -> Option<&'a MapVersion> {
    (space.offer.as_ref()?.versions.iter()).find(|version| version.name == map)
}

/// Why no space can take a world.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NoSpace {
    #[error("no space is running")]
    NoneRunning,
    #[error("no other space is running")]
    NoOther,
    #[error("no space can take the world; the nearest match {0}")]
    NoneFit(Mismatch),
    #[error("the world waits for a space that has the same version of its map")]
    OtherVersion,
}
