//! What all of a space's tasks share.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use evershard_cluster::{
    calls::{CallError, Caller},
    node::Node,
};
use evershard_kernel::{GameSpec, HostedWorld, guarded, scratch_copy};
use evershard_protocol::{
    ids::WorldId,
    proto::{
        node::Route,
        placement::Broadcast,
        store::{PluginRules, WorldRow},
    },
};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{
    TickPool, Unsaved,
    actors::Actors,
    gateways::Gateways,
    handle::{Command, Slot, WorldHandle},
    metrics::SpaceMetrics,
    sources::Sources,
    tick_pool::Stalls,
    unsaved::UnsavedWorld,
};

/// A running space.
#[derive(Clone)]
pub struct Space(Arc<State>);

/// What a [`Space`] dereferences to.
pub struct State {
    /// Its node.
    pub node: Node,
    /// The game that it runs.
    pub game: GameSpec,
    pub(crate) pool: TickPool,
    pub(crate) caller: Caller,
    pub(crate) metrics: SpaceMetrics,
    pub(crate) gateways: Gateways,
    pub(crate) sources: Sources,
    pub(crate) stalls: Stalls,
    pub(crate) actors: Actors,
    /// Its task starts with the first broadcast.
    pub(crate) broadcasts: OnceLock<mpsc::Sender<Broadcast>>,
    /// By address, for broadcasts that are for one world.
    pub(crate) queues_to_spaces: Mutex<BTreeMap<String, mpsc::Sender<Broadcast>>>,
    pub(crate) address: Mutex<String>,
    pub(crate) worlds: Mutex<Worlds>,
    pub(crate) drained: CancellationToken,
    pub(crate) is_in_fleet: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Worlds {
    pub slots: BTreeMap<WorldId, Slot>,
    /// Those of the slots that are loading.
    pub loading: BTreeSet<WorldId>,
    /// The running ones, except for actors that sleep.
    pub awake: BTreeSet<WorldId>,
    pub intake: Intake,
    /// Those that ended without a last commit, after the space began to stop.
    pub lost: Vec<UnsavedWorld>,
}

impl Worlds {
    /// Returns the slot that the world had.
    pub fn set_slot(&mut self, id: WorldId, slot: Option<Slot>) -> Option<Slot> {
        self.loading.remove(&id);
        self.awake.remove(&id);
        let Some(slot) = slot else {
            return self.slots.remove(&id);
        };
        match slot {
            Slot::Loading(_) => self.loading.insert(id),
            Slot::Running(_) => self.awake.insert(id),
        };
        self.slots.insert(id, slot)
    }
}

/// Which worlds the space still loads.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Intake {
    #[default]
    Open,
    /// As when draining, but it may open again.
    Retiring,
    /// Only its own, after a panic or a hand-over that failed.
    Draining,
    ShuttingDown,
}

impl Deref for Space {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Space {
    pub(crate) fn new(node: Node, game: GameSpec, pool: TickPool) -> Self {
        let caller = Caller::new(&node);
        Self(Arc::new(State {
            sources: Sources::new(&node, caller.clone()),
            caller,
            actors: Actors::new(&node, pool.threads),
            metrics: SpaceMetrics::register(&node.metrics),
            node,
            game,
            pool,
            gateways: Gateways::default(),
            stalls: Stalls::default(),
            broadcasts: OnceLock::new(),
            queues_to_spaces: Mutex::default(),
            address: Mutex::default(),
            worlds: Mutex::default(),
            drained: CancellationToken::new(),
            is_in_fleet: AtomicBool::new(false),
        }))
    }

    /// Saves and releases every character, and stops every world. It waits for the store.
    pub async fn shut_down(&self) {
        self.stop_all(|_| Command::ShutDown).await;
    }

    /// Saves and stops every world with its characters still in it, as a migration does.
    pub async fn suspend(&self) {
        self.stop_all(|world| match world.actor {
            Some(_) => Command::ShutDown,
            None => Command::Suspend,
        })
        .await;
    }

    async fn stop_all(&self, command: impl Fn(&WorldHandle) -> Command) {
        self.narrow_intake(Intake::ShuttingDown);
        while !self.worlds.lock().slots.is_empty() {
            (self.all_worlds().iter()).for_each(|world| world.command(command(world)));
            tokio::time::sleep(self.game.step()).await;
        }
    }

