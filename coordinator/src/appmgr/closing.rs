//! Why worlds are closed, and which were closed as broken.

use std::{collections::BTreeMap, time::Duration};

use evershard_protocol::proto::store::WorldRow;
use parking_lot::Mutex;
use tokio::time::Instant;

/// How long a world that was closed as broken is not opened again.
const REOPEN_DELAY: Duration = Duration::from_secs(5);

/// Why a world is closed.
#[derive(Clone, Copy, Debug)]
pub enum CloseReason<'a> {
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

impl CloseReason<'_> {
    pub fn label(self) -> &'static str {
        match self {
            Self::StoodEmpty => "stood_empty",
            Self::Abandoned | Self::Unwanted => "unwanted",
            Self::NoSpace => "no_space",
            Self::MapUnlisted => "map_unlisted",
            Self::Broken(_) => "broken",
        }
    }
}

/// For each map, the last world that was closed as broken. It is forgotten once it runs again.
#[derive(Default)]
pub struct BrokenWorlds(Mutex<BTreeMap<String, BrokenWorld>>);

struct BrokenWorld {
    instance: String,
    why: String,
    closed: Instant,
}

impl BrokenWorlds {
    pub fn insert(&self, row: &WorldRow, why: &str) {
        let broken = BrokenWorld {
            instance: row.instance.clone(),
            why: why.to_owned(),
            closed: Instant::now(),
        };
        self.0.lock().insert(row.map.clone(), broken);
    }

    pub fn saw_running(&self, row: &WorldRow) {
        let mut worlds = self.0.lock();
        if worlds.get(&row.map).map(|it| &it.instance) == Some(&row.instance) {
            worlds.remove(&row.map);
        }
    }

    /// Why it is too soon to try this world again.
    pub fn refusal(&self, map: &str, instance: &str) -> Option<String> {
        let worlds = self.0.lock();
        let broken = worlds.get(map).filter(|it| it.instance == instance)?;
        (broken.closed.elapsed() < REOPEN_DELAY).then(|| broken.why.clone())
    }

    /// For the operator.
    pub fn problem(&self, map: &str) -> Option<String> {
        let worlds = self.0.lock();
        let BrokenWorld { instance, why, .. } = worlds.get(map)?;
        Some(format!("{instance:?} was closed, because {why}"))
    }
}
