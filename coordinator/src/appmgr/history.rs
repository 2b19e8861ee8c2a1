//! What this appmgr has seen of each open world, and when that is reason to close one.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use evershard_protocol::{
    ids::{Epoch, NodeId, WorldId},
    proto::store::WorldRow,
};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::warn;

use super::map_versions::PlacementCause;

/// A world that runs commits at least every five seconds. So its row shows that it lives, even to
/// an appmgr that cannot see its space.
pub const COMMIT_TIMEOUT: Duration = Duration::from_secs(12);
/// This many failed loads in a row, or this many spaces lost in a row, close a world.
const MAX_FAILURES: usize = 3;
/// A world goes on from its last commit, so one that kills its space does so soon again. Once it
/// has run for this long, the deaths before were not its doing.
const FORGET_DEATHS_AFTER: Duration = Duration::from_secs(5);
/// The same for hangs. It is longer, because a hang is certainly the world's fault, and takes time
/// to notice.
const FORGET_HANGS_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Histories(Mutex<BTreeMap<WorldId, History>>);

#[derive(Default)]
struct History {
    /// Its last space and epoch, and when it was first seen running there.
    last_ran: Option<((NodeId, Epoch), Instant)>,
    last_seen_running: Option<Instant>,
    /// How its row has changed since it was last seen running.
    row: Option<SeenRow>,
    failed_loads: usize,
    failed_on: BTreeSet<NodeId>,
    last_failure: String,
    died_under: BTreeSet<NodeId>,
    hung: BTreeSet<NodeId>,
    homeless_since: Option<Instant>,
}

struct SeenRow {
    run: (NodeId, Epoch),
    seq: u64,
    since: Instant,
    /// Whether it was a commit that changed it.
    committed: bool,
}

impl History {
    fn see(&mut self, row: &WorldRow) -> &SeenRow {
        let (run, seq) = ((NodeId(row.space), Epoch(row.epoch)), row.seq);
        let before = self.row.take().filter(|before| before.run == run);
        self.row.insert(match before {
            Some(before) if before.seq >= seq => before,
            _ => SeenRow {
                run,
                seq,
                since: Instant::now(),
                committed: before.is_some(),
            },
        })
    }
}

impl Histories {
    pub fn saw_running(&self, world: WorldId, space: NodeId, epoch: Epoch) {
        self.edit(world, |history| {
            let same = history.last_ran.filter(|(run, _)| *run == (space, epoch));
            let since = same.map_or_else(Instant::now, |(_, since)| since);
            history.last_ran = Some(((space, epoch), since));
            (history.last_seen_running, history.row) = (Some(Instant::now()), None);
            (history.failed_loads, history.homeless_since) = (0, None);
            history.failed_on.clear();
            if since.elapsed() >= FORGET_DEATHS_AFTER {
                history.died_under.clear();
            }
            if since.elapsed() >= FORGET_HANGS_AFTER {
                history.hung.clear();
            }
        });
    }

    /// Where and at which epoch the world was last seen to run.
    pub fn last_ran(&self, world: WorldId) -> Option<(NodeId, Epoch)> {
        Some(self.0.lock().get(&world)?.last_ran?.0)
    }

    /// For how long the world has been seen neither to move nor to commit.
    pub fn unchanged_for(&self, row: &WorldRow) -> Duration {
        self.edit(WorldId(row.id), |history| history.see(row).since.elapsed())
    }

    /// Whether the world commits from a space on which this appmgr has never seen it.
    pub fn runs_elsewhere(&self, row: &WorldRow) -> bool {
        self.edit(WorldId(row.id), |history| {
            let is_known = history
                .last_ran
                .is_some_and(|((space, _), _)| space.0 == row.space);
            let seen = history.see(row);
            !is_known && seen.committed && seen.since.elapsed() < COMMIT_TIMEOUT
        })
    }

    /// While the store is away no world can commit or be placed, so that time must not count.
    pub fn restart_timers(&self) {
        for history in self.0.lock().values_mut() {
            (history.row, history.homeless_since) = (None, None);
        }
    }

    /// Why the world needs a space, as far as its map's version is concerned.
    pub fn cause(&self, world: WorldId) -> PlacementCause {
        self.edit(world, |history| match history.last_seen_running {
            Some(seen) if history.failed_loads == 0 => PlacementCause::Takeover(seen),
            _ => PlacementCause::Start,
        })
    }

    pub fn count_failed_load(&self, world: WorldId, space: NodeId, why: String) {
        warn!(why, "a world failed to load");
        self.edit(world, |history| {
            history.failed_loads += 1;
            history.failed_on.insert(space);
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

    pub fn found_space(&self, world: WorldId) {
        self.edit(world, |history| history.homeless_since = None);
    }

    /// The spaces that have failed to load the world. Another build may succeed.
    pub fn failed_on(&self, world: WorldId) -> BTreeSet<NodeId> {
        self.edit(world, |history| history.failed_on.clone())
    }

    /// The reason to close the world, if it has failed to load too often.
    pub fn why_unloadable(&self, world: WorldId) -> Option<String> {
        self.edit(world, |history| {
            (history.failed_loads >= MAX_FAILURES)
                .then(|| format!("it cannot be loaded: {}", history.last_failure))
        })
    }

    /// The reason to close the world, if too many spaces have died or hung while running it.
    pub fn why_fatal(&self, world: WorldId) -> Option<String> {
        let histories = self.0.lock();
        let history = histories.get(&world)?;
        let lost = history.died_under.union(&history.hung).count();
        (lost >= MAX_FAILURES)
            .then(|| format!("{lost} spaces in a row died or hung while running it"))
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
