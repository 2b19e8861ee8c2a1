//! Keeps what spaces run in line with the store's rows.

use std::{collections::BTreeMap, mem, sync::Arc, time::Duration};

use evershard_shared::{
    calls::CallError,
    ids::{Epoch, NodeId, WorldId},
    proto::{
        placement::{StopWorld, WorldReport},
        store::{ListWorlds, WorldRow},
    },
};
use tokio::time::{Instant, sleep};
use tracing::{debug, info};

use super::{
    Settings,
    flights::Flights,
    placement::Placement,
    plugins,
    spaces::{Health, Sighting, Survey},
};

/// The copy of a public map that stays open while empty.
const FIRST_COPY: &str = "0";

struct Reconciler {
    placement: Arc<Placement>,
    linger: Duration,
    /// Since when each world has run nowhere, with its row's space and epoch unchanged.
    unloaded: BTreeMap<(WorldId, NodeId, Epoch), Instant>,
    /// They run beside the rounds, so that a slow space holds up no other.
    chores: Flights<(WorldId, NodeId), ()>,
}

pub fn start(placement: Arc<Placement>, settings: &Settings) {
    let (node, interval) = (placement.node.clone(), settings.reconcile_interval);
    let mut reconciler = Reconciler {
        placement,
        linger: settings.empty_world_linger,
        unloaded: BTreeMap::new(),
        chores: Flights::new(&node),
    };
    node.spawn(async move {
        loop {
            if let Err(error) = reconciler.round().await {
                debug!(%error, "worlds were not reconciled");
            }
            sleep(interval).await;
        }
    });
}

impl Reconciler {
    async fn round(&mut self) -> Result<(), CallError> {
        // The rows are read last. A world is opened and its epoch raised before it runs, so
        // whatever was reported or remembered by then is in them, unless it is a stray.
        let survey = self.placement.spaces.survey().await;
        let remembered = self.placement.histories.worlds();
        let list = self.placement.caller.call(&ListWorlds::default()).await?;
        let rows = list.worlds.into_iter().map(|row| (WorldId(row.id), row));
        let rows: BTreeMap<_, _> = rows.collect();
        let metrics = &self.placement.metrics;
        metrics.open_worlds.set(rows.len() as i64);
        metrics.locating.set(self.placement.count_locating() as i64);

        for closed in remembered.iter().filter(|world| !rows.contains_key(world)) {
            self.placement.histories.forget(*closed);
        }
        self.stop_strays(&survey, &rows);
        let was_unloaded = mem::take(&mut self.unloaded);
        for (world, row) in rows {
            let (space, epoch) = (NodeId(row.space), Epoch(row.epoch));
            let orphaned = match survey.sighting(&row) {
                Sighting::Running(address, report) => {
                    self.placement.histories.saw_running(world, space, epoch);
                    self.tend(row, address.to_owned(), report, list.rules_revision);
                    continue;
                }
                Sighting::Loading | Sighting::Silent => continue,
                _ if self.placement.is_locating(world) => continue,
                Sighting::Missing => false,
                Sighting::Orphaned => true,
            };
            // An orphan that was never seen running is left from before a cold start.
            if row.held > 0 && (!orphaned || self.placement.histories.last_ran(world).is_some()) {
                drop(self.placement.locate(world));
                continue;
            }
            let since = was_unloaded.get(&(world, space, epoch)).copied();
            if since.is_some_and(|since| since.elapsed() >= self.linger) {
                self.close_unloaded(row, orphaned);
            }
            let since = since.unwrap_or_else(Instant::now);
            self.unloaded.insert((world, space, epoch), since);
        }
        Ok(())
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
                self.chore(world, space, async move {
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

    /// Closes a running world that has stood empty, or brings its plugins up to date.
    fn tend(&self, row: WorldRow, address: String, report: &WorldReport, rules_revision: u64) {
        let (world, space) = (row.id, NodeId(row.space));
        let stood_empty =
            report.players == 0 && Duration::from_millis(report.empty_ms) >= self.linger;
        let closes = stood_empty && (row.dungeon || row.instance != FIRST_COPY);
        let behind = report.rules_revision < rules_revision;
        if !closes && !behind {
            return;
        }
        let placement = self.placement.clone();
        self.chore(world, space, async move {
            let stop = StopWorld {
                world,
                epoch: row.epoch,
                if_empty: true,
            };
            if closes && placement.caller.call_at(&address, &stop).await?.stopped {
                placement.close(&row, "stood_empty").await?;
            } else if behind {
                plugins::sync(&placement.caller, world, &address).await?;
            }
            Ok(())
        });
    }

    fn close_unloaded(&self, row: WorldRow, orphaned: bool) {
        let placement = self.placement.clone();
        self.chore(row.id, NodeId(row.space), async move {
            // An orphan's space may only be unknown to this appmgr.
            if !orphaned || placement.spaces.health(&row).await == Health::Dead {
                placement.close(&row, "unwanted").await?;
            }
            Ok(())
        });
    }

    /// One that fails comes up again in a later round.
    fn chore(
        &self,
        world: u64,
        space: NodeId,
        work: impl Future<Output = Result<(), CallError>> + Send + 'static,
    ) {
        drop(self.chores.join((WorldId(world), space), async move {
            if let Err(error) = work.await {
                debug!(world, %space, %error, "a world was not reconciled");
            }
        }));
    }
}
