//! The space role: the I/O around the worlds. It loads them when appmgr says so, ticks them on
//! time, carries their batches to the gateways and their commits to dbmgr.

mod broadcasts;
mod drain;
mod driver;
mod errands;
mod handover;
mod hosting;
mod inspections;
mod metrics;
mod recordings;
mod relay;
mod stalls;
mod tick_pool;
mod unsaved;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use evershard_cluster::{
    calls::{Caller, Failure, Router},
    link::LinkError,
    node::Node,
};
use evershard_protocol::{
    ids::WorldId,
    proto::{
        node::{Done, Lease},
        placement::{
            CheckPluginChange, EncodeLetter, KickPlayer, LetterEncoded, PluginsChanged,
            ReportWorlds, StopWorld, Stopped, SyncPlugins, WorldReport, WorldReports,
        },
    },
};
pub(crate) use hosting::{STRIKES, switched_off};
use parking_lot::Mutex;
pub use tick_pool::TickPool;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
pub use unsaved::Unsaved;

use self::{
    broadcasts::Transmitter,
    driver::{Command, WorldHandle},
    hosting::Slot,
    metrics::SpaceMetrics,
    recordings::Shelf,
    relay::Gateways,
    stalls::Stalls,
    unsaved::UnsavedWorld,
};
use crate::{
    GameSpec,
    world::{Input, LetterTypes, try_plugin_change},
};

/// How long an empty world stays open for a player who has been sent to it.
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(5);

/// A running space.
#[derive(Clone)]
pub struct Space(Arc<Shared>);

struct Shared {
    node: Node,
    game_spec: GameSpec,
    pool: TickPool,
    caller: Caller,
    metrics: SpaceMetrics,
    gateways: Gateways,
    stalls: Stalls,
    transmitter: Transmitter,
    /// Found at the first grant.
    letter_types: OnceLock<LetterTypes>,
    recordings: Shelf,
    address: Mutex<String>,
    worlds: Mutex<Worlds>,
    drained: CancellationToken,
}

#[derive(Default)]
struct Worlds {
    slots: BTreeMap<WorldId, Slot>,
    intake: Intake,
    /// Those that ended without a last commit, after the space began to stop.
    lost: Vec<UnsavedWorld>,
}

/// Which worlds the space still loads.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Intake {
    #[default]
    Open,
    /// Only its own, after a panic or a hand-over that failed.
    Draining,
    ShuttingDown,
}

impl Space {
    /// Listens, and publishes the node's lease. Worlds come when appmgr places them.
    pub async fn start(node: Node, game_spec: GameSpec, pool: TickPool) -> Result<Self, LinkError> {
        let space = Self(Arc::new(Shared {
            caller: Caller::new(&node),
            metrics: SpaceMetrics::register(&node.metrics),
            node: node.clone(),
            game_spec,
            pool,
            gateways: Gateways::default(),
            address: Mutex::default(),
            worlds: Mutex::default(),
            stalls: Stalls::default(),
            transmitter: Transmitter::default(),
            letter_types: OnceLock::new(),
            recordings: Shelf::default(),
            drained: CancellationToken::new(),
        }));
        let address = space.router().listen(&node).await?;
        space.0.address.lock().clone_from(&address);
        let shared = space.0.clone();
        node.spawn(metrics::sample(shared.clone()));
        let offer = shared.game_spec.offer();
        node.keep_lease(move || Lease {
            draining: !shared.is_open(),
            failing: shared.stalls.is_failing(),
            offer: Some(offer.clone()),
            grace_ms: Some(shared.game_spec.grace.as_millis() as u64),
            address: address.clone(),
            load: shared.running().iter().map(|world| world.players()).sum(),
            ..Lease::default()
        })
        .await;
        Ok(space)
    }

    /// Saves and releases every character, and stops every world. It waits for the store.
    pub async fn shut_down(&self) {
        self.0.narrow_intake(Intake::ShuttingDown);
        while !self.0.worlds.lock().slots.is_empty() {
            (self.0.running().iter()).for_each(|world| world.command(Command::ShutDown));
            tokio::time::sleep(self.0.game_spec.step()).await;
        }
    }

    /// Whether the process could end now and lose no play. For after a shutdown or a drain,
    /// finished or not.
    pub fn check_saved(&self) -> Result<(), Unsaved> {
        let mut worlds = self.0.worlds.lock().lost.clone();
        worlds.extend(self.0.running().iter().map(|world| UnsavedWorld::of(world)));
        Unsaved::unless_empty(worlds)
    }

    /// How long the oldest unanswered commit has waited.
    pub fn commit_age(&self) -> Duration {
        self.0.commit_age()
    }

    /// Takes no more worlds, migrates those that it has, and returns once it has none. A world
    /// that cannot move saves and releases its characters. Either way it waits for the store.
    pub async fn drain(&self) {
        drain::drain(&self.0).await;
    }

    /// Completes once a `Drain` call has emptied the space, so that its process can exit.
    pub async fn drained(&self) {
        self.0.drained.cancelled().await;
    }

    /// Whether it is draining or shutting down, and takes no more worlds.
    pub fn is_draining(&self) -> bool {
        !self.0.is_open()
    }

    /// False while a tick that it has given up on goes on, or still waits for a thread.
    pub fn is_healthy(&self) -> bool {
        !self.0.stalls.is_failing()
    }

