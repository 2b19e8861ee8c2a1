use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    time::{Duration, Instant},
};

use cpu_time::ThreadTime;
use evershard_protocol::{ids::WorldId, pages::Weight, proto::store::WorldLoaded};
use parking_lot::Mutex;
use tokio::sync::oneshot;

const TIMEOUT: Duration = Duration::from_secs(5);
/// A load may take as long as this many ticks may.
const LOAD_TIMEOUT: u32 = 4;
/// A load and the first tick, which restores what was loaded, get their time again for each this
/// much of saved state.
const BYTES_PER_TIMEOUT: u64 = 32 << 20;

type Work = Box<dyn FnOnce() + Send>;

/// Where worlds tick: on a few plain threads, away from I/O, or in the calling task.
#[derive(Clone)]
pub struct TickPool {
    /// Each world has at most one tick queued, which bounds the queue.
    queue: Option<mpsc::Sender<Work>>,
    pub(crate) threads: usize,
    pub(crate) timeout: Duration,
    /// What the stopwatch shows without threads.
    simulated_cost: Duration,
}

impl TickPool {
    /// Starts `count` threads, which end when the last clone is dropped.
    pub fn threads(count: usize) -> std::io::Result<Self> {
        let (queue, work) = mpsc::channel::<Work>();
        let work = Arc::new(Mutex::new(work));
        for index in 0..count.max(1) {
            let work = work.clone();
            let next = move || work.lock().recv();
            std::thread::Builder::new()
                .name(format!("tick-{index}"))
                .spawn(move || {
                    while let Ok(work) = next() {
                        work();
                    }
                })?;
        }
        Ok(Self {
            queue: Some(queue),
            threads: count,
            timeout: TIMEOUT,
            simulated_cost: Duration::ZERO,
        })
    }

    /// Ticks in the calling task and measures nothing, for simulations.
    pub fn inline() -> Self {
        Self {
            queue: None,
            threads: 1,
            timeout: TIMEOUT,
            simulated_cost: Duration::ZERO,
        }
    }

    /// The same, but it measures `cost` for every tick, so that a simulation has load to balance.
    pub fn simulated(cost: Duration) -> Self {
        Self {
            simulated_cost: cost,
            ..Self::inline()
        }
    }

    /// Sets how long a tick may take, with its wait for a thread, before its space counts as
    /// failing. 5 s by default. Shorter moves a hung world sooner, and may move a slow one.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How long the first tick of a world may take, which restores what was loaded.
    pub(crate) fn time_for_first_tick(&self, loaded: &WorldLoaded) -> Duration {
        self.timeout * (1 + loaded.weight() / BYTES_PER_TIMEOUT) as u32
    }

    pub(crate) fn time_to_load(&self, loaded: &WorldLoaded) -> Duration {
        self.time_for_first_tick(loaded) * LOAD_TIMEOUT
    }

    /// On a tick thread: runs `work`, and returns its CPU time too. Unlike a stopwatch, that does
    /// not count what other programs on the machine take meanwhile.
    pub(crate) fn with_cpu_time<T>(&self, work: impl FnOnce() -> T) -> (T, Duration) {
        let start = self.queue.is_some().then(ThreadTime::now);
        (work(), start.map_or(self.simulated_cost, |it| it.elapsed()))
    }

    /// Runs `work`, which is given a stopwatch that starts with it. `None` if it panicked.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Fn() -> Duration) -> T + Send + 'static,
    ) -> Option<T> {
        let Some(queue) = &self.queue else {
            return Some(work(&|| self.simulated_cost));
        };
        let (answer, result) = oneshot::channel();
        let span = tracing::Span::current();
        let timed = move || {
            let start = Instant::now();
            let work = std::panic::AssertUnwindSafe(|| span.in_scope(|| work(&|| start.elapsed())));
            if let Ok(value) = std::panic::catch_unwind(work) {
                let _ = answer.send(value);
            }
        };
        queue.send(Box::new(timed)).ok()?;
        result.await.ok()
    }
}

/// For each world whose work was given up, whether a thread has taken that work.
#[derive(Default)]
pub(crate) struct Stalls(pub Mutex<BTreeMap<WorldId, Arc<AtomicBool>>>);

impl Stalls {
    pub fn is_failing(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// Whether this world holds a thread, as against waiting for one.
    pub fn is_culprit(&self, world: WorldId) -> bool {
        (self.0.lock().get(&world)).is_some_and(|started| started.load(Ordering::Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn other_worlds_tick_on_while_a_slow_one_holds_a_thread() {
        let pool = TickPool::threads(2).unwrap();
        let ((begin, has_begun), (finish, may_finish)) = (oneshot::channel(), mpsc::channel());
        let slow = pool.run(move |_| {
            begin.send(()).unwrap();
            // The limit only keeps a failure from hanging.
            may_finish.recv_timeout(Duration::from_mins(1))
        });
        let others = async {
            has_begun.await.unwrap();
            for tick in 0..100 {
                assert_eq!(pool.run(move |_| tick).await, Some(tick));
            }
            _ = finish.send(());
        };
        assert_eq!(tokio::join!(slow, others).0, Some(Ok(())));
    }
}
