//! What a role is handed when it starts. Roles reach time, randomness, blocking work and
//! each other only through a [`Node`], so a test can run them all on one thread.

mod backoff;
mod blocking;
mod clock;
mod freezer;
mod metrics;
mod random;
mod secret;

use std::{pin::pin, sync::Arc, time::Duration};

pub use backoff::Backoff;
pub use blocking::Blocking;
pub use clock::Clock;
pub use metrics::Metrics;
pub use random::Random;
pub use secret::{ClusterSecret, WeakSecret};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span, debug, error_span};

use self::freezer::Freezer;
use crate::{
    directory::{Directory, MemoryDirectory},
    ids::NodeId,
    link::{MemoryNetwork, Network},
    proto::node::{Lease, Role},
};

/// How often a node renews its lease.
pub const LEASE_RENEWAL: Duration = Duration::from_millis(500);
/// How long a lease outlives its last renewal.
pub const LEASE_LIFETIME: Duration = Duration::from_millis(1500);

/// Everything outside a node.
#[derive(Clone)]
pub struct Surroundings {
    /// The time of day. Durations and sleeps use `tokio::time`.
    pub clock: Clock,
    /// The source of all randomness.
    pub random: Random,
    /// Where slow computation runs.
    pub blocking: Blocking,
    /// Leases, tokens, online flags and routes.
    pub directory: Arc<dyn Directory>,
    /// Links to other nodes.
    pub network: Arc<dyn Network>,
    /// What all nodes of the cluster know, and nobody else.
    pub secret: ClusterSecret,
    /// What `/metrics` shows.
    pub metrics: Metrics,
}

impl Surroundings {
    /// For roles that share this process.
    pub fn in_process(secret: ClusterSecret) -> Self {
        Self {
            clock: Clock::system(),
            random: Random::from_system(),
            blocking: Blocking::Threads,
            directory: Arc::new(MemoryDirectory::default()),
            network: Arc::new(MemoryNetwork::default()),
            secret,
            metrics: Metrics::default(),
        }
    }

    /// For roles that share one thread, and do the same again from the same seed.
    pub fn simulated(seed: u64) -> Self {
        let random = Random::from_seed(seed);
        Self {
            clock: Clock::starting_at(Duration::from_secs(1_800_000_000)),
            blocking: Blocking::Inline,
            directory: Arc::new(MemoryDirectory::default()),
            network: Arc::new(MemoryNetwork::default()),
            secret: ClusterSecret::new(&random.bytes::<32>()),
            random,
            metrics: Metrics::default(),
        }
    }
}

/// One start of one role. It dereferences to its [`Surroundings`].
#[derive(Clone)]
pub struct Node {
    id: NodeId,
    role: Role,
    surroundings: Surroundings,
    killed: CancellationToken,
    freezer: Arc<Freezer>,
    span: Span,
    http: Option<Arc<str>>,
}

impl Node {
    /// A node with a fresh id, and a random source of its own.
    pub fn new(role: Role, surroundings: &Surroundings) -> Self {
        let random = surroundings.random.fork();
        // Twelve digits: short enough to type, and long enough never to meet another.
        let id = NodeId(100_000_000_000 + random.below(900_000_000_000));
        Self {
            id,
            role,
            surroundings: Surroundings {
                random,
                ..surroundings.clone()
            },
            killed: CancellationToken::new(),
            freezer: Arc::default(),
            // At the highest level, so that it frames events whatever the log filter.
            span: error_span!(parent: None, "node", role = role.name(), node = %id),
            http: None,
        }
    }

    /// Has its lease say where it serves HTTP.
    pub fn with_http(mut self, url: &str) -> Self {
        self.http = Some(url.into());
        self
    }

    /// This node's id.
    pub fn id(&self) -> NodeId {
        self.id
    }

    /// The span that names this node, for work that is not started by [`Self::spawn`].
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// Runs a task in this node's span until it ends or the node is killed.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let (killed, freezer) = (self.killed.clone(), self.freezer.clone());
        let task = async move {
            let task = pin!(task);
            tokio::select! {
                biased;
                () = killed.cancelled() => {}
                () = freezer.run(task) => {}
            }
        };
        tokio::spawn(task.instrument(self.span.clone()));
    }

    /// Drops every task of the node where it stands, as a crash would.
    pub fn kill(&self) {
        self.killed.cancel();
    }

    /// Stops every task of the node where it stands, or lets them go on. For simulations.
    pub fn set_frozen(&self, frozen: bool) {
        self.freezer.set(frozen);
    }

    /// Publishes the node's lease now, and renews it while the node lives. `describe` gives
    /// the addresses and the load; the id and the role are filled in.
    pub async fn keep_lease(&self, describe: impl Fn() -> Lease + Send + Sync + 'static) {
        self.publish(describe()).await;
        let node = self.clone();
        self.spawn(async move {
            loop {
                tokio::time::sleep(LEASE_RENEWAL).await;
                node.publish(describe()).await;
            }
        });
    }

    async fn publish(&self, lease: Lease) {
        let lease = Lease {
            node: self.id.0,
            role: self.role.into(),
            http: self.http.as_deref().map(str::to_owned),
            ..lease
        };
        if let Err(error) = self.directory.put_lease(lease, LEASE_LIFETIME).await {
            debug!(%error, "the lease was not renewed");
        }
    }
}

impl std::ops::Deref for Node {
    type Target = Surroundings;

    fn deref(&self) -> &Surroundings {
        &self.surroundings
    }
}