    fn router(&self) -> Router {
        fn with<C, F>(
            shared: &Arc<Shared>,
            handler: fn(Arc<Shared>, C) -> F,
        ) -> impl Fn(C) -> F + use<C, F> {
            let shared = shared.clone();
            move |call| handler(shared.clone(), call)
        }
        let shared = self.0.clone();
        Router::default()
            .on(with(&shared, hosting::host))
            .on(with(&shared, handover::begin))
            .on(with(&shared, drain::answer))
            .on(with(&shared, Shared::kick_player))
            .on(with(&shared, Shared::stop_world))
            .on(with(&shared, Shared::report_worlds))
            .on(with(&shared, Shared::check_plugin_change))
            .on(with(&shared, Shared::sync_plugins))
            .on(with(&shared, Shared::encode_letter))
            .on(with(&shared, broadcasts::receive))
            .on(with(&shared, recordings::start))
            .on(with(&shared, recordings::list))
            .on(with(&shared, recordings::stop))
            .on(with(&shared, recordings::read))
            .on(with(&shared, inspections::catalog))
            .on(with(&shared, inspections::layout))
            .on(with(&shared, inspections::entities))
            .on(with(&shared, inspections::entity))
            .on_relay(move |link| shared.node.spawn(relay::serve(shared.clone(), link)))
    }
}

impl Shared {
    fn is_open(&self) -> bool {
        self.worlds.lock().intake == Intake::Open
    }

    fn commit_age(&self) -> Duration {
        let ages = self.running().into_iter().map(|world| world.commit_age());
        ages.max().unwrap_or_default()
    }

    /// A world has ended without a last commit.
    fn note_loss(&self, world: &WorldHandle) {
        if !self.is_open() {
            let lost = UnsavedWorld::of(world);
            self.worlds.lock().lost.push(lost);
        }
    }

    fn narrow_intake(&self, intake: Intake) {
        let mut worlds = self.worlds.lock();
        worlds.intake = worlds.intake.max(intake);
    }

    fn world(&self, id: WorldId) -> Option<Arc<WorldHandle>> {
        self.worlds.lock().slots.get(&id)?.running().cloned()
    }

    fn running(&self) -> Vec<Arc<WorldHandle>> {
        self.worlds
            .lock()
            .slots
            .values()
            .filter_map(Slot::running)
            .cloned()
            .collect()
    }

    async fn stop_world(self: Arc<Self>, call: StopWorld) -> Result<Stopped, Failure> {
        let Some(world) = self
            .world(WorldId(call.world))
            .filter(|world| world.epoch.0 == call.epoch)
        else {
            return Ok(Stopped { stopped: false });
        };
        let (answer, stopped) = oneshot::channel();
        let stopped = if call.if_empty {
            let last_wanted = world.last_wanted.lock().await;
            last_wanted.elapsed() >= ARRIVAL_TIMEOUT && {
                world.command(Command::StopIfEmpty(answer));
                stopped.await.is_ok()
            }
        } else {
            world.command(Command::Drop(answer));
            stopped.await.is_ok()
        };
        Ok(Stopped { stopped })
    }

    async fn kick_player(self: Arc<Self>, call: KickPlayer) -> Result<Done, Failure> {
        if let Some(world) = self.world(WorldId(call.world)) {
            world.post(Input::Kick(call));
        }
        Ok(Done {})
    }

    async fn report_worlds(self: Arc<Self>, _: ReportWorlds) -> Result<WorldReports, Failure> {
        let mut reports = WorldReports::default();
        for (id, slot) in &self.worlds.lock().slots {
            match slot.running() {
                Some(world) => reports.worlds.push(world.report()),
                None => reports.loading.push(id.0),
            }
        }
        Ok(reports)
    }

    async fn check_plugin_change(
        self: Arc<Self>,
        call: CheckPluginChange,
    ) -> Result<PluginsChanged, Failure> {
        let game_spec = self.game_spec.clone();
        let refusal = self
            .node
            .blocking
            .run(move || try_plugin_change(&game_spec, call))
            .await
            .err();
        Ok(PluginsChanged { refusal })
    }

    async fn encode_letter(self: Arc<Self>, call: EncodeLetter) -> Result<LetterEncoded, Failure> {
        let shared = self.clone();
        let encode = move || {
            let find = || LetterTypes::of(&shared.game_spec);
            shared.letter_types.get_or_init(find).encode(&call)
        };
        Ok(match self.node.blocking.run(encode).await {
            Ok((kind, payload)) => LetterEncoded {
                kind,
                payload: payload.into(),
                refusal: None,
            },
            Err(why) => LetterEncoded {
                refusal: Some(why),
                ..LetterEncoded::default()
            },
        })
    }

    async fn sync_plugins(self: Arc<Self>, call: SyncPlugins) -> Result<WorldReport, Failure> {
        let gone = || {
            Failure(format!(
                "world {} stopped or reloaded before it had run the change",
                call.world
            ))
        };
        let (answer, report) = oneshot::channel();
        let world = self.world(WorldId(call.world)).ok_or_else(gone)?;
        world.command(Command::Sync(
            call.rules.clone().unwrap_or_default(),
            answer,
        ));
        report.await.map_err(|_| gone())
    }
}
