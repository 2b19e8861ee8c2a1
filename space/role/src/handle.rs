//! How the rest of a space reaches one world's driver.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bevy_ecs::world::World;
use evershard_cluster::calls::{CallError, Failure};
use evershard_kernel::{HostedWorld, Input, Monitor};
use evershard_protocol::{
    ids::{Epoch, WorldId},
    proto::{
        placement::{Arrival, Broadcast, HandOver, HandedOver, WorldReport, hosted},
        relay::session_event::Kind,
        store::{PluginRules, WorldRow},
    },
};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::Instant,
};

use crate::{actors::ActorHandle, load_meter::LoadMeter};

/// Clients' messages beyond this many in one inbox are shed. Gateways limit each client, so
/// only a world that has stopped ticking gets here.
const MAX_INBOX: usize = 200_000;
/// The same for what other worlds publish.
const MAX_INBOX_FOR_BROADCASTS: usize = 20_000;

pub(crate) type LoadAnswer = Result<hosted::Result, CallError>;

pub(crate) enum Slot {
    /// With those who wait for the load.
    Loading(Vec<oneshot::Sender<LoadAnswer>>),
    Running(Arc<WorldHandle>),
}

impl Slot {
    pub fn running(&self) -> Option<&Arc<WorldHandle>> {
        match self {
            Self::Running(world) => Some(world),
            Self::Loading(_) => None,
        }
    }
}

/// A `HandOver` call that awaits its answer.
pub(crate) struct Handover {
    pub call: HandOver,
    pub answer: oneshot::Sender<Result<HandedOver, Failure>>,
}

/// What the space asks of a world's driver. A dropped sender means no.
pub(crate) enum Command {
    Sync(PluginRules, oneshot::Sender<WorldReport>),
    StopIfEmpty(oneshot::Sender<()>),
    Drop(oneshot::Sender<()>),
    HandOver(Handover),
    Monitor(Arc<dyn Monitor>),
    /// As `HandOver`, for whoever loads the world next.
    Suspend,
    ShutDown,
}

impl Command {
    pub fn stops(&self) -> bool {
        matches!(self, Self::Drop(_) | Self::ShutDown)
    }
}

/// A running world, as the rest of the space reaches it.
pub(crate) struct WorldHandle {
    pub id: WorldId,
    pub epoch: Epoch,
    /// As it was loaded.
    pub row: WorldRow,
    /// Those that wait for the end of a tick.
    pub reads: Mutex<VecDeque<Box<dyn FnOnce(&World) + Send>>>,
    /// When appmgr last asked for it, to send somebody there. Whoever stops it for being empty
    /// holds the lock until it has stopped or declined.
    pub last_wanted: tokio::sync::Mutex<Instant>,
    pub inbox: Mutex<Vec<Input>>,
    is_nudged: AtomicBool,
    pub topics: Mutex<BTreeSet<String>>,
    pub commands: Mutex<Vec<Command>>,
    pub report: Mutex<WorldReport>,
    pub load: Mutex<LoadMeter>,
    /// When the commit in flight was made.
    pub committing: Mutex<Option<Instant>>,
    last_commit_wait: Mutex<Duration>,
    pub committed: Notify,
    pub actor: Option<Box<ActorHandle>>,
}

impl WorldHandle {
    pub fn new(world: &HostedWorld, arrival: Arrival) -> Self {
        let report = world.report();
        Self {
            id: WorldId(report.world),
            epoch: Epoch(report.epoch),
            row: world.info().row.clone(),
            reads: Mutex::default(),
            last_wanted: Instant::now().into(),
            inbox: Mutex::default(),
            is_nudged: AtomicBool::new(false),
            topics: Mutex::default(),
            commands: Mutex::default(),
            actor: (world.info().row.actor()).map(|it| Box::new(ActorHandle::new(it.to_string()))),
            report: Mutex::new(report),
            load: Mutex::new(LoadMeter::new(arrival)),
            committing: Mutex::default(),
            last_commit_wait: Mutex::default(),
            committed: Notify::new(),
        }
    }

    pub fn post(&self, input: Input) {
        let mut inbox = self.inbox.lock();
        if let Input::Committed(_) = input {
            *self.last_commit_wait.lock() = self.commit_age();
            *self.committing.lock() = None;
            self.committed.notify_one();
        }
        // A lost frame leaves a gap in the client's calls, for which the world drops the client.
        let can_shed = matches!(&input, Input::Session(_, event) if !matches!(event.kind, Some(Kind::Detach(_))));
        if inbox.len() < MAX_INBOX || !can_shed {
            inbox.push(input);
        }
        self.announce_input();
    }

    /// However many come between two ticks, the world gets one.
    pub fn nudge(&self) {
        if !self.is_nudged.swap(true, Ordering::Relaxed) {
            self.post(Input::Nudge);
        }
    }

    pub fn take_inbox(&self) -> Vec<Input> {
        let mut inbox = self.inbox.lock();
        self.is_nudged.store(false, Ordering::Relaxed);
        std::mem::take(&mut inbox)
    }

    /// An actor's driver waits for this. A map's ticks anyway.
    pub fn announce_input(&self) {
        self.actor.as_ref().inspect(|it| it.has_input.notify_one());
    }

    pub fn has_input(&self) -> bool {
        let has_posts = !self.inbox.lock().is_empty();
        has_posts || !self.commands.lock().is_empty() || !self.reads.lock().is_empty()
    }

    /// Starts its time of idleness anew.
    pub fn keep_open(&self) {
        if let Ok(mut last_wanted) = self.last_wanted.try_lock() {
            *last_wanted = Instant::now();
        }
    }

    /// Posts those of the broadcasts that it subscribes to, and returns how many it had no room for.
    pub fn offer(&self, broadcasts: &[Broadcast]) -> usize {
        let (topics, mut inbox) = (self.topics.lock(), self.inbox.lock());
        let is_for_it = |it: &&Broadcast| it.world == self.id.0 || topics.contains(&it.channel);
        let mut heard = broadcasts.iter().filter(is_for_it);
        let room = MAX_INBOX_FOR_BROADCASTS.saturating_sub(inbox.len());
        inbox.extend(heard.by_ref().take(room).cloned().map(Input::Broadcast));
        if !inbox.is_empty() {
            self.announce_input();
        }
        heard.count()
    }

    pub fn command(&self, command: Command) {
        self.commands.lock().push(command);
        self.announce_input();
    }

    pub fn report(&self) -> WorldReport {
        let last_commit_wait = *self.last_commit_wait.lock();
        WorldReport {
            region: self.row.region(),
            commit_age_ms: self.commit_age().as_secs_f64() * 1e3,
            last_commit_ms: last_commit_wait.as_secs_f64() * 1e3,
            ..self.report.lock().clone()
        }
    }

    pub fn commit_age(&self) -> Duration {
        (self.committing.lock()).map_or(Duration::ZERO, |made| made.elapsed())
    }

    pub fn tick_load(&self) -> f64 {
        self.load.lock().read(self.actor.is_some())
    }

    pub fn players(&self) -> u32 {
        self.report.lock().players
    }
}
