//! Work on the tick threads that does not end. A thread cannot be stopped, so the space gives
//! the world up, and counts as failing for as long as that work goes on.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use evershard_protocol::ids::WorldId;
use tracing::{error, info};

use crate::{Space, drain};

/// The timeout is spent in this many waits, so that time during which the whole process stood
/// still costs only one of them.
const WAITS: u32 = 20;

/// The work was given up.
pub(crate) struct Stalled;

/// As [`crate::TickPool::run`], for no longer than `timeout`.
pub(crate) async fn run<T: Send + 'static>(
    space: &Space,
    world: WorldId,
    timeout: Duration,
    work: impl FnOnce(&dyn Fn() -> Duration) -> T + Send + 'static,
) -> Result<Option<T>, Stalled> {
    let (pool, started) = (space.pool.clone(), Arc::new(AtomicBool::new(false)));
    let (starting, queued) = (started.clone(), space.metrics.tick_queue.clone());
    queued.inc();
    let mut running = Box::pin(async move {
        pool.run(move |stopwatch| {
            queued.dec();
            starting.store(true, Ordering::Relaxed);
            work(stopwatch)
        })
        .await
    });
    for _ in 0..WAITS {
        if let Ok(result) = tokio::time::timeout(timeout / WAITS, &mut running).await {
            return Ok(result);
        }
    }
    if started.load(Ordering::Relaxed) {
        error!(?timeout, "a world does not finish its tick or its load");
    } else {
        error!(?timeout, "a world gets no thread to tick on");
    }
    space.metrics.stalls.inc();
    let is_first = {
        let mut stalls = space.stalls.0.lock();
        stalls.insert(world, started);
        stalls.len() == 1
    };
    if is_first {
        space.node.spawn(drain::evacuate(space.clone()));
    }
    let owner = space.clone();
    space.node.spawn(async move {
        running.await;
        info!(%world, "work that was given up has ended");
        owner.stalls.0.lock().remove(&world);
    });
    Err(Stalled)
}
