//! Keeps what spaces run in line with the store's rows.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use evershard_cluster::{calls::CallError, single_flight::SingleFlight};
use evershard_protocol::{
    ids::{NodeId, WorldId},
    proto::{
        placement::{StopWorld, WorldReport},
        store::{ListWorlds, WorldRow},
    },
};
use tokio::time::sleep;
use tracing::{debug, error, info};

use super::{
    Settings,
    closing::CloseReason,
    history::COMMIT_TIMEOUT,
    placement::Placement,
    plugins,
    spaces::{Health, Survey, WorldStatus},
};

/// The copy of a public map that stays open while empty.
const FIRST_COPY: &str = "0";

struct Reconciler {
    placement: Arc<Placement>,
    linger: Duration,
    /// Calls about one world on one space. They run beside the rounds, so that a slow space delays
    /// no other.
    tasks: SingleFlight<(WorldId, NodeId), ()>,
}

pub fn start(placement: Arc<Placement>, settings: &Settings) {
    let (node, interval) = (placement.node.clone(), settings.reconcile_interval);
    let reconciler = Reconciler {
        placement,
        linger: settings.empty_world_linger,
        tasks: SingleFlight::new(&node),
    };
    node.spawn(async move {
        loop {
            if let Err(error) = reconciler.round().await {
                debug!(%error, "worlds were not reconciled");
                reconciler.placement.histories.restart_timers();
            }
            sleep(interval).await;
        }
    });
}

impl Reconciler {
    async fn round(&self) -> Result<(), CallError> {
        // The rows are read last. A world is opened and its epoch raised before it runs, so
        // whatever was reported or remembered by then is in them, unless it is a stray.
        let survey = self.placement.spaces.survey().await;
        let remembered = self.placement.histories.worlds();
        let list = self.placement.caller.call(&ListWorlds::default()).await?;
        let rows = list.worlds.into_iter().map(|row| (WorldId(row.id), row));
        let rows: BTreeMap<_, _> = rows.collect();
        let metrics = &self.placement.metrics;
        metrics.open_worlds.set(rows.len() as i64);
        metrics.locating.set(self.placement.locating.count() as i64);

        for closed in remembered.iter().filter(|world| !rows.contains_key(world)) {
            self.placement.histories.forget(*closed);
        }
        self.stop_strays(&survey, &rows);
        self.report_foreign(&survey, &rows);
        self.placement.check_layouts(rows.values());
        for (world, row) in rows {
            let orphaned = match survey.status(&row) {
                WorldStatus::Running(address, report) => {
                    self.placement.saw_running(&row);
                    self.maintain(row, address.to_owned(), report, list.rules_revision);
                    continue;
                }
                WorldStatus::Loading | WorldStatus::Silent => continue,
                _ if self.placement.locating.is_running(&world) => continue,
                WorldStatus::Missing => false,
                WorldStatus::Orphaned => true,
            };
            // An orphan that was never seen running is left from before a cold start.
            if row.held > 0 && (!orphaned || self.placement.histories.last_ran(world).is_some()) {
                drop(self.placement.locate(world));
                continue;
            }
            let wait = if orphaned {
                self.linger.max(COMMIT_TIMEOUT)
            } else {
                self.linger
            };
            if self.placement.histories.unchanged_for(&row) >= wait {
                self.close_unloaded(row, orphaned);
            }
        }
        Ok(())
    }

    /// Reports worlds that commit from an unknown space. That is the only sign of two clusters
    /// sharing one store, as after a mistake in one appmgr's settings.
    fn report_foreign(&self, survey: &Survey, rows: &BTreeMap<WorldId, WorldRow>) {
        let placement = &self.placement;
        let is_foreign = |row: &&WorldRow| {
            matches!(survey.status(row), WorldStatus::Orphaned)
                && placement.histories.runs_elsewhere(row)
                && placement.spaces.has_refilled()
        };
        let foreign: Vec<_> = rows.values().filter(is_foreign).collect();
        if placement.metrics.foreign_worlds.set(foreign.len() as i64) == 0
            && let Some(row) = foreign.first()
        {
            error!(
                world = row.id,
                space = row.space,
                "a world commits from a space that this appmgr cannot see, and is left alone; \
                 check that all nodes of this store have the same Redis, prefix and secret"
            );
        }
    }

