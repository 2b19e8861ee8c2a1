//! Runs the store's maintenance: every task now and then, and the services' soon after a commit that
//! gives them work.

use std::{sync::Arc, time::Duration};

use evershard_cluster::node::Node;
use evershard_store::{
    Redo, Store, StoreError,
    rules::maintenance::{Progress, Task},
};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout_at},
};
use tracing::warn;

const SWEEP_INTERVAL: Duration = Duration::from_secs(600);
/// The services' tasks run no more often than this.
const SERVICE_INTERVAL: Duration = Duration::from_secs(1);
/// The pause between two batches, in which players' calls get the store.
const BATCH_PAUSE: Duration = Duration::from_millis(20);

/// Returns what to notify when a service has work.
pub fn start(node: &Node, store: Arc<dyn Store>) -> Arc<Notify> {
    let due = Arc::new(Notify::new());
    let (wake, clock) = (due.clone(), node.clock.clone());
    node.spawn(async move {
        let mut next_sweep = Instant::now();
        loop {
            sleep(SERVICE_INTERVAL).await;
            let _ = timeout_at(next_sweep, wake.notified()).await;
            let mut tasks = vec![Task::MaintainServices];
            if Instant::now() >= next_sweep {
                (tasks, next_sweep) = (Task::ALL.into(), Instant::now() + SWEEP_INTERVAL);
            }
            if let Err(error) = finish(&*store, tasks, || clock.unix_time()).await {
                warn!(%error, "the store's maintenance failed, and will be tried again");
            }
        }
    });
    due
}

/// Gives the tasks a batch each in turn, until none has more to do. One that fails is left for the
/// next sweep, and the others go on.
pub async fn finish(
    store: &dyn Store,
    mut tasks: Vec<Task>,
    now: impl Fn() -> Duration,
) -> Result<(), StoreError> {
    let mut outcome = Ok(());
    while !tasks.is_empty() {
        for task in std::mem::take(&mut tasks) {
            match run_batch(store, task, now()).await {
                Ok(Progress::More) => {
                    tasks.push(task);
                    sleep(BATCH_PAUSE).await;
                }
                Ok(_) => {}
                Err(error) => outcome = Err(error),
            }
        }
    }
    outcome
}

async fn run_batch(store: &dyn Store, task: Task, now: Duration) -> Result<Progress, StoreError> {
    let mut transaction = store.begin().await?;
    let progress = task.run(transaction.tables(), now).await?;
    if progress != Progress::Idle {
        if let Some(log) = transaction.redo_log() {
            log.extend(Redo::maintenance(task, now));
        }
        transaction.commit().await?;
    }
    Ok(progress)
}
