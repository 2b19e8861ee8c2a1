//! Carries what worlds publish to every space, each of which keeps what its own worlds subscribe to.
//! What is addressed to one world goes straight there.

use std::{collections::BTreeMap, time::Duration};

use evershard_cluster::calls::Failure;
use evershard_protocol::proto::{
    node::{Done, Role},
    placement::{Broadcast, Broadcasts},
};
use tokio::{sync::mpsc, time::Instant};
use tracing::debug;

use crate::{Space, handle::WorldHandle};

/// For all spaces, and again for each. What does not fit is dropped.
const QUEUED: usize = 4096;
const BATCH: usize = 1024;
const TIMEOUT: Duration = Duration::from_secs(2);
/// How long the list of spaces is used before it is read again.
const LIST_LIFETIME: Duration = Duration::from_millis(250);

pub(crate) fn publish(space: &Space, broadcast: Broadcast) {
    let queue = space.broadcasts.get_or_init(|| {
        let (queue, queued) = mpsc::channel(QUEUED);
        space.node.spawn(distribute(space.clone(), queued));
        queue
    });
    enqueue(space, queue, broadcast);
}

/// Sends it to the one world that it names, which was last known to run on the space at `address`.
pub(crate) fn send_to(space: &Space, address: String, broadcast: Broadcast) {
    if *space.address.lock() == address {
        return offer(space, &[broadcast]);
    }
    let mut queues = space.queues_to_spaces.lock();
    let queue = queues
        .entry(address)
        .or_insert_with_key(|address| queue_to(space, address));
    enqueue(space, queue, broadcast);
}

fn queue_to(space: &Space, address: &str) -> mpsc::Sender<Broadcast> {
    let (queue, queued) = mpsc::channel(QUEUED);
    space
        .node
        .spawn(send(space.clone(), address.to_owned(), queued));
    queue
}

fn enqueue(space: &Space, queue: &mpsc::Sender<Broadcast>, broadcast: Broadcast) {
    if queue.try_send(broadcast).is_err() {
        space.metrics.dropped_broadcasts.inc();
    }
}

pub(crate) async fn receive(space: Space, call: Broadcasts) -> Result<Done, Failure> {
    offer(&space, &call.all);
    Ok(Done {})
}

fn offer(space: &Space, broadcasts: &[Broadcast]) {
    let offer = |world: &WorldHandle, some: &[Broadcast]| {
        space
            .metrics
            .dropped_broadcasts
            .inc_by(world.offer(some) as u64);
    };
    for run in broadcasts.chunk_by(|one, next| one.world == next.world) {
        match run[0].world {
            0 => space.running().iter().for_each(|it| offer(it, run)),
            world => space.world(world).iter().for_each(|it| offer(it, run)),
        }
    }
}

/// This space's own worlds do not wait for the directory.
async fn distribute(space: Space, mut queued: mpsc::Receiver<Broadcast>) {
    let (to_others, leaving) = mpsc::channel(QUEUED);
    space.node.spawn(forward(space.clone(), leaving));
    let mut batch = Vec::new();
    while queued.recv_many(&mut batch, BATCH).await > 0 {
        offer(&space, &batch);
        for broadcast in batch.drain(..) {
            enqueue(&space, &to_others, broadcast);
        }
    }
}

/// Each other space has a queue of its own, so that a slow one holds up no other.
async fn forward(space: Space, mut queued: mpsc::Receiver<Broadcast>) {
    let (mut spaces, mut listed) = (BTreeMap::new(), None::<Instant>);
    let mut batch = Vec::new();
    while queued.recv_many(&mut batch, BATCH).await > 0 {
        if listed.is_none_or(|at| at.elapsed() >= LIST_LIFETIME) {
            list_spaces(&space, &mut spaces).await;
            listed = Some(Instant::now());
        }
        for broadcast in batch.drain(..) {
            for other in spaces.values() {
                enqueue(&space, other, broadcast.clone());
            }
        }
    }
}

/// A directory that is away, or has been emptied, leaves the list as it is.
async fn list_spaces(space: &Space, spaces: &mut BTreeMap<String, mpsc::Sender<Broadcast>>) {
    let leases = space.node.directory.leases(Role::Space).await;
    let leases = leases.unwrap_or_default();
    if leases.is_empty() {
        return;
    }
    // By address: a dead space's lease can name this one's.
    let own = space.address.lock().clone();
    spaces.retain(|address, _| leases.iter().any(|lease| lease.address == *address));
    for lease in leases.into_iter().filter(|lease| lease.address != own) {
        (spaces.entry(lease.address)).or_insert_with_key(|address| queue_to(space, address));
    }
}

/// One call at a time, which keeps the order.
async fn send(space: Space, address: String, mut queued: mpsc::Receiver<Broadcast>) {
    let caller = space.caller.with_timeout(TIMEOUT);
    let mut call = Broadcasts::default();
    while queued.recv_many(&mut call.all, BATCH).await > 0 {
        if let Err(error) = caller.call_at(&address, &call).await {
            debug!(%error, address, "broadcasts may not have reached a space");
            (space.metrics.dropped_broadcasts).inc_by(call.all.len() as u64);
            // It may be gone for good. The next message for it makes another queue.
            space.queues_to_spaces.lock().remove(&address);
        }
        call.all.clear();
    }
}
