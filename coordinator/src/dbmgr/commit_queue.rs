//! Group commit: the commits that arrive while one transaction runs share the next.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use evershard_cluster::{calls::Failure, node::Node};
use evershard_protocol::proto::store::{Commit, CommitAnswer};
use evershard_store::{
    Redo, Store, StoreError,
    rules::{commits, maintenance},
};
use prometheus_client::metrics::gauge::Gauge;
use prost::Message;
use tokio::{
    sync::{Notify, Semaphore, mpsc, oneshot},
    time::Instant,
};
use tracing::warn;

use super::metrics::CommitMetrics;

pub(super) const QUEUED_COMMITS: usize = 2048;
const QUEUED_BYTES: usize = 256 << 20;
const GROUP_COMMITS: usize = 256;
/// A group takes no more commits once it is this large.
const GROUP_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct CommitQueue {
    sender: mpsc::Sender<Waiting>,
    free_bytes: Arc<Semaphore>,
    metrics: CommitMetrics,
}

struct Waiting {
    commit: Commit,
    bytes: usize,
    answer: oneshot::Sender<Result<CommitAnswer, StoreError>>,
}

impl CommitQueue {
    /// It notifies `maintenance_due` after commits that give a service work.
    pub fn start(node: &Node, store: Arc<dyn Store>, maintenance_due: Arc<Notify>) -> Self {
        let (sender, mut receiver) = mpsc::channel(QUEUED_COMMITS);
        let metrics = CommitMetrics::register(&node.metrics);
        let (group_size, clock) = (metrics.group_size.clone(), node.clock.clone());
        node.spawn(async move {
            let mut waiting = Vec::new();
            loop {
                if waiting.is_empty() && receiver.recv_many(&mut waiting, GROUP_COMMITS).await == 0
                {
                    return;
                }
                while waiting.len() < GROUP_COMMITS
                    && let Ok(next) = receiver.try_recv()
                {
                    waiting.push(next);
                }
                let group = take_group(&mut waiting);
                group_size.observe(group.len() as f64);
                let is_due = (group.iter()).any(|it| maintenance::is_due_after(&it.commit));
                answer(&*store, group, clock.unix_time()).await;
                if is_due {
                    maintenance_due.notify_one();
                }
            }
        });
        Self {
            sender,
            free_bytes: Arc::new(Semaphore::new(QUEUED_BYTES)),
            metrics,
        }
    }

    /// Answers once the commit is durable. After a failure, the world sends it again.
    pub async fn submit(self, commit: Commit) -> Result<CommitAnswer, Failure> {
        let arrived = Instant::now();
        let answer = self.enqueue(commit).await;
        let metrics = &self.metrics;
        metrics.count(answer.as_ref().ok().map(CommitAnswer::result));
        metrics.seconds.observe(arrived.elapsed().as_secs_f64());
        answer
    }

    async fn enqueue(&self, commit: Commit) -> Result<CommitAnswer, Failure> {
        let full = || Failure("the queue of commits is full".into());
        let bytes = commit.encoded_len();
        self.metrics.bytes.inc_by(bytes as u64);
        let room = self
            .free_bytes
            .try_acquire_many(bytes.min(QUEUED_BYTES) as u32);
        let _room = room.map_err(|_| full())?;
        let (answer, answered) = oneshot::channel();
        let waiting = Waiting {
            commit,
            bytes,
            answer,
        };
        self.sender.try_send(waiting).map_err(|_| full())?;
        self.metrics.queued.inc();
        let _counted = DecrementOnDrop(&self.metrics.queued);
        Ok(answered.await??)
    }
}

/// Lowers the gauge however the wait ends: it outlives a killed node.
struct DecrementOnDrop<'a>(&'a Gauge);

impl Drop for DecrementOnDrop<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}

/// Takes at most one commit of each world. A retry that caught up with its original stays for
/// the next group, where it is a plain repeat.
fn take_group(waiting: &mut Vec<Waiting>) -> Vec<Waiting> {
    let (mut worlds, mut bytes) = (BTreeSet::new(), 0);
    let joins = |next: &mut Waiting| {
        let joins = bytes < GROUP_BYTES && worlds.insert(next.commit.world);
        bytes += if joins { next.bytes } else { 0 };
        joins
    };
    waiting.extract_if(.., joins).collect()
}

/// Halves a group that fails until the commit at fault stands alone, so the rest go through.
async fn answer(store: &dyn Store, group: Vec<Waiting>, now: Duration) {
    let mut groups = vec![group];
    while let Some(mut group) = groups.pop() {
        let mut transaction = match store.begin().await {
            Ok(transaction) => transaction,
            Err(error) => {
                warn!(%error, "commits are waiting for the store");
                return fail(groups.into_iter().flatten().chain(group), &error);
            }
        };
        let commits: Vec<_> = group.iter().map(|waiting| &waiting.commit).collect();
        let durable = async move {
            let answers = commits::apply(transaction.tables(), &commits, now).await?;
            if let Some(log) = transaction.redo_log() {
                log.push(Redo::commits(&commits, now, &answers));
            }
            transaction.commit().await.map(|()| answers)
        };
        match durable.await {
            Ok(answers) => {
                for (waiting, answer) in group.into_iter().zip(answers) {
                    let _ = waiting.answer.send(Ok(answer));
                }
            }
            Err(error) if group.len() == 1 => {
                warn!(world = group[0].commit.world, %error, "a commit failed");
                fail(group, &error);
            }
            Err(_) => groups.extend([group.split_off(group.len() / 2), group]),
        }
    }
}

fn fail(group: impl IntoIterator<Item = Waiting>, error: &StoreError) {
    for waiting in group {
        let _ = waiting.answer.send(Err(error.clone()));
    }
}