    fn stop_strays(&self, survey: &Survey, rows: &BTreeMap<WorldId, WorldRow>) {
        for (&space, surveyed) in &survey.0 {
            let Some(reports) = &surveyed.reports else {
                continue;
            };
            for &WorldReport { world, epoch, .. } in &reports.worlds {
                // By address: until a dead space's lease runs out, its successor at the same
                // address answers for both.
                let placed_here = rows.get(&WorldId(world)).is_some_and(|row| {
                    let owner = survey.0.get(&NodeId(row.space));
                    owner.is_some_and(|owner| owner.address == surveyed.address)
                        && (row.epoch == epoch || reports.loading.contains(&world))
                });
                if placed_here {
                    continue;
                }
                let (caller, address) = (self.placement.caller.clone(), surveyed.address.clone());
                self.spawn_once(world, space, async move {
                    let stop = StopWorld {
                        world,
                        epoch,
                        if_empty: false,
                    };
                    if caller.call_at(&address, &stop).await?.stopped {
                        info!(world, epoch, %space, "stopped a stray world");
                    }
                    Ok(())
                });
            }
        }
    }

    /// Closes a running world that has stood empty, or brings its plugins and its row up to date.
    fn maintain(&self, row: WorldRow, address: String, report: &WorldReport, rules_revision: u64) {
        let (world, space) = (row.id, NodeId(row.space));
        let stood_empty =
            report.players == 0 && Duration::from_millis(report.empty_ms) >= self.linger;
        let closes = stood_empty && (row.dungeon || row.instance != FIRST_COPY);
        let behind = report.rules_revision < rules_revision;
        if !closes && !behind && self.placement.unrecorded_version(&row).is_none() {
            return;
        }
        let placement = self.placement.clone();
        self.spawn_once(world, space, async move {
            let stop = StopWorld {
                world,
                epoch: row.epoch,
                if_empty: true,
            };
            if closes && placement.caller.call_at(&address, &stop).await?.stopped {
                return placement
                    .close(&row, CloseReason::StoodEmpty)
                    .await
                    .map(drop);
            }
            if behind {
                plugins::sync(&placement.caller, world, &address).await?;
            }
            placement.record_version(&row).await
        });
    }

    fn close_unloaded(&self, row: WorldRow, orphaned: bool) {
        // With no commit since its last load, it may be one whose state could not be read.
        let was_left = row.held == 0 && row.seq > 0;
        let reason = match self.placement.maps.offered_for(&row.map) {
            Some(offered) if was_left && offered >= self.linger => CloseReason::Abandoned,
            // Its party has not had the time to come back yet.
            Some(_) if was_left => return,
            _ => CloseReason::Unwanted,
        };
        let placement = self.placement.clone();
        self.spawn_once(row.id, NodeId(row.space), async move {
            // An orphan's space may only be unknown to this appmgr.
            if !orphaned || placement.spaces.health(&row).await == Health::Dead {
                placement.close(&row, reason).await?;
            }
            Ok(())
        });
    }

    /// Starts `work`, unless some is running for this world and space. If it fails, a later round
    /// tries again.
    fn spawn_once(
        &self,
        world: u64,
        space: NodeId,
        work: impl Future<Output = Result<(), CallError>> + Send + 'static,
    ) {
        drop(self.tasks.join((WorldId(world), space), async move {
            if let Err(error) = work.await {
                debug!(world, %space, %error, "a world was not reconciled");
            }
        }));
    }
}
