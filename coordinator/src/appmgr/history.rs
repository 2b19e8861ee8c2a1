//! What this appmgr has seen of each open world, and when that is reason to close one.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use evershard_shared::ids::{Epoch, NodeId, WorldId};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::warn;

/// Of one kind in a row.
const STRIKES: usize = 3;
/// A world goes on from its last commit, so one that kills its space does so soon again. Once it
/// has run for this long, the deaths before were not its doing.
const CLEARED_OF_DEATHS: Duration = Duration::from_secs(5);
/// Longer, because a hang leaves no doubt about the culprit, and takes time to notice.
const CLEARED_OF_HANGS: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Histories(Mutex<BTreeMap<WorldId, History>>);

#[derive(Default)]
struct History {
    /// With when it was first seen so.
    last_ran: Option<((NodeId, Epoch), Instant)>,
    failed_loads: usize,
    last_failure: String,
    died_under: BTreeSet<NodeId>,
    hung: BTreeSet<NodeId>,
    homeless_since: Option<Instant>,
}

impl Histories {
    pub fn saw_running(&self, world: WorldId, space: NodeId, epoch: Epoch) {
        self.edit(world, |history| {
            let same = history.last_ran.filter(|(run, _)| *run == (space, epoch));
            let since = same.map_or_else(Instant::now, |(_, since)| since);
            history.last_ran = Some(((space, epoch), since));
            (history.failed_loads, history.homeless_since) = (0, None);
            if since.elapsed() >= CLEARED_OF_DEATHS {
                history.died_under.clear();
            }
            if since.elapsed() >= CLEARED_OF_HANGS {
                history.hung.clear();
            }
        });
    }

    /// Where and at which epoch the world was last seen to run.
    pub fn last_ran(&self, world: WorldId) -> Option<(NodeId, Epoch)> {
        Some(self.0.lock().get(&world)?.last_ran?.0)
    }

    pub fn count_failed_load(&self, world: WorldId, why: String) {
        warn!(why, "a world failed to load");
        self.edit(world, |history| {
            history.failed_loads += 1;
            history.last_failure = why;
        });
    }

    pub fn count_death(&self, world: WorldId, space: NodeId) {
        self.edit(world, |history| history.died_under.insert(space));
    }

    pub fn count_hang(&self, world: WorldId, space: NodeId) {
        self.edit(world, |history| history.hung.insert(space));
    }

    /// Notes that no space can take the world, and returns for how long that has been so.
    pub fn homeless_for(&self, world: WorldId) -> Duration {
        self.edit(world, |history| {
            (history.homeless_since.get_or_insert_with(Instant::now)).elapsed()
        })
    }

    /// Why no further space should be risked on the world.
    pub fn condemnation(&self, world: WorldId) -> Option<String> {
        let histories = self.0.lock();
        let history = histories.get(&world)?;
        if history.failed_loads >= STRIKES {
            return Some(format!("it cannot be loaded: {}", history.last_failure));
        }
        let lost = history.died_under.union(&history.hung).count();
        (lost >= STRIKES).then(|| format!("{lost} spaces in a row died or hung while running it"))
    }

    pub fn worlds(&self) -> Vec<WorldId> {
        self.0.lock().keys().copied().collect()
    }

    pub fn forget(&self, world: WorldId) {
        self.0.lock().remove(&world);
    }

    fn edit<T>(&self, world: WorldId, edit: impl FnOnce(&mut History) -> T) -> T {
        edit(self.0.lock().entry(world).or_default())
    }
}
