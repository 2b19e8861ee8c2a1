//! Work on the tick threads that does not end. A thread cannot be stopped, so the space gives
//! the world up, and counts as failing for as long as that work goes on.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use evershard_protocol::ids::WorldId;
use parking_lot::Mutex;
use tracing::{error, info};

use super::{Shared, drain};

/// The timeout is spent in this many waits, so that time during which the whole process stood
/// still costs only one of them.
const WAITS: u32 = 20;

/// The work was given up.
pub(super) struct Stalled;

/// For each world whose work was given up, whether a thread has taken that work.
#[derive(Default)]
pub(super) struct Stalls(Mutex<BTreeMap<WorldId, Arc<AtomicBool>>>);

impl Stalls {
    pub fn is_failing(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// Whether this world holds a thread, as against waiting for one.
    pub fn is_culprit(&self, world: WorldId) -> bool {
        (self.0.lock().get(&world)).is_some_and(|started| started.load(Ordering::Relaxed))
    }
}

/// As [`super::TickPool::run`], for no longer than `timeout`.
pub(super) async fn run<T: Send + 'static>(
    shared: &Arc<Shared>,
    world: WorldId,
    timeout: Duration,
    work: impl FnOnce(&dyn Fn() -> Duration) -> T + Send + 'static,
) -> Result<Option<T>, Stalled> {
    let (pool, started) = (shared.pool.clone(), Arc::new(AtomicBool::new(false)));
    let (starting, queued) = (started.clone(), shared.metrics.tick_queue.clone());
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
    shared.metrics.stalls.inc();
    let is_first = {
        let mut stalls = shared.stalls.0.lock();
        stalls.insert(world, started);
        stalls.len() == 1
    };
    if is_first {
        shared.node.spawn(drain::evacuate(shared.clone()));
    }
    let owner = shared.clone();
    shared.node.spawn(async move {
        running.await;
        info!(%world, "work that was given up has ended");
        owner.stalls.0.lock().remove(&world);
    });
    Err(Stalled)
}
