use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use evershard_cluster::{node::Node, single_flight::SingleFlight};
use evershard_kernel::{Rejection, Reply};
use evershard_protocol::{ids::WorldId, proto::actors::Publication};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore, oneshot},
    time::Instant,
};

/// Until an appmgr says otherwise.
const LINGER: Duration = Duration::from_secs(60);
/// What a space has under way beyond this is left to the sweep of the store.
const MAX_NUDGES: usize = 4096;

/// What a space knows of actors, its own and others'.
pub(crate) struct Actors {
    /// The world of each address that runs here.
    pub local: Mutex<BTreeMap<String, WorldId>>,
    /// The space that each of the others was last found on, by its address on the network.
    pub routes: Mutex<BTreeMap<String, Arc<str>>>,
    pub finding: SingleFlight<String, Result<Arc<str>, Rejection>>,
    pub nudges: Arc<Semaphore>,
    /// How long one stays open while idle.
    pub linger: Mutex<Duration>,
    /// The highest revision of the plugin rules that the space has heard of.
    pub rules_revision: AtomicU64,
    /// Turns on the tick threads. However many actors have work, a map's tick waits behind few of
    /// them, and no actor's tick waits behind a burst of loads.
    pub ticks: Semaphore,
    pub loads: Semaphore,
}

impl Actors {
    pub fn new(node: &Node, threads: usize) -> Self {
        Self {
            local: Mutex::default(),
            routes: Mutex::default(),
            finding: SingleFlight::new(node),
            nudges: Arc::new(Semaphore::new(MAX_NUDGES)),
            linger: Mutex::new(LINGER),
            rules_revision: AtomicU64::new(0),
            ticks: Semaphore::new(threads.max(1)),
            loads: Semaphore::new(threads.div_ceil(2).max(1)),
        }
    }

    pub fn note_revision(&self, revision: u64) {
        self.rules_revision.fetch_max(revision, Ordering::Relaxed);
    }
}

/// The part of a world's handle that only an actor has.
pub(crate) struct ActorHandle {
    pub address: String,
    /// Tells its driver that the handle has something for it.
    pub has_input: Notify,
    pub askers: Mutex<Askers>,
    /// The latest, which watchers are given without waking the actor.
    pub publication: Mutex<Option<Publication>>,
    pub last_watched: Mutex<Instant>,
}

/// Those who wait for an answer, by the id of their question.
#[derive(Default)]
pub(crate) struct Askers {
    pub last_id: u64,
    pub waiting: BTreeMap<u64, oneshot::Sender<Reply>>,
}

impl ActorHandle {
    pub fn new(address: String) -> Self {
        Self {
            address,
            has_input: Notify::new(),
            askers: Mutex::default(),
            publication: Mutex::default(),
            // Its last epoch may have had watchers.
            last_watched: Mutex::new(Instant::now()),
        }
    }
}
