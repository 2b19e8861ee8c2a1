//! What a role is handed when it starts. Roles reach time, randomness, blocking work and
//! each other only through a [`Node`], so a test can run them all on one thread.

mod blocking;
mod joining;
mod leases;
mod metrics;
mod pause;
#[cfg(test)]
mod tests;

use std::{fmt::Display, panic::AssertUnwindSafe, sync::Arc, time::Duration};

pub use blocking::Blocking;
use evershard_protocol::{Random, ids::NodeId, proto::node::Role};
use evershard_transport::Clock;
use futures_util::{FutureExt, future::BoxFuture};
pub use leases::{LEASE_LIFETIME, LEASE_RENEWAL};
pub use metrics::Metrics;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span, error, error_span};

use self::pause::PauseSwitch;
use crate::{
    directory::{Directory, MemoryDirectory},
    link::{MemoryNetwork, Network},
    membership::directory::ClusterDirectory,
};
pub use crate::{
    membership::{ClusterConflict, Membership, OtherStore},
    secret::{ClusterSecret, WeakSecret},
};

/// Why a node cannot go on. Its process has to end.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the {} cannot go on: {cause}", role.name())]
pub struct NodeFailure {
    role: Role,
    cause: String,
}

/// Everything outside a node.
#[derive(Clone)]
pub struct Environment {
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

impl Environment {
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

/// One start of one role. It dereferences to its [`Environment`].
#[derive(Clone)]
pub struct Node {
    id: NodeId,
    role: Role,
    environment: Environment,
    /// With the entries of other clusters, which `environment` leaves out.
    whole_directory: Arc<dyn Directory>,
    membership: Arc<Membership>,
    failure: Arc<SetOnce<NodeFailure>>,
    killed: CancellationToken,
    pause: Arc<PauseSwitch>,
    span: Span,
    http: Option<Arc<str>>,
}

impl Node {
    /// A node with a fresh id, and a random source of its own.
    pub fn new(role: Role, environment: &Environment) -> Self {
        let random = environment.random.fork();
        // Twelve digits: short enough to type, and long enough never to meet another.
        let id = NodeId(100_000_000_000 + random.below(900_000_000_000));
        let membership = Arc::<Membership>::default();
        let directory = Arc::new(ClusterDirectory {
            whole: environment.directory.clone(),
            membership: membership.clone(),
        });
        Self {
            id,
            role,
            environment: Environment {
                random,
                directory,
                ..environment.clone()
            },
            whole_directory: environment.directory.clone(),
            membership,
            failure: Arc::default(),
            killed: CancellationToken::new(),
            pause: Arc::default(),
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

    /// What it knows of its cluster.
    pub fn membership(&self) -> &Membership {
        &self.membership
    }

    /// The time on which the cluster's nodes agree, for what one issues and another checks.
    pub fn cluster_time(&self) -> Duration {
        (self.membership.cluster()).map_or_else(|| self.clock.unix_time(), |it| it.time())
    }

    /// Runs a task in this node's span until it ends or the node is killed. If it panics, the
    /// node [fails](Self::fail): otherwise it would look healthy with a part missing.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let (node, task) = (self.clone(), task.boxed());
        self.spawn_isolated(async move {
            if let Err(panic) = AssertUnwindSafe(task).catch_unwind().await {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied());
                node.fail(format_args!("a task panicked: {}", text.unwrap_or("?")));
            }
        });
    }

    /// The same for a task that serves one client or one call, whose panic ends only that.
    pub fn spawn_isolated(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn_boxed(task.boxed());
    }

    /// Each layer round a task that is not boxed would hold a copy of it, and be compiled for it.
    fn spawn_boxed(&self, task: BoxFuture<'static, ()>) {
        let (killed, pause) = (self.killed.clone(), self.pause.clone());
        let task = async move {
            tokio::select! {
                biased;
                () = killed.cancelled() => {}
                () = pause.run(task) => {}
            }
        };
        tokio::spawn(task.instrument(self.span.clone()));
    }

    /// Says that the node cannot go on. Its tasks still run, so that its process can save first.
    pub fn fail(&self, cause: impl Display) {
        let (role, cause) = (self.role, cause.to_string());
        self.span.in_scope(|| error!("{cause}"));
        let _ = self.failure.set(NodeFailure { role, cause });
    }

    /// Its first failure, if it has had one.
    pub fn failure(&self) -> Option<NodeFailure> {
        self.failure.get().cloned()
    }

    /// Completes with its first failure.
    pub async fn failed(&self) -> NodeFailure {
        self.failure.wait().await.clone()
    }

    /// Drops every task of the node where it stands, as a crash would.
    pub fn kill(&self) {
        self.killed.cancel();
    }

    /// Stops every task of the node where it stands, or lets them go on. For simulations.
    pub fn set_frozen(&self, frozen: bool) {
        self.pause.set(frozen);
    }
}

impl std::ops::Deref for Node {
    type Target = Environment;

    fn deref(&self) -> &Environment {
        &self.environment
    }
}
