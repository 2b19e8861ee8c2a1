//! Carries what worlds publish to every space, each of which keeps what its own worlds listen to.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use evershard_cluster::calls::Failure;
use evershard_protocol::proto::{
    node::{Done, Role},
    placement::{Broadcast, Broadcasts},
};
use tokio::{sync::mpsc, time::Instant};
use tracing::debug;

use super::Shared;

/// For all spaces, and again for each. What does not fit is dropped.
const QUEUED: usize = 4096;
const BATCH: usize = 1024;
const TIMEOUT: Duration = Duration::from_secs(2);
/// How long the list of spaces is used before it is read again.
const LIST_LIFETIME: Duration = Duration::from_millis(250);

/// It starts with the first broadcast.
#[derive(Default)]
pub(super) struct Transmitter(OnceLock<mpsc::Sender<Broadcast>>);

pub(super) fn publish(shared: &Arc<Shared>, broadcast: Broadcast) {
    let queue = shared.transmitter.0.get_or_init(|| {
        let (queue, queued) = mpsc::channel(QUEUED);
        shared.node.spawn(spread(shared.clone(), queued));
        queue
    });
    enqueue(shared, queue, broadcast);
}

fn enqueue(shared: &Shared, queue: &mpsc::Sender<Broadcast>, broadcast: Broadcast) {
    if queue.try_send(broadcast).is_err() {
        shared.metrics.dropped_broadcasts.inc();
    }
}

pub(super) async fn receive(shared: Arc<Shared>, call: Broadcasts) -> Result<Done, Failure> {
    offer(&shared, &call.all);
    Ok(Done {})
}

fn offer(shared: &Shared, broadcasts: &[Broadcast]) {
    for world in shared.running() {
        let dropped = world.offer(broadcasts);
        shared.metrics.dropped_broadcasts.inc_by(dropped as u64);
    }
}

/// This space's own worlds do not wait for the directory.
async fn spread(shared: Arc<Shared>, mut queued: mpsc::Receiver<Broadcast>) {
    let (abroad, leaving) = mpsc::channel(QUEUED);
    shared.node.spawn(spread_abroad(shared.clone(), leaving));
    let mut batch = Vec::new();
    while queued.recv_many(&mut batch, BATCH).await > 0 {
        offer(&shared, &batch);
        for broadcast in batch.drain(..) {
            enqueue(&shared, &abroad, broadcast);
        }
    }
}

/// Each other space has a queue of its own, so that a slow one holds up no other.
async fn spread_abroad(shared: Arc<Shared>, mut queued: mpsc::Receiver<Broadcast>) {
    let (mut spaces, mut listed) = (BTreeMap::new(), None::<Instant>);
    let mut batch = Vec::new();
    while queued.recv_many(&mut batch, BATCH).await > 0 {
        if listed.is_none_or(|at| at.elapsed() >= LIST_LIFETIME) {
            list_spaces(&shared, &mut spaces).await;
            listed = Some(Instant::now());
        }
        for broadcast in batch.drain(..) {
            for space in spaces.values() {
                enqueue(&shared, space, broadcast.clone());
            }
        }
    }
}

/// A directory that is away, or has been emptied, leaves the list as it is.
async fn list_spaces(shared: &Arc<Shared>, spaces: &mut BTreeMap<String, mpsc::Sender<Broadcast>>) {
    let leases = shared.node.directory.leases(Role::Space).await;
    let leases = leases.unwrap_or_default();
    if leases.is_empty() {
        return;
    }
    // By address: a dead space's lease can name this one's.
    let own = shared.address.lock().clone();
    spaces.retain(|address, _| leases.iter().any(|lease| lease.address == *address));
    for lease in leases.into_iter().filter(|lease| lease.address != own) {
        spaces.entry(lease.address).or_insert_with_key(|address| {
            let (queue, queued) = mpsc::channel(QUEUED);
            shared
                .node
                .spawn(send(shared.clone(), address.clone(), queued));
            queue
        });
    }
}

/// One call at a time, which keeps the order.
async fn send(shared: Arc<Shared>, address: String, mut queued: mpsc::Receiver<Broadcast>) {
    let caller = shared.caller.with_timeout(TIMEOUT);
    let mut call = Broadcasts::default();
    while queued.recv_many(&mut call.all, BATCH).await > 0 {
        if let Err(error) = caller.call_at(&address, &call).await {
            debug!(%error, address, "broadcasts may not have reached a space");
            (shared.metrics.dropped_broadcasts).inc_by(call.all.len() as u64);
        }
        call.all.clear();
    }
}
