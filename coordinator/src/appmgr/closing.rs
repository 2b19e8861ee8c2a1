//! Closing a world, which frees its players. That needs evidence that the world does not run, and
//! deleting a dungeon's state needs evidence that its party has left.

use std::{collections::BTreeMap, time::Duration};

use evershard_cluster::calls::CallError;
use evershard_protocol::{
    ids::WorldId,
    proto::store::{CloseWorld, WorldRow},
};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{error, info};

use super::placement::Placement;

/// How long a world that was closed as broken is not opened again.
const REOPEN_DELAY: Duration = Duration::from_secs(5);

/// Why a world is closed.
#[derive(Clone, Copy, Debug)]
pub enum Closure<'a> {
    /// Its space saw it stand empty, and has stopped it.
    StoodEmpty,
    /// It was empty at its last commit, and nobody came although a space could have run it.
    Abandoned,
    /// It has run nowhere, and nobody has asked for it.
    Unwanted,
    /// No space can take it.
    NoSpace,
    /// No node has its map.
    MapUnlisted,
    /// It does not load, or takes its spaces down.
    Broken(&'a str),
}

impl Closure<'_> {
    fn label(self) -> &'static str {
        match self {
            Self::StoodEmpty => "stood_empty",
            Self::Abandoned | Self::Unwanted => "unwanted",
            Self::NoSpace => "no_space",
            Self::MapUnlisted => "map_unlisted",
            Self::Broken(_) => "broken",
        }
    }
}

impl Placement {
    /// Closes a world, and returns false if it was loaded again since `row` was read.
    pub async fn close(&self, row: &WorldRow, closure: Closure<'_>) -> Result<bool, CallError> {
        let close = CloseWorld {
            world: row.id,
            expected_epoch: row.epoch,
            keep_state: !matches!(closure, Closure::StoodEmpty | Closure::Abandoned),
        };
        if self.caller.call(&close).await?.world.is_some() {
            return Ok(false);
        }
        self.histories.forget(WorldId(row.id));
        self.metrics.closures.count(closure.label());
        let (world, map, kept) = (row.id, &row.map, close.keep_state || !row.dungeon);
        info!(world, map, why = closure.label(), kept, "closed a world");
        if let Closure::Broken(why) = closure {
            error!(
                world,
                map, why, "a world is broken; what it has saved is kept"
            );
            self.broken.insert(row, why);
        }
        Ok(true)
    }
}

/// Of each map, the last world that was closed as broken, until it runs again.
#[derive(Default)]
pub struct BrokenWorlds(Mutex<BTreeMap<String, BrokenWorld>>);

struct BrokenWorld {
    instance: String,
    why: String,
    closed: Instant,
}

impl BrokenWorlds {
    fn insert(&self, row: &WorldRow, why: &str) {
        let broken = BrokenWorld {
            instance: row.instance.clone(),
            why: why.to_owned(),
            closed: Instant::now(),
        };
        self.0.lock().insert(row.map.clone(), broken);
    }

    pub fn saw_running(&self, row: &WorldRow) {
        let mut worlds = self.0.lock();
        if worlds
            .get(&row.map)
            .is_some_and(|broken| broken.instance == row.instance)
        {
            worlds.remove(&row.map);
        }
    }

    /// Why it is too soon to try this world again.
    pub fn refusal(&self, map: &str, instance: &str) -> Option<String> {
        let worlds = self.0.lock();
        let broken = worlds
            .get(map)
            .filter(|broken| broken.instance == instance)?;
        (broken.closed.elapsed() < REOPEN_DELAY).then(|| broken.why.clone())
    }

    /// For the operator.
    pub fn problem(&self, map: &str) -> Option<String> {
        let worlds = self.0.lock();
        let BrokenWorld { instance, why, .. } = worlds.get(map)?;
        Some(format!("{instance:?} was closed, because {why}"))
    }
}