    /// Whether the process could end now and lose no play. For after a shutdown or a drain,
    /// finished or not.
    pub fn check_saved(&self) -> Result<(), Unsaved> {
        let mut worlds = self.worlds.lock().lost.clone();
        worlds.extend(self.running().iter().map(|world| UnsavedWorld::of(world)));
        Unsaved::unless_empty(worlds)
    }

    /// How long the oldest unanswered commit has waited.
    pub fn commit_age(&self) -> Duration {
        let ages = self.running().into_iter().map(|world| world.commit_age());
        ages.max().unwrap_or_default()
    }

    /// Completes once a `Drain` call has emptied the space, so that its process can exit.
    pub async fn drained(&self) {
        self.drained.cancelled().await;
    }

    /// Whether it is draining or shutting down, and takes no more worlds.
    pub fn is_draining(&self) -> bool {
        self.worlds.lock().intake != Intake::Open
    }

    /// False while a tick that it has given up on goes on, or still waits for a thread.
    pub fn is_healthy(&self) -> bool {
        !self.stalls.is_failing()
    }

    /// Completes once a tick thread has taken up a piece of work.
    pub async fn probe_tick_threads(&self) {
        self.pool.run(|_| ()).await;
    }

    /// Says that a fleet manager runs it, so that appmgr may retire it when it is spare.
    pub fn join_fleet(&self) {
        self.is_in_fleet.store(true, Ordering::Relaxed);
    }

    /// How many characters its worlds hold.
    pub fn player_count(&self) -> u32 {
        self.running().iter().map(|world| world.players()).sum()
    }

    /// How many worlds it runs, without actors.
    pub fn world_count(&self) -> usize {
        let running = self.running();
        running.iter().filter(|it| it.actor.is_none()).count()
    }

    /// The text of a stored version.
    pub async fn read_source(&self, name: &str, version: u32) -> Result<Bytes, CallError> {
        self.sources.text(name, version).await
    }

    /// Gives rules from the store their texts, without which a scratch world cannot follow them.
    pub async fn fill_sources(&self, rules: &mut PluginRules) -> Result<(), CallError> {
        self.sources.fill(&mut rules.rules).await.map(drop)
    }

    /// Gives rules from the store their texts, and builds a scratch world on them, where a feature
    /// can take its time over a large one. Keep that world until the real one follows the rules.
    pub(crate) async fn prepare(
        &self,
        row: WorldRow,
        rules: &mut PluginRules,
    ) -> Result<Option<HostedWorld>, CallError> {
        if !self.sources.fill(&mut rules.rules).await? {
            return Ok(None);
        }
        let (game, rules) = (self.game.clone(), rules.clone());
        // The real world reports whatever goes wrong here.
        let build = move || guarded(|| scratch_copy(&game, row, &rules)).ok()?.ok();
        Ok(self.node.blocking.run(build).await)
    }

    pub(crate) fn narrow_intake(&self, intake: Intake) {
        let mut worlds = self.worlds.lock();
        worlds.intake = worlds.intake.max(intake);
    }

    pub(crate) fn world(&self, id: u64) -> Option<Arc<WorldHandle>> {
        self.worlds
            .lock()
            .slots
            .get(&WorldId(id))?
            .running()
            .cloned()
    }

    pub(crate) fn route_to(&self, world: &WorldHandle) -> Route {
        Route {
            world: world.id.0,
            epoch: world.epoch.0,
            space: self.node.id().0,
            address: self.address.lock().clone(),
        }
    }

    pub(crate) fn world_at(&self, id: u64, epoch: u64) -> Option<Arc<WorldHandle>> {
        self.world(id).filter(|world| world.epoch.0 == epoch)
    }

    /// In milliseconds of Unix time. All nodes agree on it, whatever their own clocks say.
    pub(crate) fn wall_clock(&self) -> u64 {
        self.node.cluster_time().as_millis() as u64
    }

    /// The worlds that are awake. There may be far more actors that sleep.
    pub(crate) fn running(&self) -> Vec<Arc<WorldHandle>> {
        let Worlds { slots, awake, .. } = &*self.worlds.lock();
        let awake = awake.iter().filter_map(|id| slots.get(id)?.running());
        awake.cloned().collect()
    }

    pub(crate) fn all_worlds(&self) -> Vec<Arc<WorldHandle>> {
        let slots = &self.worlds.lock().slots;
        slots.values().filter_map(Slot::running).cloned().collect()
    }
}
