//! Empties a space, by asking appmgr to migrate its worlds.

use std::{collections::BTreeSet, time::Duration};

use evershard_cluster::calls::Failure;
use evershard_protocol::{
    ids::WorldId,
    proto::{
        fleet::Retire,
        node::{Done, Drain, Role},
        placement::{MigrateWorld, placed},
    },
};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use crate::{Space, handle::Command, space::Intake};

/// Few enough that each world's pause stays short.
const MIGRATIONS_AT_ONCE: usize = 4;
/// A world whose migration still fails after this long is shut down.
const TIMEOUT: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_secs(1);
/// For the answer to `Drain`, and the last batches, to leave before the process exits.
const EXIT_DELAY: Duration = Duration::from_millis(200);

/// Why a world is still here.
#[derive(PartialEq)]
enum Obstacle {
    NowhereElse,
    Temporary,
}

/// Answers `Drain`.
pub(crate) async fn answer(space: Space, _: Drain) -> Result<Done, Failure> {
    space.drain().await;
    let drained = space.drained.clone();
    space.node.spawn(async move {
        sleep(EXIT_DELAY).await;
        drained.cancel();
    });
    Ok(Done {})
}

/// Answers `Retire`. Nobody asked for this space to stop, so no player may be released for it.
pub(crate) async fn retire(space: Space, _: Retire) -> Result<Done, Failure> {
    if space.is_draining() {
        return Err(Failure("it is draining already".into()));
    }
    space.narrow_intake(Intake::Retiring);
    if move_everyone(&space).await {
        return answer(space, Drain {}).await;
    }
    let mut worlds = space.worlds.lock();
    if worlds.intake == Intake::Retiring {
        worlds.intake = Intake::Open;
        worlds.lost.clear();
    }
    Err(Failure("its worlds have nowhere else to go".into()))
}

/// Returns whether only actors are left, and another space is there for them.
async fn move_everyone(space: &Space) -> bool {
    let mut last_progress = Instant::now();
    loop {
        let before = space.world_count();
        let stuck = migrate_all(space, &BTreeSet::new()).await;
        if space.world_count() < before {
            last_progress = Instant::now();
        }
        if stuck.iter().any(|(_, why)| *why == Obstacle::NowhereElse)
            || last_progress.elapsed() >= TIMEOUT
        {
            return false;
        }
        if space.worlds.lock().loading.is_empty() && space.world_count() == 0 {
            return !is_last_space(space).await;
        }
        sleep(RETRY).await;
    }
}

impl Space {
    /// Takes no more worlds, migrates those that it has, and returns once it has none. A world
    /// that cannot move saves and releases its characters. Either way it waits for the store.
    pub async fn drain(&self) {
        self.narrow_intake(Intake::Draining);
        info!("draining");
        let (began, mut stopping) = (Instant::now(), BTreeSet::new());
        while !self.worlds.lock().slots.is_empty() {
            let mut pause = self.game.step();
            // An actor has nobody to keep connected, and loads elsewhere when it is next needed.
            let actors = self
                .all_worlds()
                .into_iter()
                .filter(|it| it.actor.is_some());
            actors.for_each(|actor| actor.command(Command::ShutDown));
            for (world, obstacle) in migrate_all(self, &stopping).await {
                if obstacle == Obstacle::NowhereElse || began.elapsed() >= TIMEOUT {
                    warn!(%world, "a world cannot move; it stops once the store has answered");
                    stopping.insert(world);
                } else {
                    pause = RETRY;
                }
            }
            for world in stopping.iter().filter_map(|world| self.world(world.0)) {
                world.command(Command::ShutDown);
            }
            sleep(pause).await;
        }
        info!("drained");
    }
}

/// Moves the worlds that still tick off a failing space. Those with nowhere to go play on.
pub(crate) async fn evacuate(space: Space) {
    while space.stalls.is_failing() {
        migrate_all(&space, &BTreeSet::new()).await;
        sleep(RETRY).await;
    }
}

/// Returns the worlds that did not move.
async fn migrate_all(space: &Space, except: &BTreeSet<WorldId>) -> Vec<(WorldId, Obstacle)> {
    let running = space.running().into_iter();
    let running = running
        .filter(|it| it.actor.is_none() || !space.is_draining())
        .map(|it| it.id);
    let worlds: Vec<WorldId> = running.filter(|world| !except.contains(world)).collect();
    let outcomes: Vec<_> = stream::iter(worlds)
        .map(|world| async move { Some((world, migrate(space, world).await.err()?)) })
        .buffered(MIGRATIONS_AT_ONCE)
        .collect()
        .await;
    outcomes.into_iter().flatten().collect()
}

async fn migrate(space: &Space, world: WorldId) -> Result<(), Obstacle> {
    let migrate = MigrateWorld {
        world: world.0,
        from: space.node.id().0,
        retiring: space.worlds.lock().intake == Intake::Retiring,
    };
    let why = match space.caller.call(&migrate).await {
        Ok(placed) => match placed.result() {
            placed::Result::Running => return Ok(()),
            placed::Result::NowhereElse => return Err(Obstacle::NowhereElse),
            _ => placed.message,
        },
        Err(_) if is_last_space(space).await => return Err(Obstacle::NowhereElse),
        Err(error) => error.to_string(),
    };
    warn!(%world, why, "a world was not migrated");
    Err(Obstacle::Temporary)
}

/// When a whole cluster stops, no appmgr may be left to say so.
async fn is_last_space(space: &Space) -> bool {
    let leases = space.node.directory.leases(Role::Space).await;
    let own = space.node.id().0;
    leases.is_ok_and(|leases| {
        leases.iter().any(|lease| lease.node == own)
            && (leases.iter()).all(|lease| lease.node == own || lease.draining)
    })
}
