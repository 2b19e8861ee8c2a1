//! Whether a space can take a world.

use evershard_cluster::calls::{CallError, Caller};
use evershard_protocol::proto::{
    node::{Lease, MapVersion},
    store::{ReadPluginRules, Scope, WorldRow},
};

/// What a world needs of its space.
pub struct Needs {
    map: String,
    dungeon: bool,
    /// Beyond those of the map's row. A stored script needs nothing: it comes with the world.
    plugins: Vec<String>,
}

/// Why a space cannot take a world, from the least telling to the most.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Unfit {
    #[error("is draining")]
    Draining,
    #[error("has a tick that does not end")]
    Failing,
    #[error("lacks the map {0:?}, or a plugin that the map lists")]
    NoMap(String),
    #[error("lacks the plugin `{0}`")]
    NoPlugin(String),
}

impl Needs {
    pub async fn of(caller: &Caller, row: &WorldRow) -> Result<Self, CallError> {
        Self::read(caller, &row.map, row.dungeon, row.id).await
    }

    /// Of an open world, or with `world` 0, of a new one.
    pub async fn read(
        caller: &Caller,
        map: &str,
        dungeon: bool,
        world: u64,
    ) -> Result<Self, CallError> {
        let map = map.to_owned();
        let scope = Some(Scope {
            world,
            map: map.clone(),
        });
        let rules = caller.call(&ReadPluginRules { scope }).await?.rules;
        let compiled = (rules.into_iter()).filter(|rule| rule.enabled && rule.script.is_none());
        let plugins = compiled.map(|rule| rule.name).collect();
        Ok(Self {
            map,
            dungeon,
            plugins,
        })
    }

    pub fn version_on<'a>(&self, space: &'a Lease) -> Option<&'a MapVersion> {
        version_on(space, &self.map)
    }

    pub fn check(&self, space: &Lease) -> Result<(), Unfit> {
        if space.draining {
            return Err(Unfit::Draining);
        }
        if space.failing {
            return Err(Unfit::Failing);
        }
        // Known only by a route, it has to be tried.
        let Some(offer) = &space.offer else {
            return Ok(());
        };
        let is_other_kind = self
            .version_on(space)
            .is_some_and(|map| map.dungeon != self.dungeon);
        if !offer.maps.contains(&self.map) || is_other_kind {
            return Err(Unfit::NoMap(self.map.clone()));
        }
        let mut needed = self.plugins.iter();
        match needed.find(|name| !offer.plugins.contains(name)) {
            Some(name) => Err(Unfit::NoPlugin(name.clone())),
            None => Ok(()),
        }
    }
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
    NoneFit(Unfit),
    #[error("the world waits for a space that has the same version of its map")]
    OtherVersion,
}
