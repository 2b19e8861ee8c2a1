//! Empties a space, by asking appmgr to migrate its worlds.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use evershard_cluster::calls::Failure;
use evershard_protocol::{
    ids::WorldId,
    proto::{
        node::{Done, Drain, Role},
        placement::{MigrateWorld, placed},
    },
};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::{Intake, Shared, driver::Command};

/// Few enough that each world's pause stays short.
const MIGRATIONS_AT_ONCE: usize = 4;
/// A world whose migration still fails after this long is shut down.
const TIMEOUT: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_secs(1);
/// For the answer to `Drain`, and the last batches, to leave before the process exits.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Why a world is still here.
#[derive(PartialEq)]
enum Obstacle {
    NowhereElse,
    Passing,
}

/// Answers `Drain`.
pub(super) async fn answer(shared: Arc<Shared>, _: Drain) -> Result<Done, Failure> {
    drain(&shared).await;
    let drained = shared.drained.clone();
    shared.node.spawn(async move {
        sleep(LAST_WORDS).await;
        drained.cancel();
    });
    Ok(Done {})
}

pub(super) async fn drain(shared: &Arc<Shared>) {
    shared.narrow_intake(Intake::Draining);
    info!("draining");
    let (began, mut stopping) = (Instant::now(), BTreeSet::new());
    while !shared.worlds.lock().slots.is_empty() {
        let mut pause = shared.game_spec.step();
        for (world, obstacle) in migrate_all(shared, &stopping).await {
            if obstacle == Obstacle::NowhereElse || began.elapsed() >= TIMEOUT {
                warn!(%world, "a world cannot move; it stops once the store has answered");
                stopping.insert(world);
            } else {
                pause = RETRY;
            }
        }
        for world in stopping.iter().filter_map(|&world| shared.world(world)) {
            world.command(Command::ShutDown);
        }
        sleep(pause).await;
    }
    info!("drained");
}

/// Moves the worlds that still tick off a failing space. Those with nowhere to go play on.
pub(super) async fn evacuate(shared: Arc<Shared>) {
    while shared.stalls.is_failing() {
        migrate_all(&shared, &BTreeSet::new()).await;
        sleep(RETRY).await;
    }
}

/// Returns the worlds that did not move.
async fn migrate_all(shared: &Arc<Shared>, except: &BTreeSet<WorldId>) -> Vec<(WorldId, Obstacle)> {
    let running = shared.running().into_iter().map(|world| world.id);
    let worlds: Vec<WorldId> = running.filter(|world| !except.contains(world)).collect();
    let outcomes: Vec<_> = stream::iter(worlds)
        .map(|world| async move { Some((world, migrate(shared, world).await.err()?)) })
        .buffered(MIGRATIONS_AT_ONCE)
        .collect()
        .await;
    outcomes.into_iter().flatten().collect()
}

async fn migrate(shared: &Shared, world: WorldId) -> Result<(), Obstacle> {
    let migrate = MigrateWorld {
        world: world.0,
        from: shared.node.id().0,
    };
    let why = match shared.caller.call(&migrate).await {
        Ok(placed) => match placed.result() {
            placed::Result::Running => return Ok(()),
            placed::Result::NowhereElse => return Err(Obstacle::NowhereElse),
            _ => placed.message,
        },
        Err(_) if is_last_space(shared).await => return Err(Obstacle::NowhereElse),
        Err(error) => error.to_string(),
    };
    warn!(%world, why, "a world was not migrated");
    Err(Obstacle::Passing)
}

/// When a whole cluster stops, no appmgr may be left to say so.
async fn is_last_space(shared: &Shared) -> bool {
    let leases = shared.node.directory.leases(Role::Space).await;
    let own = shared.node.id().0;
    leases.is_ok_and(|leases| {
        leases.iter().any(|lease| lease.node == own)
            && (leases.iter()).all(|lease| lease.node == own || lease.draining)
    })
}
